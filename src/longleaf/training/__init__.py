"""From a split collection to a model: `tuning/` moves the weights, and `refit/` goes on from the embeddings."""

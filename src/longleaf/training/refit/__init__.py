"""From embeddings to a model, for `train` and `update` alike."""

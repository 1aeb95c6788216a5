"""Finding the copies of a photo."""

"""One name a photo."""

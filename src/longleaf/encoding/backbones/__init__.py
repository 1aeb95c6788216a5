"""Pretrained networks: finding their weights, and building them."""

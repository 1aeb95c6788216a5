"""Decoding photos, and keeping their pixels."""

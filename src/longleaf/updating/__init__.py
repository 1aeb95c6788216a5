"""Changing what a run has learned, without its photos: renaming and dropping classes, and adding photos."""

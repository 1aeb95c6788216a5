"""Cleaning and splitting, so that relatives stay on one side."""

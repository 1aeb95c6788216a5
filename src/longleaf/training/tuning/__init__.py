"""Tuning an encoder's weights on the training photos."""

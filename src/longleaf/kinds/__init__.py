"""The kinds of model. `kind.py` says what a kind must give, and each folder here is one that gives it."""

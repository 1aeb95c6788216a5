"""What the processes of `forking.py` have imported before they start."""

import gc
import importlib

from longleaf.cli.start_up import import_quickly

for function in ("train", "update", "predict", "evaluate", "review", "serve"):
    import_quickly(function)
importlib.import_module("conftest")  # for the tests that are scripts too
gc.freeze()

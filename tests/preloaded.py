"""What the processes of `forking.py` have imported before they start."""

import gc
import importlib

importlib.import_module("conftest")  # for the tests that are scripts too
for command in ("train", "update", "predict", "evaluate", "review", "serve"):
    importlib.import_module(f"longleaf.workflows.{command}")
for module in ("longleaf.cli", "longleaf.report.plots", "scipy.optimize", "scipy.ndimage", "scipy.sparse.csgraph"):
    importlib.import_module(module)
gc.freeze()

"""Plant photo classifiers that are good on the rare species, with an honest report.

run = longleaf.train("photos", "run")
answers = longleaf.load(run).predict("new-photos")
"""

import lazy_loader

# The public names stand in __init__.pyi. Each is imported on first use, so that `--help` does not wait for PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

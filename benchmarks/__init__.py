"""Longleaf's benchmarks. `python -m benchmarks` lists and runs them, and docs/figures.md holds their results.

A benchmark is a module with a function `main`. It is given an empty folder, and its other parameters are its options.
The first line of the module's docstring describes it in the list.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))  # for the browser and the server that the tests drive

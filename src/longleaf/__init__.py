"""Plant photo classifiers that are good on the rare species, with an honest report.

    run = longleaf.train("photos", "run")
    answers = longleaf.load(run).predict("new-photos")

Names are imported on first use, so that `longleaf --help` and `longleaf plan` do not wait for PyTorch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from longleaf.errors import InputError, TrainingError
from longleaf.version import __version__

if TYPE_CHECKING:
    from longleaf.inference import Model, load
    from longleaf.jobs.audit import audit
    from longleaf.jobs.compare import compare
    from longleaf.jobs.demo import demo
    from longleaf.jobs.evaluate import evaluate
    from longleaf.jobs.explain import explain
    from longleaf.jobs.export import export
    from longleaf.jobs.find import find
    from longleaf.jobs.plan import plan
    from longleaf.jobs.predict import predict
    from longleaf.jobs.review import review
    from longleaf.jobs.runs import Run
    from longleaf.jobs.serve import serve
    from longleaf.jobs.train import train
    from longleaf.jobs.update import update
    from longleaf.recipes import Recipe, load_recipe
    from longleaf.training import StrategySampler

__all__ = [
    "InputError",
    "Model",
    "Recipe",
    "Run",
    "StrategySampler",
    "TrainingError",
    "__version__",
    "audit",
    "compare",
    "demo",
    "evaluate",
    "explain",
    "export",
    "find",
    "load",
    "load_recipe",
    "plan",
    "predict",
    "review",
    "serve",
    "train",
    "update",
]

_HOMES = {
    "Model": "inference",
    "load": "inference",
    "Recipe": "recipes",
    "load_recipe": "recipes",
    "Run": "jobs.runs",
    "StrategySampler": "training",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'longleaf' has no attribute '{name}'")
    return getattr(importlib.import_module(f"longleaf.{_HOMES.get(name, f'jobs.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__

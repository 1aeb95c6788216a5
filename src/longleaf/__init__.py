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
    from longleaf.model.predictor import Model, load
    from longleaf.recipes import Recipe, load_recipe
    from longleaf.training.sampler import StrategySampler
    from longleaf.workflows.audit import audit
    from longleaf.workflows.compare import compare
    from longleaf.workflows.demo import demo
    from longleaf.workflows.evaluate import evaluate
    from longleaf.workflows.explain import explain
    from longleaf.workflows.export import export
    from longleaf.workflows.find import find
    from longleaf.workflows.plan import plan
    from longleaf.workflows.predict import predict
    from longleaf.workflows.review import review
    from longleaf.workflows.runs import Run
    from longleaf.workflows.serve import serve
    from longleaf.workflows.train import train
    from longleaf.workflows.update import update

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
    "Model": "model.predictor",
    "load": "model.predictor",
    "Recipe": "recipes",
    "load_recipe": "recipes",
    "Run": "workflows.runs",
    "StrategySampler": "training.sampler",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'longleaf' has no attribute '{name}'")
    return getattr(importlib.import_module(f"longleaf.{_HOMES.get(name, f'workflows.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__

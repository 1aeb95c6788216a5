"""From a split collection to a model: tuning, embedding, fitting the estimators, and scoring."""

from longleaf.training.events import Callback, Event
from longleaf.training.fit import fit
from longleaf.training.learn import Fitted, learn
from longleaf.training.sampler import StrategySampler

__all__ = ["Callback", "Event", "Fitted", "StrategySampler", "fit", "learn"]

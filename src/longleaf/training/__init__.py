"""The pixel cache, augmentation, losses and the one training loop."""

from longleaf.training.cache import PixelCache
from longleaf.training.fit import Fitted, fit, resolve
from longleaf.training.sampler import StrategySampler

__all__ = ["Fitted", "PixelCache", "StrategySampler", "fit", "resolve"]

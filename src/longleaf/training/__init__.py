"""Augmentation, losses, the one training loop, and calibration."""

from longleaf.training.fit import Fitted, fit, resolve, sized_for
from longleaf.training.sampler import StrategySampler

__all__ = ["Fitted", "StrategySampler", "fit", "resolve", "sized_for"]

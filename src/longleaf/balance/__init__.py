"""Measures of imbalance, and the strategies that decide which photos a model sees. NumPy only."""

from longleaf.balance.measures import balance_error, relative_entropy
from longleaf.balance.schedule import Schedule, Strategy
from longleaf.balance.strategies import STRATEGIES, balanced, make_schedule, min_threshold, natural, smoothed
from longleaf.balance.ymuft import ymuft

__all__ = [
    "STRATEGIES",
    "Schedule",
    "Strategy",
    "balance_error",
    "balanced",
    "make_schedule",
    "min_threshold",
    "natural",
    "relative_entropy",
    "smoothed",
    "ymuft",
]

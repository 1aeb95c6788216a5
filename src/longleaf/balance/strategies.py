"""Strategies by name."""

import inspect
from typing import TypedDict, Unpack

from numpy.typing import ArrayLike

from longleaf.balance.resample import balanced, min_threshold, natural, smoothed
from longleaf.balance.schedule import Schedule, Strategy
from longleaf.balance.ymuft import ymuft
from longleaf.errors import InputError, unknown_name

STRATEGIES: dict[str, Strategy] = {
    "natural": natural,
    "ymuft": ymuft,
    "min-threshold": min_threshold,
    "smoothed": smoothed,
    "balanced": balanced,
}


class StrategyOptions(TypedDict, total=False):
    excess_ratio: float
    repeats: int
    gamma: float


def make_schedule(
    strategy: str | Strategy, labels: ArrayLike, *, epochs: int, seed: int = 0, **options: Unpack[StrategyOptions]
) -> Schedule:
    """Run a named strategy or a user's own. It gets those of `excess_ratio`, `repeats` and `gamma` that it takes."""
    if isinstance(strategy, str):
        if strategy not in STRATEGIES:
            raise unknown_name("strategy", strategy, STRATEGIES)
        strategy = STRATEGIES[strategy]
    for name in options:
        if name not in StrategyOptions.__annotations__:
            raise unknown_name("strategy option", name, StrategyOptions.__annotations__)
    if epochs < 1:
        raise InputError(f"epochs must be at least 1, not {epochs}.")
    taken = {name: value for name, value in options.items() if name in inspect.signature(strategy).parameters}
    result = strategy(labels, epochs=epochs, seed=seed, **taken)
    return result if isinstance(result, Schedule) else Schedule.of_passes(labels, result)

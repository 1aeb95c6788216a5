"""The strategies that give each class a quota of every epoch, and running any strategy by its name.

Each takes the `labels`, `epochs` and `seed` of `make_schedule`, and returns a schedule with one pass for each epoch.
"""

import inspect
from functools import cache
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from longleaf.balance.schedule import Classes, Schedule, Strategy
from longleaf.balance.ymuft import ymuft
from longleaf.errors import InputError, unknown_name


def natural(labels: ArrayLike, *, epochs: int, seed: int = 0) -> Schedule:
    """Ordinary training: every photo once an epoch.

    Examples:
        >>> natural(["oak"] * 9 + ["yew"], epochs=2).seen_per_class.tolist()
        [18, 2]
    """
    classes = Classes(labels)
    return _epochs(classes, classes.counts, epochs, seed)


def balanced(labels: ArrayLike, *, epochs: int, seed: int = 0) -> Schedule:
    """Every class gives the same share of an ordinary epoch.

    Examples:
        >>> balanced(["oak"] * 9 + ["yew"], epochs=1).seen_per_class.tolist()
        [5, 5]
    """
    return smoothed(labels, epochs=epochs, seed=seed, gamma=0)


def min_threshold(labels: ArrayLike, *, epochs: int, seed: int = 0) -> Schedule:
    """Classes below the mean size are oversampled up to it ("Non-local DenseNet for PlantCLEF 2019 Contest").

    Examples:
        >>> min_threshold(["oak"] * 9 + ["yew"], epochs=1).seen_per_class.tolist()
        [9, 5]
    """
    classes = Classes(labels)
    return _epochs(classes, np.maximum(classes.counts, round(classes.counts.mean())), epochs, seed)


def smoothed(labels: ArrayLike, *, epochs: int, seed: int = 0, gamma: float = 0.5) -> Schedule:
    """Lift small classes halfway to the median, then give each a share in proportion to its size to the power `gamma`.

    From "Non-local DenseNet for PlantCLEF 2019 Contest".

    Args:
        gamma: From 0, for even classes, to 1.

    Examples:
        >>> smoothed(["oak"] * 9 + ["yew"], epochs=1).seen_per_class.tolist()
        [6, 4]
    """
    if not 0 <= gamma <= 1:
        raise InputError(f"gamma must lie between 0 and 1, not {gamma}.")
    classes = Classes(labels)
    weights = np.maximum(classes.counts, (classes.counts + np.median(classes.counts)) / 2) ** gamma
    shares = weights / weights.sum() * len(classes.codes)
    quotas = np.floor(shares).astype(np.int64)
    largest_remainders = np.argsort(quotas - shares, kind="stable")
    quotas[largest_remainders[: len(classes.codes) - quotas.sum()]] += 1
    return _epochs(classes, quotas, epochs, seed)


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
    """Run a strategy.

    Args:
        strategy: A name in `STRATEGIES`, or a function of `labels`, `epochs` and `seed` that returns passes of indices.
        labels: Each photo's class, of shape (photos,).
        epochs: The budget, in ordinary epochs.
        seed: Fixes all random choices.
        **options: `excess_ratio`, `repeats` and `gamma`. The strategy gets those that it takes.

    Returns:
        The strategy's schedule.
    """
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


def _epochs(classes: Classes, quotas: np.ndarray, epochs: int, seed: int) -> Schedule:
    order = cache(lambda: classes.shuffled(np.random.default_rng([seed, 0])))

    def draw(epoch: int) -> np.ndarray:
        # Each epoch goes on around the class where the last one stopped, so photos are used as evenly as can be.
        return np.random.default_rng([seed, 1, epoch]).permutation(classes.take(order(), quotas, quotas * epoch))

    return Schedule([int(quotas.sum())] * epochs, quotas * epochs, draw)

"""Strategies in which every epoch takes a fixed number of photos from each class."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from longleaf.balance.schedule import Classes, Schedule
from longleaf.errors import InputError


def natural(labels: ArrayLike, *, epochs: int, seed: int = 0) -> Schedule:
    """Ordinary training: every photo once an epoch.

    >>> natural(["oak"] * 9 + ["yew"], epochs=2).seen_per_class.tolist()
    [18, 2]
    """
    classes = Classes(labels)
    return _epochs(classes, classes.counts, epochs, seed)


def balanced(labels: ArrayLike, *, epochs: int, seed: int = 0) -> Schedule:
    """Every class gives the same share of an ordinary epoch.

    >>> balanced(["oak"] * 9 + ["yew"], epochs=1).seen_per_class.tolist()
    [5, 5]
    """
    return smoothed(labels, epochs=epochs, seed=seed, gamma=0)


def min_threshold(labels: ArrayLike, *, epochs: int, seed: int = 0) -> Schedule:
    """Classes below the mean size are oversampled up to it ("Non-local DenseNet for PlantCLEF 2019 Contest").

    >>> min_threshold(["oak"] * 9 + ["yew"], epochs=1).seen_per_class.tolist()
    [9, 5]
    """
    classes = Classes(labels)
    return _epochs(classes, np.maximum(classes.counts, round(classes.counts.mean())), epochs, seed)


def smoothed(labels: ArrayLike, *, epochs: int, seed: int = 0, gamma: float = 0.5) -> Schedule:
    """Lift small classes halfway to the median, then give each a share in proportion to its size to the power `gamma`.

    From "Non-local DenseNet for PlantCLEF 2019 Contest".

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


def _epochs(classes: Classes, quotas: np.ndarray, epochs: int, seed: int) -> Schedule:
    order = cache(lambda: classes.shuffled(np.random.default_rng([seed, 0])))

    def draw(epoch: int) -> np.ndarray:
        # Each epoch goes on around the class where the last one stopped, so photos are used as evenly as can be.
        return np.random.default_rng([seed, 1, epoch]).permutation(classes.take(order(), quotas, quotas * epoch))

    return Schedule([int(quotas.sum())] * epochs, quotas * epochs, draw)

"""The Yielding Multi-Fold Training strategy."""

from fractions import Fraction
from functools import lru_cache
from math import ceil, isqrt

import numpy as np
from numpy.typing import ArrayLike

from longleaf.balance.schedule import Classes, Schedule
from longleaf.errors import InputError, counted


def ymuft(labels: ArrayLike, *, epochs: int, seed: int = 0, excess_ratio: float = 0.5, repeats: int = 1) -> Schedule:
    """Train on near-balanced folds, in periods of ever fewer loops, within the budget of `epochs` ordinary epochs.

    From "Yielding Multi-Fold Training Strategy for Image Classification of Imbalanced Weeds", doi:10.3390/app11083331.

    Args:
        labels: Each photo's class, of shape (photos,).
        epochs: The budget, in ordinary epochs.
        seed: Fixes all random choices.
        excess_ratio: How uneven a fold may be, from 0 to 1.
        repeats: How often each photo stands in its fold.

    Returns:
        A schedule with one pass for each loop over a fold.

    Examples:
        >>> ymuft(["oak"] * 9 + ["yew"] * 2, epochs=5).details
        {'fold_sizes': [4, 9], 'periods': 2, 'passes': 6}
    """
    if not 0 <= excess_ratio <= 1:
        raise InputError(f"excess_ratio must lie between 0 and 1, not {excess_ratio}.")
    if repeats < 1:
        raise InputError(f"repeats must be at least 1, not {repeats}.")
    classes = Classes(labels)
    photos, bounds = len(classes.codes), fold_bounds(classes.counts, excess_ratio)
    placed_before = np.cumsum([0, *bounds])

    def quotas(fold: int) -> tuple[np.ndarray, np.ndarray]:
        """How many unplaced photos each class gives to a fold, and how many a used-up class gives again."""
        unplaced = np.maximum(classes.counts - placed_before[fold], 0)
        return np.minimum(unplaced, bounds[fold]), np.minimum(classes.counts, bounds[fold]) * (unplaced == 0)

    fold_sizes, per_period = [], np.zeros_like(classes.counts)
    for fold in range(len(bounds)):
        given = np.add(*quotas(fold))
        fold_sizes.append(int(given.sum()))
        per_period += given * repeats

    period_size = repeats * sum(fold_sizes)
    periods = (isqrt(8 * (photos * epochs // period_size) + 1) - 1) // 2
    if periods < 1:
        raise InputError(
            f"One YMufT period shows {period_size:,} photos, more than {counted(epochs, 'epoch')} of these {photos:,} "
            f"photos. Use --epochs {ceil(period_size / photos)} or more."
        )
    passes = [(p, fold, loop) for p in range(periods) for fold in range(len(bounds)) for loop in range(periods - p)]

    @lru_cache(maxsize=1)
    def period_order(period: int) -> np.ndarray:
        return classes.shuffled(np.random.default_rng([seed, 0, period]))

    @lru_cache(maxsize=1)
    def members(period: int, fold: int) -> np.ndarray:
        fresh, again = quotas(fold)
        redrawn = classes.take(classes.shuffled(np.random.default_rng([seed, 1, period, fold])), again)
        return np.concatenate([classes.take(period_order(period), fresh, placed_before[fold]), redrawn])

    def draw(position: int) -> np.ndarray:
        period, fold, _ = passes[position]
        return np.random.default_rng([seed, 2, position]).permutation(np.repeat(members(period, fold), repeats))

    return Schedule(
        sizes=[fold_sizes[fold] * repeats for _, fold, _ in passes],
        seen_per_class=per_period * (periods * (periods + 1) // 2),
        draw=draw,
        fold_starts=[position for position, (_, _, loop) in enumerate(passes) if loop == 0],
        details={"fold_sizes": fold_sizes, "periods": periods, "passes": len(passes)},
    )


def fold_bounds(counts: np.ndarray, excess_ratio: float) -> list[int]:
    """The most that one class gives to each fold: the paper's min-class-max-bound rule."""
    reach = 1 + Fraction(str(excess_ratio))  # exact, as (1 + 0.15) * 100 falls short of 115 in floating point
    unplaced, bounds = np.unique(counts), []
    while unplaced.size:
        bounds.append(int(unplaced[unplaced <= int(reach * int(unplaced[0]))][-1]))
        unplaced = unplaced[unplaced > bounds[-1]] - bounds[-1]
    return bounds

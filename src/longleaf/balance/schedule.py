"""What every strategy returns: passes of photo indices, made on demand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from math import ceil
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from longleaf.errors import InputError


class Details(TypedDict, total=False):
    """What YMufT adds to a plan."""

    fold_sizes: list[int]
    periods: int
    passes: int


@dataclass(frozen=True, eq=False)
class Schedule:
    """`schedule[i]` is pass `i`: indices into the labels, in the order of training, the same on every call.

    Attributes:
        sizes: The number of photos in each pass.
        seen_per_class: The photos shown of each class, of shape (classes,), in the order of the sorted labels.
        draw: Makes the pass with a given number.
        fold_starts: The passes at which YMufT turns to another fold.
        details: YMufT's `fold_sizes`, `periods` and `passes`.
    """

    sizes: list[int]
    seen_per_class: np.ndarray
    draw: Callable[[int], np.ndarray]
    fold_starts: list[int] = field(default_factory=list)
    details: Details = field(default_factory=Details)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, position: int) -> np.ndarray:
        return self.draw(range(len(self))[position])

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.draw, range(len(self)))

    @property
    def photos_seen(self) -> int:
        return sum(self.sizes)

    def steps(self, batch_size: int) -> int:
        """The number of batches. No batch spans two passes."""
        return sum(ceil(size / batch_size) for size in self.sizes)

    def shortened(self, labels: ArrayLike, *, steps: int, batch_size: int) -> "Schedule":
        """The start of this schedule, as far as `steps` batches reach."""
        sizes = []
        for size in self.sizes:
            if steps > 0:
                sizes.append(min(size, steps * batch_size))
                steps -= ceil(size / batch_size)

        def draw(position: int) -> np.ndarray:
            return self.draw(position)[: sizes[position]]

        seen = Classes(labels).count(map(draw, range(len(sizes))))
        starts = [start for start in self.fold_starts if start < len(sizes)]
        return replace(self, sizes=sizes, seen_per_class=seen, draw=draw, fold_starts=starts)

    @classmethod
    def of_passes(cls, labels: ArrayLike, passes: Iterable[ArrayLike]) -> "Schedule":
        """Wrap the passes that a user's own strategy returned."""
        classes, arrays = Classes(labels), [np.asarray(indices) for indices in passes]
        photos = len(classes.codes)
        if not arrays or not all(
            a.ndim == 1 and a.size and a.dtype.kind in "iu" and a.min() >= 0 and a.max() < photos for a in arrays
        ):
            raise InputError(f"A strategy must return passes, each a non-empty list of indices from 0 to {photos - 1}.")
        return cls([len(a) for a in arrays], classes.count(arrays), arrays.__getitem__)


# Called as `strategy(labels, epochs=..., seed=...)`.
Strategy = Callable[..., Schedule | Iterable[ArrayLike]]


class Classes:
    """The photos of each class, arranged for drawing from all classes at once."""

    def __init__(self, labels: ArrayLike) -> None:
        values = np.asarray(labels)
        if values.ndim != 1 or not values.size:
            raise InputError("A strategy needs a flat, non-empty list with the label of each photo.")
        _, self.codes, self.counts = np.unique(values, return_inverse=True, return_counts=True)

    def count(self, passes: Iterable[np.ndarray]) -> np.ndarray:
        seen = np.zeros_like(self.counts)
        for indices in passes:
            seen += np.bincount(self.codes[indices], minlength=len(seen))
        return seen

    def shuffled(self, rng: np.random.Generator) -> np.ndarray:
        """All photos, class after class, in random order within each class."""
        return np.lexsort((rng.random(len(self.codes)), self.codes))

    def take(self, order: np.ndarray, amounts: np.ndarray, skip: np.ndarray | int = 0) -> np.ndarray:
        """From each class of a `shuffled` order take `amounts` photos after the first `skip`, wrapping around."""
        owner = np.repeat(np.arange(len(amounts)), amounts)
        place = np.arange(len(owner)) + (skip - (amounts.cumsum() - amounts))[owner]
        return order[(self.counts.cumsum() - self.counts)[owner] + place % self.counts[owner]]

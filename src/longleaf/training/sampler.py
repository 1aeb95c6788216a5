"""A PyTorch sampler that brings any strategy to a user's own training loop."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from torch.utils.data import Sampler

from longleaf.balance import Strategy, make_schedule
from longleaf.balance.strategies import StrategyOptions


class StrategySampler(Sampler[int]):
    """A strategy's schedule cut into `epochs` equal stretches, so that an ordinary epoch loop runs through all of it.

    Each complete iteration moves on to the next stretch, and `set_epoch` jumps to one.

    Args:
        labels: Each photo's class, of shape (photos,).
        strategy: A name such as `ymuft`, or a function like those of `longleaf.balance`.
        epochs: The budget, in ordinary epochs.
        seed: Fixes all random choices.
        **options: The strategy's `excess_ratio`, `repeats` or `gamma`.

    Examples:
        >>> sampler = StrategySampler(["oak"] * 9 + ["yew"], "balanced", epochs=3)
        >>> list(sampler).count(9)
        5
    """

    def __init__(
        self,
        labels: ArrayLike,
        strategy: str | Strategy,
        *,
        epochs: int,
        seed: int = 0,
        **options: Unpack[StrategyOptions],
    ) -> None:
        self.schedule = make_schedule(strategy, labels, epochs=epochs, seed=seed, **options)
        self.epochs, self.epoch = epochs, 0
        self._pass_starts = np.cumsum([0, *self.schedule.sizes])

    @property
    def prior(self) -> np.ndarray:
        """Each class's share of the photos shown, of shape (classes,), in the order of the sorted labels."""
        return self.schedule.seen_per_class / self.schedule.photos_seen

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch % self.epochs

    def _stretch(self) -> range:
        total = self.schedule.photos_seen
        return range(total * self.epoch // self.epochs, total * (self.epoch + 1) // self.epochs)

    def __len__(self) -> int:
        return len(self._stretch())

    def __iter__(self) -> Iterator[int]:
        stretch, starts = self._stretch(), self._pass_starts
        for position in np.flatnonzero((starts[1:] > stretch.start) & (starts[:-1] < stretch.stop)).tolist():
            start = starts[position]
            yield from self.schedule[position][max(0, stretch.start - start) : stretch.stop - start].tolist()
        self.set_epoch(self.epoch + 1)

"""Labelled photos as batches of pixels, for tuning."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from longleaf.collection import PixelCache
from longleaf.encoding.device import to_device
from longleaf.encoding.view_weights import view_weights
from longleaf.estimators.sampling import places_in_class
from longleaf.parallel import WORKERS, map_ahead
from longleaf.training import ranks


@dataclass(frozen=True)
class Photos:
    cache: PixelCache
    rows: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, per_class: int) -> "Photos":
        chosen = places_in_class(self.targets) < per_class
        return Photos(self.cache, self.rows[chosen], self.targets[chosen])

    def own_pixels(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """For each batch of places, this process's part of it."""
        parts = (self.rows[ranks.own_part(batch)[0]] for batch in batches)
        return map_ahead(lambda rows: np.stack([self._main_view(row) for row in rows]), parts, ahead=WORKERS)

    def _main_view(self, row: int) -> np.ndarray:
        views = self.cache.pixels(row)
        return views[int(view_weights(to_device(views.copy(), torch.device("cpu"))).argmax()) if len(views) > 1 else 0]

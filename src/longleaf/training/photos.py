"""A set of labelled photos, and running a network over it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from longleaf.inference.device import inference_batch_size, mixed_precision, to_device
from longleaf.models import Network
from longleaf.training.augment import resized
from longleaf.training.cache import PixelCache


@dataclass(frozen=True)
class Photos:
    cache: PixelCache
    rows: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, per_class: int) -> "Photos":
        order = np.lexsort((np.random.default_rng(0).random(len(self)), self.targets))
        ordered = self.targets[order]
        chosen = order[np.arange(len(self)) - np.searchsorted(ordered, ordered) < per_class]
        return Photos(self.cache, self.rows[chosen], self.targets[chosen])

    def features(
        self, network: Network, *, size: int | None = None, advance: Callable[[int], None] | None = None
    ) -> Iterator[Tensor]:
        device = network.mean.device
        step = inference_batch_size(device)
        network.eval()
        for pixels in self.cache.batches(self.rows[start : start + step] for start in range(0, len(self), step)):
            batch = resized(to_device(pixels, device), size or self.cache.size)
            with torch.no_grad(), mixed_precision(device):
                features = network.features(batch)
            yield features.float()
            if advance:
                advance(len(pixels))

    @torch.no_grad()
    def guesses(
        self, network: Network, *, size: int | None = None, advance: Callable[[int], None] | None = None
    ) -> np.ndarray:
        batches = self.features(network, size=size, advance=advance)
        return np.array([guess for batch in batches for guess in network.classify(batch).argmax(1).tolist()], int)

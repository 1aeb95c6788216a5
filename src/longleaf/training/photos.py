"""A set of labelled photos, and running a network over it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from longleaf.inference.device import inference_batch_size, mixed_precision, to_device
from longleaf.models import Network
from longleaf.progress import bar
from longleaf.training import ranks
from longleaf.training.augment import resized
from longleaf.training.cache import PixelCache
from longleaf.training.checkpoint import Checkpoint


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

    def features(self, network: Network, *, size: int | None = None, start: int = 0) -> Iterator[Tensor]:
        """The backbone's output for the photos from `start` on, batch by batch."""
        device = network.mean.device
        step = inference_batch_size(device) * ranks.count()
        batches = [self.rows[first : first + step] for first in range(start, len(self), step)]
        network.eval()
        for rows, pixels in zip(batches, self.cache.batches(ranks.own_part(rows)[0] for rows in batches), strict=True):
            inputs = resized(to_device(pixels, device), size or self.cache.size)
            with torch.no_grad(), mixed_precision(device):
                features = network.features(inputs)
            yield ranks.gathered(features.float(), len(rows))

    @torch.no_grad()
    def guesses(self, network: Network, *, size: int) -> np.ndarray:
        return (
            torch.cat([network.classify(batch).argmax(1) for batch in self.features(network, size=size)]).cpu().numpy()
        )

    @torch.no_grad()
    def outputs(
        self, network: Network, finish: Callable[[Tensor], Tensor], *, title: str, checkpoint: Checkpoint | None = None
    ) -> Tensor:
        """`finish` of every photo's features. The pass is long, so it shows and saves its progress under `title`."""
        parts: list[Tensor] = []
        while checkpoint and (state := checkpoint.load(f"{title} {sum(map(len, parts))}")):
            parts.append(state["outputs"].to(network.mean.device))
        saved_parts, saved_photos = len(parts), sum(map(len, parts))
        with bar(title, len(self), done=saved_photos) as advance:
            for batch in self.features(network, start=saved_photos):
                parts.append(finish(batch))
                advance(len(batch))
                if checkpoint and checkpoint.due():
                    unsaved = torch.cat(parts[saved_parts:])
                    checkpoint.save(f"{title} {saved_photos}", {"outputs": unsaved})
                    saved_parts, saved_photos = len(parts), saved_photos + len(unsaved)
        return torch.cat(parts)

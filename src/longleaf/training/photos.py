"""A set of labelled photos, and running a network over it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from longleaf.collection import PixelCache
from longleaf.inference.device import inference_batch_size, to_device
from longleaf.inference.scorer import answering_precision
from longleaf.models import Network
from longleaf.progress import bar
from longleaf.training import ranks
from longleaf.training.augment import resized
from longleaf.training.checkpoint import Checkpoint


def places_in_class(targets: np.ndarray) -> np.ndarray:
    """Number the photos of each class from 0, in a shuffled order."""
    order = np.lexsort((np.random.default_rng(0).random(len(targets)), targets))
    places = np.empty(len(targets), int)
    places[order] = np.arange(len(targets)) - np.searchsorted(targets[order], targets[order])
    return places


def even_sample(targets: np.ndarray, most: int) -> np.ndarray:
    """The places of at most so many photos, spread over the classes as evenly as can be."""
    return np.lexsort((np.random.default_rng(0).random(len(targets)), places_in_class(targets)))[:most]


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

    def __add__(self, other: "Photos") -> "Photos":
        return Photos(
            self.cache, np.concatenate([self.rows, other.rows]), np.concatenate([self.targets, other.targets])
        )

    def features(self, network: Network, *, size: int | None = None, start: int = 0) -> Iterator[Tensor]:
        """The backbone's output for the photos from `start` on, batch by batch."""
        device = network.mean.device
        step = inference_batch_size(device) * ranks.count()
        batches = [self.rows[first : first + step] for first in range(start, len(self), step)]
        network.eval()
        for rows, pixels in zip(batches, self.cache.batches(ranks.own_part(rows)[0] for rows in batches), strict=True):
            inputs = resized(to_device(pixels, device), size or self.cache.size)
            with torch.no_grad(), answering_precision(network):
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
        whole, done = torch.empty(0), 0

        def add(part: Tensor) -> None:
            nonlocal whole, done
            if not done:  # in one piece, since joining parts would take twice the memory
                whole = part.new_empty((len(self), *part.shape[1:]), device=network.mean.device)
            whole[done : done + len(part)] = part
            done += len(part)

        while checkpoint and (state := checkpoint.load(f"{title} {done}")):
            add(state["outputs"])
        saved = done
        with bar(title, len(self), done=done) as advance:
            for batch in self.features(network, start=done):
                add(finish(batch))
                advance(len(batch))
                if checkpoint and checkpoint.due():
                    checkpoint.save(f"{title} {saved}", {"outputs": whole[saved:done].clone()})
                    saved = done
        return whole

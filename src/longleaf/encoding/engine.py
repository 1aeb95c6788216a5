"""Embedding photos on a device, in parallel, and keeping the embeddings in the cache."""

import itertools
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from longleaf.collection.photos.decode import DECODER, UnreadablePhoto
from longleaf.collection.photos.views import PhotoSource
from longleaf.encoding.device import memory_format, to_device
from longleaf.encoding.encoder import Encoder, view_weights
from longleaf.encoding.integer_blocks import GRAPH_VERSION
from longleaf.encoding.memory import page_out, release_freed_memory
from longleaf.encoding.precision import Runner, precision_of
from longleaf.parallel import map_ahead
from longleaf.storage.store import Store

_CPU_PIXELS_AT_ONCE = 2 * 224 * 224
_MOST_AT_ONCE = 64
Result = TypeVar("Result")


class _Decoded(NamedTuple):
    digest: bytes
    views: np.ndarray


class EmbeddingEngine:
    """Embeddings are kept by the photo's content, and by the fingerprint of the encoder and its precision."""

    def __init__(self, encoder: Encoder, device: torch.device, store: Store) -> None:
        self.encoder, self.device, self.store = encoder.eval(), device, store
        dtype = precision_of(encoder, device)
        precision = f"integers{GRAPH_VERSION}" if dtype == torch.int8 else str(dtype).removeprefix("torch.")
        self.encoder_fingerprint = encoder.fingerprint()  # which reads every weight, so it is worked out once
        self.fingerprint = f"{self.encoder_fingerprint}-{precision}"
        encoder.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
        self._runners: dict[int, Runner] = {}  # by threads; made on first use, since the store may hold every photo
        self._lock = threading.Lock()
        self._has_idle_weights = dtype == torch.int8  # the encoder's own, for which a runner's integers stand in

    def each(self, photos: PhotoSource, rows: Sequence[int] | np.ndarray) -> Iterator[np.ndarray | str]:
        """For each of `rows` its embedding, or else the reason why the photo is unreadable."""
        return self._core_by_core(photos, rows) if self.device.type == "cpu" else self._in_large_batches(photos, rows)

    @torch.inference_mode()
    def of_views(self, photos: Sequence[np.ndarray]) -> np.ndarray:
        """An embedding for each photo, from its views. Nothing is stored."""
        runner = self._runner()
        embeddings, places_of = np.empty((len(photos), self.encoder.width), np.float32), defaultdict(list)
        for place, views in enumerate(photos):
            places_of[views.shape].append(place)
        batches = [(np.concatenate([photos[place] for place in places]), places) for places in places_of.values()]
        with nullcontext() if self.device.type == "cpu" else self._lock:
            # A card is given every shape before any result is fetched, since fetching waits for it.
            found = [self._of_one_shape(runner, views, len(places)) for views, places in batches]
            embeddings[list(itertools.chain(*places_of.values()))] = torch.cat(found).cpu().numpy()
        return embeddings

    def feature_map(self, view: np.ndarray) -> np.ndarray:
        """`Encoder.feature_map`, for a photo of one view."""
        return self.of_one_view(Encoder.feature_map, view)

    @torch.inference_mode()
    def of_one_view(self, read: Callable[[Encoder, Tensor], Tensor], view: np.ndarray) -> np.ndarray:
        """What a method of the encoder gives for a batch of one view. Nothing is stored."""
        runner = self._runner()
        with nullcontext() if self.device.type == "cpu" else self._lock:
            return runner.of_one_view(read, to_device(view, self.device)).cpu().numpy()

    def in_parallel(
        self, work: Callable[[int], Result], items: Sequence[int], at_once: int | None = None
    ) -> Iterator[Result]:
        """Map `work` that uses this engine. A core that has an item to itself never waits for another.

        If there are more cores than items may be under way `at_once`, several share an item.
        """
        threads = torch.get_num_threads()
        threads_each = math.ceil(threads / (at_once or threads))
        workers = math.ceil(threads / threads_each)
        if len(items) <= 1:
            yield from map(work, items)
            return

        def alone(item: int) -> Result:
            if torch.get_num_threads() != threads_each:
                torch.set_num_threads(threads_each)
            return work(item)

        try:
            yield from map_ahead(alone, items, ahead=2 * workers, workers=workers)
        finally:
            torch.set_num_threads(threads)  # the last number set is the one that new threads start with

    def spare_memory(self) -> None:
        """Between the steps of a long job, give back hundreds of MB. No answer changes."""
        with self._lock:
            if self._has_idle_weights:
                page_out([weight for weight in self.encoder.backbone.blocks.parameters() if weight.ndim == 2])
                self._has_idle_weights = False
        release_freed_memory()

    def _runner(self) -> Runner:
        with self._lock:
            if (threads := torch.get_num_threads()) not in self._runners:
                self._runners[threads] = Runner(self.encoder, self.device, self.store, self.encoder_fingerprint)
            return self._runners[threads]

    def _of_one_shape(self, runner: Runner, views: np.ndarray, photos: int) -> Tensor:
        pixels, count = to_device(views, self.device), len(views) // photos
        found = runner(pixels)
        if count == 1:
            return found
        size, pairs = self.encoder.spec.views.size, zip(pixels.split(count), found.split(count), strict=True)
        return torch.stack([view_weights(squares, size) @ parts for squares, parts in pairs])

    def _core_by_core(self, photos: PhotoSource, rows: Sequence[int] | np.ndarray) -> Iterator[np.ndarray | str]:
        step = min(_MOST_AT_ONCE, max(1, _CPU_PIXELS_AT_ONCE // self.encoder.spec.views.size**2))

        def batch(first: int) -> list[np.ndarray | str]:
            return self._completed([self._looked_up(photos, row) for row in rows[first : first + step]])

        for results in self.in_parallel(batch, range(0, len(rows), step)):
            yield from results

    def _in_large_batches(self, photos: PhotoSource, rows: Sequence[int] | np.ndarray) -> Iterator[np.ndarray | str]:
        """For a card. All cores decode the next batches, photo by photo, while it works on this one."""
        looked_up = map_ahead(partial(self._looked_up, photos), rows, ahead=2 * _MOST_AT_ONCE)
        while batch := list(itertools.islice(looked_up, _MOST_AT_ONCE)):
            yield from self._completed(batch)

    def _looked_up(self, photos: PhotoSource, row: int) -> np.ndarray | str | _Decoded:
        """The photo's stored embedding, or why it is unreadable, or else what it takes to embed it."""
        try:
            with photos.opened(row) as photo:
                stored = self.store.get(self._key(photo.digest)) if photo.digest else None
                return np.frombuffer(stored, np.float32) if stored else _Decoded(photo.digest, photo.views())
        except UnreadablePhoto as problem:
            return str(problem)

    def _completed(self, batch: list[np.ndarray | str | _Decoded]) -> list[np.ndarray | str]:
        """The batch with each decoded photo embedded and stored."""
        missing = [photo for photo in batch if isinstance(photo, _Decoded)]
        embeddings = list(self.of_views([photo.views for photo in missing])) if missing else []
        for photo, embedding in zip(missing, embeddings, strict=True):
            if photo.digest:
                self.store.put(self._key(photo.digest), embedding.tobytes())
        return [embeddings.pop(0) if isinstance(photo, _Decoded) else photo for photo in batch]

    def _key(self, digest: bytes) -> str:
        return f"{digest.hex()}-{self.fingerprint}-{DECODER}"

"""Embedding photos on a device, in parallel, and keeping the embeddings in the cache."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

import numpy as np
import torch

from longleaf.collection.photos.decode import DECODER, UnreadablePhoto
from longleaf.collection.photos.views import PhotoSource
from longleaf.encoding.device import memory_format, to_device
from longleaf.encoding.encoder import Encoder, view_weights
from longleaf.encoding.integer_blocks import GRAPH_VERSION
from longleaf.encoding.precision import Runner, precision_of
from longleaf.parallel import WORKERS, map_ahead
from longleaf.storage.store import Store

_CPU_PIXELS_AT_ONCE = 2 * 224 * 224
_MOST_AT_ONCE = 64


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

    def each(self, photos: PhotoSource, rows: Sequence[int] | np.ndarray) -> Iterator[np.ndarray | str]:
        """For each of `rows` its embedding, or else the reason why the photo is unreadable."""
        on_cpu = self.device.type == "cpu"
        step = min(_MOST_AT_ONCE, max(1, _CPU_PIXELS_AT_ONCE // self.encoder.spec.views.size**2))
        step = step if on_cpu else _MOST_AT_ONCE
        batches = (rows[first : first + step] for first in range(0, len(rows), step))
        threads = torch.get_num_threads()
        if len(rows) <= step:
            yield from self._batch(photos, rows)
            return

        def alone(batch: Iterable[int]) -> list[np.ndarray | str]:
            # A core that has a photo to itself never waits for another, and keeps its work in its own cache.
            if on_cpu and torch.get_num_threads() > 1:
                torch.set_num_threads(1)
            return self._batch(photos, batch)

        workers = threads if on_cpu else WORKERS
        try:
            yield from itertools.chain.from_iterable(map_ahead(alone, batches, ahead=2 * workers, workers=workers))
        finally:
            torch.set_num_threads(threads)  # the last number set is the one that new threads start with

    @torch.inference_mode()
    def of_views(self, photos: Sequence[np.ndarray]) -> np.ndarray:
        """An embedding for each photo, from its views. Nothing is stored."""
        with self._lock:
            if (threads := torch.get_num_threads()) not in self._runners:
                self._runners[threads] = Runner(self.encoder, self.device, self.store, self.encoder_fingerprint)
        embeddings, places_of = np.empty((len(photos), self.encoder.width), np.float32), defaultdict(list)
        for place, views in enumerate(photos):
            places_of[views.shape].append(place)
        with nullcontext() if self.device.type == "cpu" else self._lock:
            for (count, *_), places in places_of.items():
                pixels = to_device(np.concatenate([photos[place] for place in places]), self.device)
                found = self._runners[threads](pixels)
                if count > 1:  # the squares of a long photo
                    size = self.encoder.spec.views.size
                    pairs = zip(pixels.split(count), found.split(count), strict=True)
                    found = torch.stack([view_weights(views, size) @ parts for views, parts in pairs])
                embeddings[places] = found.cpu().numpy()
        return embeddings

    def _batch(self, photos: PhotoSource, rows: Iterable[int]) -> list[np.ndarray | str]:
        results: list[np.ndarray | str] = []
        missing: list[tuple[int, bytes, np.ndarray]] = []
        for place, row in enumerate(rows):
            try:
                with photos.opened(row) as photo:
                    stored = self.store.get(self._key(photo.digest)) if photo.digest else None
                    if not stored:
                        missing.append((place, photo.digest, photo.views()))
                    results.append(np.frombuffer(stored, np.float32) if stored else "")
            except UnreadablePhoto as problem:
                results.append(str(problem))
        if missing:
            places, digests, views = zip(*missing, strict=True)
            for place, digest, embedding in zip(places, digests, self.of_views(views), strict=True):
                results[place] = embedding
                if digest:
                    self.store.put(self._key(digest), embedding.tobytes())
        return results

    def _key(self, digest: bytes) -> str:
        return f"{digest.hex()}-{self.fingerprint}-{DECODER}"

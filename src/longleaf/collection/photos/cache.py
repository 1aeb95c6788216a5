"""Decoding each photo once. Photos are cached by content, so one that is moved or edited is never mistaken."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from longleaf.collection.copies.thumbnails import DIGEST_BYTES, METHOD
from longleaf.collection.photos.decode import DECODER, UnreadablePhoto, content_digest, decode, photo_bytes
from longleaf.collection.photos.summary import SUMMARY, summarise
from longleaf.collection.photos.views import OpenPhoto, Views
from longleaf.errors import TrainingError
from longleaf.store import Store

_LEFT_FOR_EMBEDDINGS = 0.25  # of the budget: they are smaller than pixels, and far slower to make again


class PixelCache:
    """The views of a table's photos, by row. Those past the store's budget are decoded again at each use."""

    def __init__(self, paths: Sequence[str], views: Views, store: Store) -> None:
        self.paths, self.views, self.store = paths, views, store
        self.digests = np.zeros((len(paths), DIGEST_BYTES), np.uint8)  # all zero until a row is first read

    def summary(self, row: int) -> np.ndarray:
        """A `SUMMARY` record of the photo as its file is now."""
        return np.ndarray((), SUMMARY, self._read(row))

    def pixels(self, row: int) -> np.ndarray:
        """The views of the photo as it was first read."""
        entry = self.store.get(self._key(row)) or self._read_again(row)
        return np.frombuffer(entry, np.uint8, offset=SUMMARY.itemsize).reshape(-1, self.views.size, self.views.size, 3)

    @contextmanager
    def opened(self, row: int) -> Iterator[OpenPhoto]:
        if not self.digests[row].any():
            self._read_again(row)
        yield OpenPhoto(self.digests[row].tobytes(), lambda: self.pixels(row))

    def _read(self, row: int) -> bytes | memoryview:
        with photo_bytes(self.paths[row]) as data:
            self.digests[row] = np.frombuffer(content_digest(data), np.uint8)
            if stored := self.store.get(self._key(row)):
                return stored
            image = decode(data, self.views.size)
            entry = summarise(data, image).tobytes() + self.views.of(image).tobytes()
        self.store.put(self._key(row), entry, leaving=_LEFT_FOR_EMBEDDINGS)
        return entry

    def _read_again(self, row: int) -> bytes | memoryview:
        before = self.digests[row].copy()
        try:
            entry = self._read(row)
        except UnreadablePhoto as problem:
            raise TrainingError(f"{self.paths[row]} changed while Longleaf was using it: {problem}.") from problem
        if before.any() and (before != self.digests[row]).any():
            raise TrainingError(f"{self.paths[row]} changed while Longleaf was using it.")
        return entry

    def _key(self, row: int) -> str:
        shape = f"{self.views.size}{'-whole' if self.views.whole else ''}"
        return f"{self.digests[row].tobytes().hex()}-{shape}-{METHOD}-{DECODER}"

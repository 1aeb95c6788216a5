"""Decoding each photo once. Photos are cached by content, so one that is moved or edited is never mistaken."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import PIL

from longleaf.collection.copies.thumbnails import DIGEST_BYTES
from longleaf.collection.photos.decode import UnreadablePhoto, decode, photo_bytes, square_pixels
from longleaf.collection.photos.summary import SUMMARY, summarise
from longleaf.errors import TrainingError
from longleaf.parallel import WORKERS, map_ahead
from longleaf.store import Store
from longleaf.version import __version__


class PixelCache:
    """The photos of a table at one size, by row. Those past the budget are decoded again at each use."""

    def __init__(self, paths: Sequence[str], size: int, *, budget_gb: float) -> None:
        self.paths, self.size = paths, size
        self.digests = np.zeros((len(paths), DIGEST_BYTES), np.uint8)  # all zero until a row is first read
        self.store = Store(budget_gb=budget_gb)
        self._record = np.dtype([("summary", SUMMARY), ("pixels", "u1", (size, size, 3))])

    def read(self, row: int) -> np.ndarray:
        """A record of the photo as its file is now: its `summary` and `pixels`."""
        with photo_bytes(self.paths[row]) as data:
            self.digests[row] = np.frombuffer(hashlib.sha256(data).digest()[:DIGEST_BYTES], np.uint8)
            if (record := self._stored(row)) is not None:
                return record
            image = decode(data, self.size)
            record = np.array((summarise(data, image), square_pixels(image, self.size)), self._record)
        self.store.put(self._key(row), record.tobytes())
        return record

    def batches(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return map_ahead(lambda rows: np.stack([self._pixels(row) for row in rows]), batches, ahead=WORKERS)

    def _pixels(self, row: int) -> np.ndarray:
        if (record := self._stored(row)) is None:
            before = self.digests[row].copy()
            try:
                record = self.read(row)
            except UnreadablePhoto as problem:
                raise TrainingError(f"{self.paths[row]} changed during training: {problem}.") from problem
            if before.any() and (before != self.digests[row]).any():
                raise TrainingError(f"{self.paths[row]} changed during training.")
        return record["pixels"]

    def _stored(self, row: int) -> np.ndarray | None:
        data = self.store.get(self._key(row))
        return np.ndarray((), self._record, data) if data and len(data) == self._record.itemsize else None

    def _key(self, row: int) -> str:
        return f"{self.digests[row].tobytes().hex()}-{self.size}-{__version__}-{PIL.__version__}"

"""Decoded photos, kept within a budget."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image

from longleaf.collection import UnreadablePhoto, open_photo, square_pixels
from longleaf.errors import TrainingError
from longleaf.parallel import WORKERS, map_ahead


class PixelCache:
    """Holds the first rows of a photo table in memory. Rows past the budget are decoded again at each use."""

    def __init__(self, paths: Sequence[str], size: int, *, budget_gb: float) -> None:
        self.paths, self.size = paths, size
        slots = min(len(paths), int(budget_gb * 2**30) // (size * size * 3))
        self._pixels = np.empty((slots, size, size, 3), np.uint8)
        self._filled = np.zeros(len(paths), bool)

    def keep(self, row: int, image: Image.Image) -> None:
        if row < len(self._pixels):
            self._pixels[row] = square_pixels(image, self.size)
            self._filled[row] = True

    def batches(self, batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return map_ahead(lambda rows: np.stack([self._photo(row) for row in rows]), batches, ahead=WORKERS)

    def _photo(self, row: int) -> np.ndarray:
        if not self._filled[row]:
            try:
                image = open_photo(self.paths[row], self.size)
            except UnreadablePhoto as problem:
                raise TrainingError(f"{self.paths[row]} changed during training: {problem}.") from problem
            if row >= len(self._pixels):
                return square_pixels(image, self.size)
            self.keep(row, image)
        return self._pixels[row]

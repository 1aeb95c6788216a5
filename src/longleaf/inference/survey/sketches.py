"""`review_order`, from a small sketch of each photo that is kept as the answers go by."""

import numpy as np

from longleaf.estimators.asking import Asking
from longleaf.inference.answers import PhotoPrediction
from longleaf.models import SavedModel

_SKETCHED_AT_ONCE = 256


class Sketches:
    """An ensemble's photos are ordered by its first model."""

    def __init__(self, model: SavedModel) -> None:
        self._asking, self._width = Asking(model.head, model.novelty, model.calibration), model.encoder.width
        self._rows: list[int] = []
        self._waiting: list[np.ndarray] = []
        self._sketches: list[np.ndarray] = []

    def add(self, photo: PhotoPrediction) -> None:
        self._rows.append(photo.row)
        self._waiting.append(photo.embedding[: self._width])
        if len(self._waiting) == _SKETCHED_AT_ONCE:
            self._sketch_waiting()

    def review_order(self, photos: int) -> np.ndarray:
        """By row, from 1. The photos that were not added, which are the unreadable ones, come last."""
        self._sketch_waiting()
        rows = np.array(self._rows, int)
        if len(rows):
            self._sketches = [np.concatenate(self._sketches)]
            rows = rows[self._asking.order(self._sketches[0])]
        places = np.empty(photos, int)
        places[np.concatenate([rows, np.setdiff1d(np.arange(photos), rows)])] = np.arange(1, photos + 1)
        return places

    def _sketch_waiting(self) -> None:
        if self._waiting:
            self._sketches.append(self._asking.sketch(np.stack(self._waiting)))
            self._waiting = []

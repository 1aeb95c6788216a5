"""What it takes to recognise each photo of a collection."""

from dataclasses import dataclass

import numpy as np

from longleaf.collection.copies.likeness import SIDE

METHOD = 2  # part of the keys in the cache: raise it when thumbnails, or the sets found from them, change
DIGEST_BYTES = 16
KEYPOINTS = 64
KEYPOINT_BYTES = 12
SILHOUETTE_BYTES = 33


@dataclass(frozen=True)
class Thumbnails:
    """By row of the collection."""

    digests: np.ndarray  # the start of the file's SHA-256
    greys: np.ndarray
    tints: np.ndarray
    keypoints: np.ndarray
    silhouettes: np.ndarray
    aspects: np.ndarray  # width over height
    cameras: np.ndarray  # a hash of the camera's name
    times: np.ndarray  # seconds on the camera's clock, or NaN

    @classmethod
    def empty(cls, rows: int) -> "Thumbnails":
        return cls(
            digests=np.zeros((rows, DIGEST_BYTES), np.uint8),
            greys=np.zeros((rows, SIDE, SIDE), np.uint8),
            tints=np.zeros((rows, 2), np.uint8),
            keypoints=np.zeros((rows, KEYPOINTS, KEYPOINT_BYTES), np.uint8),
            silhouettes=np.zeros((rows, SILHOUETTE_BYTES), np.uint8),
            aspects=np.ones(rows, np.float32),
            cameras=np.zeros(rows, np.int64),
            times=np.full(rows, np.nan),
        )

    def distinct_files(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One of `rows` for each content, and for each of `rows` the place of its content among those."""
        _, firsts, places = np.unique(digest_keys(self.digests[rows]), return_index=True, return_inverse=True)
        return rows[firsts], places


def digest_keys(digests: np.ndarray) -> np.ndarray:
    """Digests as single values, which sort and compare."""
    return np.ascontiguousarray(digests).view(f"S{DIGEST_BYTES}").ravel()


def chunks(values: np.ndarray, size: int = 256) -> list[np.ndarray]:
    return [values[start : start + size] for start in range(0, len(values), size)]

"""What a scan keeps of each photo: the digest of its file, a small grey thumbnail, its tint and its keypoints."""

import numpy as np
from PIL import Image

METHOD = 2  # part of the keys in the cache: raise it when thumbnails, or the sets found from them, change
SIDE = 48  # of a thumbnail, in pixels
DIGEST_BYTES = 16
KEYPOINTS = 64
SUMMARY = np.dtype(
    [
        ("short_side", "<u4"),  # of the photo, in pixels
        ("aspect", "<f4"),  # width over height
        ("camera", "<i8"),  # a hash of its name
        ("time", "<f8"),  # seconds on the camera's clock, or NaN
        ("tint", "u1", (2,)),  # Cb and Cr
        ("grey", "u1", (SIDE, SIDE)),
        ("keypoints", "u1", (KEYPOINTS, 12)),
        ("silhouette", "u1", (33,)),
    ]
)
_TINT_MARGIN = 5  # pixels


class Thumbnails:
    """The digest and the `SUMMARY` of each row of a collection. They start blank, and a blank matches nothing."""

    def __init__(self, count: int) -> None:
        self.digests = np.zeros((count, DIGEST_BYTES), np.uint8)  # the start of the file's SHA-256
        self.summaries = np.zeros(count, SUMMARY)
        self.greys = self.summaries["grey"]
        self.tints = self.summaries["tint"]
        self.keypoints = self.summaries["keypoints"]
        self.silhouettes = self.summaries["silhouette"]
        self.aspects = self.summaries["aspect"]
        self.cameras = self.summaries["camera"]
        self.times = self.summaries["time"]
        self.aspects[:], self.times[:] = 1, np.nan


def grey_and_tint(thumbnail: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    small = np.asarray(thumbnail.convert("YCbCr"))
    chroma = small[_TINT_MARGIN:-_TINT_MARGIN, _TINT_MARGIN:-_TINT_MARGIN, 1:].reshape(-1, 2) - 128.0
    # Colourful pixels count most, so that the tint is the leaf's and not the background's.
    weights = (chroma**2).sum(1) ** 2 + 1
    return small[..., 0].copy(), (weights @ chroma / weights.sum() + 128).round().astype(np.uint8)


def same_tint(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A mask of the pairs whose tints match. Brightening changes how strong a tint is, but hardly its hue."""
    a, b = first - 128.0, second - 128.0
    strength_a, strength_b = np.linalg.norm(a, axis=-1), np.linalg.norm(b, axis=-1)
    alike = np.linalg.norm(a - b, axis=-1) <= 8 + 0.25 * (strength_a + strength_b)
    return alike & ((strength_a == 0) == (strength_b == 0))


def same_tint_or_grey(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Also true where either photo is grey: a grey version is a relative of its photo, though not a copy."""
    return same_tint(first, second) | (first == 128).all(-1) | (second == 128).all(-1)


def digest_keys(digests: np.ndarray) -> np.ndarray:
    """Digests as single values, which sort and compare."""
    return np.ascontiguousarray(digests).view(f"S{DIGEST_BYTES}").ravel()


def among(digests: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin` for digests."""
    return np.isin(digest_keys(digests), digest_keys(others))

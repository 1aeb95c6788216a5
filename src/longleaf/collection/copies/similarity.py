"""How alike two photos look, whichever way up, however bright, and with a few percent cropped off either.

A photo is summed up by the cosine transform of a small grey thumbnail. Its few lowest frequencies, the *outline*,
barely move under a crop and serve to find candidates. The *detail* of its central window settles the question, once
the other photo's window has been slid and stretched onto it.

Model files hold fingerprints made from these, so a change to any constant here is a change of the file format.
"""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

SIDE = 48
ORIENTATIONS = 8
_OUTLINE, _ROUGH, _DETAIL = 8, 14, 24  # frequencies along each axis
_MARGIN, _REACH, _STEPS = 0.1, 0.08, 17  # the window leaves this margin; each edge may move so far, in so many steps
_BITS = 256
FINGERPRINT_BYTES = 2 * _BITS // 8 + 2
METHOD = 2  # part of the keys in the cache: raise it when thumbnails, or the sets found from them, change
DIGEST_BYTES = 16
KEYPOINTS = 64
KEYPOINT_BYTES = 12
SILHOUETTE_BYTES = 33


def thumbnail(image: Image.Image) -> Image.Image:
    """The whole picture, squeezed into a square."""
    return image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=3)


def grey_and_tint(thumbnail: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """The tint is two bytes."""
    small = np.asarray(thumbnail.convert("YCbCr"))
    edge = round(SIDE * _MARGIN)
    chroma = small[edge:-edge, edge:-edge, 1:].reshape(-1, 2) - 128.0
    # Colourful pixels count most, so that the tint is the leaf's and not the background's.
    weights = (chroma**2).sum(1) ** 2 + 1
    return small[..., 0].copy(), (weights @ chroma / weights.sum() + 128).round().astype(np.uint8)


def same_tint(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Brightening changes how strong a tint is, but hardly its hue."""
    a, b = first - 128.0, second - 128.0
    strength_a, strength_b = np.linalg.norm(a, axis=-1), np.linalg.norm(b, axis=-1)
    alike = np.linalg.norm(a - b, axis=-1) <= 8 + 0.25 * (strength_a + strength_b)
    return alike & ((strength_a == 0) == (strength_b == 0))


def same_tint_or_grey(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A grey version is a relative of its photo, though not a copy."""
    return same_tint(first, second) | (first == 128).all(-1) | (second == 128).all(-1)


def oriented(squares: np.ndarray, orientation: int) -> np.ndarray:
    squares = squares.swapaxes(-1, -2) if orientation & 4 else squares
    return squares[..., :: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1]


def outlines(greys: np.ndarray) -> np.ndarray:
    basis = _cosines(_OUTLINE, 0.04, 0.96)
    return unit(basis @ _centred(greys) @ basis.T * _emphasis(_OUTLINE) ** 0.75)


def all_orientations(outline: np.ndarray) -> np.ndarray:
    """The outlines of photos as they would be in each orientation: photos by 8 by frequencies."""
    square, sign = outline.reshape(-1, _OUTLINE, _OUTLINE), (-1) ** np.arange(_OUTLINE, dtype=np.float32)
    turned = [
        (square.swapaxes(1, 2) if o & 4 else square) * (sign[:, None] if o & 2 else 1) * (sign if o & 1 else 1)
        for o in range(ORIENTATIONS)
    ]
    return np.stack(turned, 1).reshape(len(outline), ORIENTATIONS, -1)


def details(greys: np.ndarray, *, rough: bool = False) -> np.ndarray:
    count = _ROUGH if rough else _DETAIL
    basis = _cosines(count, _MARGIN, 1 - _MARGIN)
    return unit(basis @ _centred(greys) @ basis.T * _emphasis(count))


def aligned_details(
    greys: np.ndarray, orientations: np.ndarray, targets: np.ndarray, *, rough: bool = False
) -> np.ndarray:
    """The detail of each photo, in the given orientation and through the window that best fits its target's."""
    pictures, count = _centred(greys), _ROUGH if rough else _DETAIL
    for orientation in range(1, ORIENTATIONS):
        pictures[orientations == orientation] = oriented(pictures[orientations == orientation], orientation)
    windows, emphasis = _windows(count, _STEPS // 2 + 1 if rough else _STEPS), _emphasis(count)
    flat, wanted = windows.reshape(len(windows), -1), targets.reshape(-1, count, count) * emphasis
    across = windows[len(windows) // 2]
    for _ in range(1 if rough else 2):  # the transform is separable, so the two axes can take turns
        down = windows[((wanted @ across @ pictures.mT).reshape(len(greys), -1) @ flat.T).argmax(1)]
        across = windows[((wanted.mT @ down @ pictures).reshape(len(greys), -1) @ flat.T).argmax(1)]
    return unit(down @ pictures @ across.mT * emphasis)


def fingerprints(greys: np.ndarray, tints: np.ndarray) -> np.ndarray:
    """66 bytes a photo: one bit for each of 512 scrambled sums, and the tint. Too little to rebuild a picture from."""
    return np.concatenate([sign_bits(outlines(greys)), sign_bits(details(greys)), tints], 1)


def guess_outlines(prints: np.ndarray) -> np.ndarray:
    return guess_vectors(prints[:, : _BITS // 8], _OUTLINE**2)


def guess_details(prints: np.ndarray) -> np.ndarray:
    return guess_vectors(prints[:, _BITS // 8 : -2], _DETAIL**2)


def fingerprint_agreement(detail: np.ndarray, prints: np.ndarray) -> np.ndarray:
    return agreement(detail, prints[:, _BITS // 8 : -2])


def sign_bits(vectors: np.ndarray, count: int = _BITS) -> np.ndarray:
    """The signs of `count` scrambled sums of each vector, packed into bytes."""
    return np.packbits(vectors @ _scrambler(vectors.shape[1], count) > 0, axis=1)


def guess_vectors(bits: np.ndarray, width: int) -> np.ndarray:
    signs = np.unpackbits(bits, axis=1) * np.float32(2) - 1
    return unit(signs @ _scrambler(width, signs.shape[1]).T)


def agreement(vectors: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """An estimate of the correlation between each vector and the one that the sign bits were made from."""
    count = 8 * bits.shape[1]
    return np.cos(np.pi * np.bitwise_count(sign_bits(vectors, count) ^ bits).sum(1) / count)


@cache
def _scrambler(width: int, count: int) -> np.ndarray:
    # From a hash, because NumPy does not promise the same random numbers in every release.
    stream = np.frombuffer(hashlib.shake_128(b"longleaf").digest(width * count), np.uint8)
    return stream.reshape(width, count) - np.float32(127.5)


def _cosines(count: int, start: float, stop: float) -> np.ndarray:
    """Cosine waves over a window, integrated over each pixel so that the window may end within one."""
    edges = np.clip((np.arange(SIDE + 1) / SIDE - start) / (stop - start), 0, 1)
    waves = np.diff(edges * np.sinc(np.arange(count)[:, None] * edges), axis=1)
    waves[1:] *= np.sqrt(2)
    return waves.astype(np.float32)


@cache
def _windows(count: int, steps: int) -> np.ndarray:
    moves = np.linspace(-_REACH, _REACH, steps)
    return np.stack([_cosines(count, _MARGIN + a, 1 - _MARGIN + b) for a in moves for b in moves])


def _emphasis(count: int) -> np.ndarray:
    """Photos are mostly low frequencies, which all leaves share. Weighting by frequency evens that out."""
    frequencies = np.arange(count, dtype=np.float32)
    return np.hypot(frequencies[:, None], frequencies)


def _centred(greys: np.ndarray) -> np.ndarray:
    return greys - greys.mean((1, 2), keepdims=True, dtype=np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    flat = vectors.reshape(len(vectors), -1)
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + np.float32(1e-9))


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

"""Finding copies: files that show the same picture, whichever way up, however bright, or a few percent cropped.

A photo is summed up by the cosine transform of a small grey thumbnail. Its few lowest frequencies, the *outline*,
barely move under a crop and serve to find candidates. The *detail* of its central window settles the question, once
the other photo's window has been slid and stretched onto it.

Model files hold fingerprints made from these, so a change to any constant here is a change of the file format.
"""

import hashlib
from functools import cache

import numpy as np

from longleaf.collection.copies.neighbours import Index, by_chunks, chunks, linked, unit
from longleaf.collection.copies.thumbnails import SIDE, Thumbnails, same_tint

OUTLINE = 8  # frequencies along each axis
DETAIL = 24
_ROUGH_DETAIL = 14  # for a quick look, which turns most candidates away
_MARGIN = 0.1  # of the thumbnail, around the window
_REACH = 0.08  # how far each edge of the window may move
# For each look: its frequencies, and the correlation that it needs. Different leaves of one shape reach about 0.9.
_LOOKS = ((_ROUGH_DETAIL, 0.8), (DETAIL, 0.95))
# An orientation's bits are: mirror (1), flip (2), transpose first (4). Each undoes itself, but for the quarter turns.
_UNDONE = np.array([0, 1, 2, 3, 4, 6, 5, 7])
_BLOCK = 512  # outlines


def copy_sets(thumbnails: Thumbnails, rows: np.ndarray) -> np.ndarray:
    """A number for each of `rows`, which copies of one photo share."""
    greys, tints = thumbnails.greys, thumbnails.tints
    found = _nearest_among(by_chunks(lambda part: outlines(greys[part]), rows), count=6)
    pairs, orientation = found[:2].T, found[2]
    first, second = rows[pairs.T]
    confirmed = same_tint(tints[first], tints[second])
    for frequencies, needed in _LOOKS:
        for part in chunks(np.flatnonzero(confirmed)):
            targets = details(greys[second[part]], frequencies)
            aligned = aligned_details(greys[first[part]], orientation[part], targets, frequencies)
            confirmed[part] = (aligned * targets).sum(1) >= needed
    return linked(np.arange(len(rows)), pairs[confirmed])


def outlines(greys: np.ndarray) -> np.ndarray:
    """Unit vectors, photos by `OUTLINE` squared."""
    basis = _cosines(OUTLINE, 0.04, 0.96)
    return unit(basis @ _centred(greys) @ basis.T * _emphasis(OUTLINE) ** 0.75)


def details(greys: np.ndarray, count: int = DETAIL) -> np.ndarray:
    """Unit vectors, photos by `count` squared."""
    basis = _cosines(count, _MARGIN, 1 - _MARGIN)
    return unit(basis @ _centred(greys) @ basis.T * _emphasis(count))


def aligned_details(greys: np.ndarray, turns: np.ndarray, targets: np.ndarray, count: int = DETAIL) -> np.ndarray:
    """The detail of each photo, in the orientation that `turns` gives, through the window that best fits its target."""
    pictures = _centred(greys)
    for turn in range(1, 8):
        chosen = pictures[turns == turn].mT if turn & 4 else pictures[turns == turn]
        pictures[turns == turn] = chosen[:, :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    steps, rounds = (17, 2) if count == DETAIL else (9, 1)
    windows, emphasis = _windows(count, steps), _emphasis(count)
    flat, wanted = windows.reshape(len(windows), -1), targets.reshape(-1, count, count) * emphasis
    across = windows[len(windows) // 2]
    for _ in range(rounds):  # the transform is separable, so the two axes can take turns
        down = windows[((wanted @ across @ pictures.mT).reshape(len(greys), -1) @ flat.T).argmax(1)]
        across = windows[((wanted.mT @ down @ pictures).reshape(len(greys), -1) @ flat.T).argmax(1)]
    return unit(down @ pictures @ across.mT * emphasis)


def nearest_in(queries: np.ndarray, items: np.ndarray, *, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `count` nearest outlines to each query: its number, an item's, and the query's orientation that matches.

    The search is exhaustive, because outlines that are guessed from fingerprints are too rough for an index.
    """
    turned = _all_orientations(queries)
    flat = turned.reshape(-1, items.shape[1])
    # The nearest `count` items lie in the `count` blocks with the highest peaks, so only those need sorting.
    peaks = np.stack([(flat @ block.T).reshape(len(queries), -1).max(1) for block in chunks(items, _BLOCK)], 1)
    found = []
    for query, chosen in zip(turned, np.argsort(-peaks, axis=1)[:, :count], strict=True):
        near = (chosen[:, None] * _BLOCK + np.arange(_BLOCK)).ravel()
        near = near[near < len(items)]
        orientation, place = np.divmod(np.argpartition(-(query @ items[near].T).ravel(), count - 1)[:count], len(near))
        found.append((near[place], orientation))
    item, orientation = np.concatenate(found, axis=1)
    return np.repeat(np.arange(len(queries)), count), item, orientation


def sign_bits(vectors: np.ndarray, count: int = 256) -> np.ndarray:
    """Each vector's SimHash: the signs of `count` random projections, packed into bytes."""
    return np.packbits(vectors @ _projection(vectors.shape[1], count) > 0, axis=1)


def guess_vectors(bits: np.ndarray, width: int) -> np.ndarray:
    """Unit vectors near those that the sign bits were made from."""
    signs = np.unpackbits(bits, axis=1) * np.float32(2) - 1
    return unit(signs @ _projection(width, signs.shape[1]).T)


def agreement(vectors: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """An estimate of the correlation between each vector and the one that the sign bits were made from."""
    count = 8 * bits.shape[1]
    return np.cos(np.pi * np.bitwise_count(sign_bits(vectors, count) ^ bits).sum(1) / count)


def _nearest_among(outlines: np.ndarray, *, count: int) -> np.ndarray:
    """Three rows: each outline, one of its `count` nearest others, and the first's orientation that matches it."""
    index, found = Index(outlines, _all_orientations), []
    for part in chunks(np.arange(len(outlines)), 64 * _BLOCK):
        query, item, orientation = index.nearest(outlines[part], count=count + 1)
        found.append(np.stack([part[query], item, _UNDONE[orientation]]).compress(part[query] != item, axis=1))
    return np.concatenate(found, axis=1)


def _all_orientations(outlines: np.ndarray) -> np.ndarray:
    """The outlines of photos as they would be in each orientation: photos by 8 by frequencies."""
    square, sign = outlines.reshape(-1, OUTLINE, OUTLINE), (-1) ** np.arange(OUTLINE, dtype=np.float32)
    turned = [
        (square.mT if turn & 4 else square) * (sign[:, None] if turn & 2 else 1) * (sign if turn & 1 else 1)
        for turn in range(8)
    ]
    return np.stack(turned, 1).reshape(len(outlines), 8, -1)


@cache
def _projection(width: int, count: int) -> np.ndarray:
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

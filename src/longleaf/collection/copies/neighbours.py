"""An index of outlines, so that each photo is compared with a few others and not with all."""

import numpy as np

from longleaf.collection.copies.likeness import ORIENTATIONS, all_orientations

_LIST_SIZE, _PROBES, _PER_LIST, _CHUNK = 400, 16, 3, 512
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # a photo, another, and the first's orientation that is like it


def nearest_among(items: np.ndarray, *, count: int) -> Pairs:
    """Pair each outline with its `count` likest others.

    Each is filed under the likest of some landmark outlines, and searches only the lists of its likest few.
    """
    lists = min(len(items), max(_PROBES, len(items) // _LIST_SIZE))
    landmarks = items[np.random.default_rng(0).choice(len(items), lists, replace=False)]
    probes = _likest_landmarks(items, landmarks, min(_PROBES, lists))

    likeness = np.full((probes.size, _PER_LIST), -1, np.float32)
    found = np.zeros(likeness.shape, np.int32)  # item * ORIENTATIONS + orientation
    for members, visits in zip(_grouped(probes[:, 0], lists), _grouped(probes.ravel(), lists), strict=True):
        if not len(members):
            continue
        turned = all_orientations(items[members]).reshape(len(members) * ORIENTATIONS, -1)
        step = max(1, _CHUNK * 256 // len(members))
        for start in range(0, len(visits), step):
            part = visits[start : start + step]
            asking, rows = part // probes.shape[1], np.arange(len(part))
            scores = items[asking] @ turned.T
            scores.reshape(len(part), -1, ORIENTATIONS)[asking[:, None] == members] = -1
            for place in range(_PER_LIST):
                best = scores.argmax(1)
                likeness[part, place] = scores[rows, best]
                found[part, place] = members[best // ORIENTATIONS] * ORIENTATIONS + best % ORIENTATIONS
                scores[rows, best] = -1

    likeness, found = likeness.reshape(len(items), -1), found.reshape(len(items), -1)
    top = np.argsort(-likeness, axis=1)[:, :count]
    query, rank = np.nonzero(np.take_along_axis(likeness, top, 1) > 0)
    item, orientation = np.divmod(found[query, top[query, rank]], ORIENTATIONS)
    return query, item, _UNDONE[orientation]


def nearest_in(queries: np.ndarray, items: np.ndarray, *, count: int) -> Pairs:
    """Pair each query with its `count` likest items, trying all: guesses from fingerprints are too rough to file."""
    turned = all_orientations(queries)
    flat, blocks = turned.reshape(-1, items.shape[1]), np.split(items, range(_CHUNK, len(items), _CHUNK))
    # The likest `count` items lie in the `count` blocks with the highest peaks, so only those need sorting.
    peaks = np.stack([(flat @ block.T).reshape(len(queries), -1).max(1) for block in blocks], 1)
    found = []
    for query, chosen in zip(turned, np.argsort(-peaks, axis=1)[:, :count], strict=True):
        near = (chosen[:, None] * _CHUNK + np.arange(_CHUNK)).ravel()
        near = near[near < len(items)]
        orientation, place = np.divmod(np.argpartition(-(query @ items[near].T).ravel(), count - 1)[:count], len(near))
        found.append((near[place], orientation))
    item, orientation = np.concatenate(found, axis=1)
    return np.repeat(np.arange(len(queries)), count), item, orientation


# The second photo of a pair was turned, not the first. Every orientation undoes itself, but for the two quarter turns.
_UNDONE = np.array([0, 1, 2, 3, 4, 6, 5, 7])


def _likest_landmarks(outlines: np.ndarray, landmarks: np.ndarray, count: int) -> np.ndarray:
    turned = all_orientations(landmarks).swapaxes(0, 1).reshape(-1, landmarks.shape[1])
    chosen = []
    for start in range(0, len(outlines), _CHUNK):
        part = outlines[start : start + _CHUNK]
        distance = -(part @ turned.T).reshape(len(part), ORIENTATIONS, -1).max(1)
        chosen.append(np.argpartition(distance, [0, count - 1], axis=1)[:, :count].copy())
    return np.concatenate(chosen)


def _grouped(keys: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(keys, kind="stable"), np.bincount(keys, minlength=count).cumsum()[:-1])

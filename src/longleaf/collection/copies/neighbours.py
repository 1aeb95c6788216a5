"""An index of vectors, so that each photo is compared with a few others and not with all.

On 100,000 photos faiss's inverted lists took 1.2 to 3 times as long for the same matches, and usearch 6 times.
"""

from collections.abc import Callable

import numpy as np

from longleaf.collection.copies.likeness import all_orientations
from longleaf.collection.copies.thumbnails import chunks

_LIST_SIZE, _PROBES, _PER_LIST, _CHUNK = 400, 16, 4, 512
_SCORES_AT_ONCE = 2**18
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]
Variants = Callable[[np.ndarray], np.ndarray]


class Index:
    """Unit vectors, each filed under the likest of some landmarks. A query searches the lists of its likest few.

    `variants` gives the forms in which an item may match: items by forms by width.
    """

    def __init__(self, items: np.ndarray, variants: Variants = lambda items: items[:, None]) -> None:
        self._items, self._variants = items, variants
        lists = min(len(items), max(_PROBES, len(items) // _LIST_SIZE))
        chosen = np.random.default_rng(0).choice(len(items), lists, replace=False)
        self._landmarks = variants(items[chosen].astype(np.float32))
        self._lists = _grouped(self._likest_landmarks(items, 1).ravel(), lists)

    def nearest(self, queries: np.ndarray, *, count: int) -> Pairs:
        """Up to `count` pairs for each query: its number, an item's, and that of the item's form."""
        lists, forms = self._landmarks.shape[:2]
        probes = min(_PROBES, lists)
        visited = self._likest_landmarks(queries, probes)
        likeness = np.full((visited.size, _PER_LIST), -1, np.float32)
        found = np.zeros(likeness.shape, np.int32)  # item * forms + form
        for members, visits in zip(self._lists, _grouped(visited.ravel(), lists), strict=True):
            if not (len(members) and len(visits)):
                continue
            vectors = self._variants(self._items[members].astype(np.float32)).reshape(len(members) * forms, -1)
            for part in chunks(visits, max(1, _SCORES_AT_ONCE // len(vectors))):
                scores, rows = queries[part // probes] @ vectors.T, np.arange(len(part))
                for place in range(_PER_LIST):
                    best = scores.argmax(1)
                    likeness[part, place] = scores[rows, best]
                    found[part, place] = members[best // forms] * forms + best % forms
                    scores[rows, best] = -1

        likeness, found = likeness.reshape(len(queries), -1), found.reshape(len(queries), -1)
        top = np.argsort(-likeness, axis=1)[:, :count]
        query, rank = np.nonzero(np.take_along_axis(likeness, top, 1) > 0)
        item, form = np.divmod(found[query, top[query, rank]], forms)
        return query, item, form

    def _likest_landmarks(self, vectors: np.ndarray, count: int) -> np.ndarray:
        landmarks = self._landmarks.swapaxes(0, 1).reshape(-1, vectors.shape[1])
        chosen = []
        for part in chunks(vectors, _CHUNK):
            distance = -(part @ landmarks.T).reshape(len(part), -1, len(self._landmarks)).max(1)
            nearest = distance.argmin(1)[:, None] if count == 1 else np.argpartition(distance, count - 1)[:, :count]
            chosen.append(nearest.astype(np.int32))
        return np.concatenate(chosen)


def nearest_among(outlines: np.ndarray, *, count: int) -> Pairs:
    """Pair each outline with its `count` likest others, and give the first's orientation that is like the second."""
    index, found = Index(outlines, all_orientations), []
    for part in chunks(np.arange(len(outlines)), 64 * _CHUNK):
        query, item, orientation = index.nearest(outlines[part], count=count + 1)
        found.append(np.stack([part[query], item, _UNDONE[orientation]]).compress(part[query] != item, axis=1))
    first, second, orientation = np.concatenate(found, axis=1)
    return first, second, orientation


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


def _grouped(keys: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(keys, kind="stable"), np.bincount(keys, minlength=count).cumsum()[:-1])

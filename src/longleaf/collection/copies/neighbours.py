"""An index of vectors, so that each photo is compared with a few others and not with all.

On 100,000 photos faiss's inverted lists took 1.2 to 3 times as long for the same matches, and usearch 6 times.

On the keypoints of 5,670 photos, faiss took 16 times as long, and usearch 200 times.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from longleaf.collection.copies.similarity import all_orientations, chunks

_LIST_SIZE, _PROBES, _PER_LIST, _CHUNK = 400, 16, 4, 512
_SCORES_AT_ONCE = 2**18
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]
Variants = Callable[[np.ndarray], np.ndarray]
_SORTS = 16  # each starts at another bit, so that a differing bit parts two codes in only some of them
_NEIGHBOURS = 2  # on either side of a code in a sorted list
_UNLIKE = 14  # bits in which unrelated codes differ
_CANDIDATES = 4  # for each photo
_AT_ONCE = 2**16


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
        similarity = np.full((visited.size, _PER_LIST), -1, np.float32)
        found = np.zeros(similarity.shape, np.int32)  # item * forms + form
        for members, visits in zip(self._lists, _grouped(visited.ravel(), lists), strict=True):
            if not (len(members) and len(visits)):
                continue
            vectors = self._variants(self._items[members].astype(np.float32)).reshape(len(members) * forms, -1)
            for part in chunks(visits, max(1, _SCORES_AT_ONCE // len(vectors))):
                scores, rows = queries[part // probes] @ vectors.T, np.arange(len(part))
                for place in range(_PER_LIST):
                    best = scores.argmax(1)
                    similarity[part, place] = scores[rows, best]
                    found[part, place] = members[best // forms] * forms + best % forms
                    scores[rows, best] = -1

        similarity, found = similarity.reshape(len(queries), -1), found.reshape(len(queries), -1)
        top = np.argsort(-similarity, axis=1)[:, :count]
        query, rank = np.nonzero(np.take_along_axis(similarity, top, 1) > 0)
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


def packed(bits: np.ndarray) -> np.ndarray:
    """A code for each 64 bits of the last axis."""
    return np.ascontiguousarray(np.packbits(bits, axis=-1)).view("<u8")


def likely_pairs(codes: np.ndarray, sets: np.ndarray, searching: np.ndarray) -> np.ndarray:
    """Pair each of the `searching` photos with the few of other `sets` whose codes are most like its own.

    `codes` is photos by codes, with 0 for none. Each code votes for the photo that has the nearest one.
    """
    partners, distances = _nearest(codes, sets)
    pairs = []
    for part in chunks(searching, _AT_ONCE // codes.shape[1]):
        photo, code = np.nonzero(distances[part] < _UNLIKE)
        photo = part[photo]
        votes = pd.Series(_UNLIKE - distances[photo, code].astype(int)).groupby([photo, partners[photo, code]]).sum()
        likeliest = votes.sort_values(ascending=False, kind="stable").groupby(level=0).head(_CANDIDATES)
        pairs.append(likeliest.index.to_frame().to_numpy(int))
    return np.concatenate(pairs)


def _nearest(codes: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each code, the photo of another set with the nearest code that was met, and in how many bits they differ."""
    flat, per_photo = codes.reshape(-1), codes.shape[1]
    partners = np.zeros(codes.size, np.int32)
    distances = np.full(codes.size, _UNLIKE, np.uint8)
    keys = np.empty(codes.size, np.uint64)
    place_mask = np.uint64(2 ** codes.size.bit_length() - 1)
    for shift in range(0, 64, 64 // _SORTS):
        # A key ends in its code's place, so that sorting needs no second array.
        for start in range(0, codes.size, _AT_ONCE):
            part = flat[start : start + _AT_ONCE]
            turned = part << shift | part >> (64 - shift) % 64
            keys[start : start + _AT_ONCE] = turned & ~place_mask | np.arange(start, start + len(part), dtype=np.uint64)
        keys.sort()
        for start in range(keys.searchsorted(place_mask, "right"), codes.size, _AT_ONCE):
            places = (keys[start : start + _AT_ONCE + _NEIGHBOURS] & place_mask).astype(int)
            photos, values = places // per_photo, flat[places]
            for step in range(1, _NEIGHBOURS + 1):
                distance = np.bitwise_count(values[step:] ^ values[:-step])
                near = np.flatnonzero(distance < _UNLIKE)
                near = near[sets[photos[near]] != sets[photos[near + step]]]
                for one, other in ((near, near + step), (near + step, near)):
                    better = distance[near] < distances[places[one]]
                    distances[places[one[better]]] = distance[near[better]]
                    partners[places[one[better]]] = photos[other[better]]
    return partners.reshape(codes.shape), distances.reshape(codes.shape)

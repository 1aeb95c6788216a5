"""Nearest-neighbour search, so that a photo is compared with a few others and not with all; and joining pairs to sets.

`Index` searches unit vectors by inverted lists. On 100,000 photos faiss took 1.2 to 3 times as long for the same
matches, and usearch 6 times. `likely_pairs` searches binary codes by sorting them. On the keypoints of 5,670 photos
faiss took 16 times as long, and usearch 200 times.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy

_LIST_SIZE = 400  # items, on average
_PROBES = 16  # lists that a query searches
_PER_LIST = 4  # items that it takes from each
_SCORES_AT_ONCE = 2**18
_SORTS = 16  # each starts at another bit, so that a differing bit parts two codes in only some of them
_NEIGHBOURS = 2  # on either side of a code in a sorted list
_UNRELATED = 14  # bits in which unrelated codes differ
_CANDIDATES = 4  # for each photo
_CODES_AT_ONCE = 2**16


class Index:
    """Unit vectors, each filed in the list of its nearest landmark. A query searches the lists of its nearest few.

    `variants` gives the forms in which an item may match: items by forms by width.
    """

    def __init__(self, items: np.ndarray, variants: Callable = lambda items: items[:, None]) -> None:
        self._items, self._variants = items, variants
        lists = min(len(items), max(_PROBES, len(items) // _LIST_SIZE))
        chosen = np.random.default_rng(0).choice(len(items), lists, replace=False)
        self._landmarks = variants(items[chosen].astype(np.float32))
        self._lists = _grouped(self._nearest_landmarks(items, 1).ravel(), lists)

    def nearest(self, queries: np.ndarray, *, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Up to `count` pairs for each query: its number, an item's, and that of the item's form."""
        lists, forms = self._landmarks.shape[:2]
        probes = min(_PROBES, lists)
        visited = self._nearest_landmarks(queries, probes)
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
        return query, *np.divmod(found[query, top[query, rank]], forms)

    def _nearest_landmarks(self, vectors: np.ndarray, count: int) -> np.ndarray:
        landmarks = self._landmarks.swapaxes(0, 1).reshape(-1, vectors.shape[1])
        chosen = []
        for part in chunks(vectors, 512):
            distance = -(part @ landmarks.T).reshape(len(part), -1, len(self._landmarks)).max(1)
            nearest = distance.argmin(1)[:, None] if count == 1 else np.argpartition(distance, count - 1)[:, :count]
            chosen.append(nearest.astype(np.int32))
        return np.concatenate(chosen)


def likely_pairs(codes: np.ndarray, sets: np.ndarray, searching: np.ndarray) -> np.ndarray:
    """Pair each of the `searching` photos with the few of other `sets` whose codes are most like its own.

    `codes` is photos by codes, with 0 for none. Each code votes for the photo that has the nearest one.
    """
    partners, distances = _nearest_codes(codes, sets)
    pairs = []
    for part in chunks(searching, _CODES_AT_ONCE // codes.shape[1]):
        photo, code = np.nonzero(distances[part] < _UNRELATED)
        photo = part[photo]
        votes = pd.Series(_UNRELATED - distances[photo, code].astype(int)).groupby([photo, partners[photo, code]]).sum()
        likeliest = votes.sort_values(ascending=False, kind="stable").groupby(level=0).head(_CANDIDATES)
        pairs.append(likeliest.index.to_frame().to_numpy(int))
    return np.concatenate(pairs)


def linked(sets: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Join the sets of each pair of items. `sets` has a number for each item, below their count; `pairs` is n by 2."""
    edges = scipy.sparse.coo_array((np.ones(len(pairs), bool), tuple(sets[pairs.T])), shape=(len(sets), len(sets)))
    return scipy.sparse.csgraph.connected_components(edges, directed=False)[1][sets]


def packed(bits: np.ndarray) -> np.ndarray:
    """A code for each 64 bits of the last axis."""
    return np.ascontiguousarray(np.packbits(bits, axis=-1)).view("<u8")


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each item flattened, and scaled to length 1."""
    flat = vectors.reshape(len(vectors), -1)
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + np.float32(1e-9))


def chunks(values: np.ndarray, size: int = 256) -> list[np.ndarray]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def by_chunks(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """`function(values)`, with never more than the result and one chunk's work in memory."""
    result: np.ndarray = np.empty((len(values), *function(values[:1]).shape[1:]), dtype)
    for part, into in zip(chunks(values), chunks(result), strict=True):
        into[:] = function(part)
    return result


def _grouped(keys: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(keys, kind="stable"), np.bincount(keys, minlength=count).cumsum()[:-1])


def _nearest_codes(codes: np.ndarray, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each code, the photo of another set with the nearest code that was met, and in how many bits they differ."""
    flat, per_photo = codes.reshape(-1), codes.shape[1]
    partners = np.zeros(codes.size, np.int32)
    distances = np.full(codes.size, _UNRELATED, np.uint8)
    keys = np.empty(codes.size, np.uint64)
    place_mask = np.uint64(2 ** codes.size.bit_length() - 1)
    for shift in range(0, 64, 64 // _SORTS):
        # A key ends in its code's place, so that sorting needs no second array.
        for start in range(0, codes.size, _CODES_AT_ONCE):
            part = slice(start, min(start + _CODES_AT_ONCE, codes.size))
            turned = flat[part] << shift | flat[part] >> (64 - shift) % 64
            keys[part] = turned & ~place_mask | np.arange(part.start, part.stop, dtype=np.uint64)
        keys.sort()
        for start in range(keys.searchsorted(place_mask, "right"), codes.size, _CODES_AT_ONCE):
            places = (keys[start : start + _CODES_AT_ONCE + _NEIGHBOURS] & place_mask).astype(int)
            photos, values = places // per_photo, flat[places]
            for step in range(1, _NEIGHBOURS + 1):
                distance = np.bitwise_count(values[step:] ^ values[:-step])
                near = np.flatnonzero(distance < _UNRELATED)
                near = near[sets[photos[near]] != sets[photos[near + step]]]
                for one, other in ((near, near + step), (near + step, near)):
                    better = distance[near] < distances[places[one]]
                    distances[places[one[better]]] = distance[near[better]]
                    partners[places[one[better]]] = photos[other[better]]
    return partners.reshape(codes.shape), distances.reshape(codes.shape)

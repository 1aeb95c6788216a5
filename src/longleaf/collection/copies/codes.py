"""Finding the photos that have nearly the same 64-bit codes, by sorting the codes (Charikar 2002).

On the keypoints of 5,670 photos, faiss took 16 times as long, and usearch 200 times.
"""

import numpy as np
import pandas as pd

from longleaf.collection.copies.thumbnails import chunks

_SORTS = 16  # each starts at another bit, so that a differing bit parts two codes in only some of them
_NEIGHBOURS = 2  # on either side of a code in a sorted list
_UNLIKE = 14  # bits in which unrelated codes differ
_CANDIDATES = 4  # for each photo
_AT_ONCE = 2**16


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

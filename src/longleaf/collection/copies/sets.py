"""Finding copies of a photo: within a collection, and among the photos that a model learned from."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from longleaf.collection.copies import likeness
from longleaf.collection.copies.neighbours import nearest_among, nearest_in

DIGEST_BYTES = 16
# Edited copies correlate above 0.95, and different leaves of one shape up to about 0.9. A fingerprint only estimates
# the correlation, and there a miss inflates a score while a false match merely leaves a photo out.
_COPY, _REMEMBERED_COPY, _MAY_BE_COPY = 0.95, 0.9, 0.8
_CHUNK = 256


@dataclass(frozen=True)
class Memory:
    """What a model keeps of the photos it learned from or was chosen on."""

    digests: np.ndarray
    fingerprints: np.ndarray


@dataclass(frozen=True)
class Looks:
    """What it takes to recognise each photo of a table, by row."""

    digests: np.ndarray  # the start of the file's SHA-256
    greys: np.ndarray
    tints: np.ndarray

    @classmethod
    def empty(cls, rows: int) -> "Looks":
        shapes = ((DIGEST_BYTES,), (likeness.SIDE, likeness.SIDE), (2,))
        return cls(*(np.zeros((rows, *shape), np.uint8) for shape in shapes))

    def memory(self, rows: np.ndarray) -> Memory:
        prints = [likeness.fingerprints(self.greys[part], self.tints[part]) for part in _chunks(rows)]
        return Memory(self.digests[rows], np.concatenate(prints))


def linked_sets(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number `count` items so that those joined by a chain of links share a number."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def copy_sets(looks: Looks, rows: np.ndarray) -> np.ndarray:
    """A number for each of `rows`, which copies of one photo share."""
    _, firsts, file_numbers = np.unique(_as_keys(looks.digests[rows]), return_index=True, return_inverse=True)
    files = rows[firsts]
    outlines = np.concatenate([likeness.outlines(looks.greys[part]) for part in _chunks(files)])
    first, second, orientation = nearest_among(outlines, count=6)
    confirmed = likeness.same_tint(looks.tints[files[first]], looks.tints[files[second]])
    for rough, needed in ((True, _MAY_BE_COPY), (False, _COPY)):  # the quick look turns most candidates away
        for part in _chunks(np.flatnonzero(confirmed)):
            targets = likeness.details(looks.greys[files[second[part]]], rough=rough)
            aligned = likeness.aligned_details(looks.greys[files[first[part]]], orientation[part], targets, rough=rough)
            confirmed[part] = (aligned * targets).sum(1) >= needed
    return linked_sets(len(files), first[confirmed], second[confirmed])[file_numbers]


def remembered(looks: Looks, rows: np.ndarray, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
    """Those of `rows` that are files which a model remembers, and those that are edited copies of one."""
    same_file = among(looks.digests[rows], memory.digests)
    prints, copies = memory.fingerprints, [rows[:0]]
    outlines = np.concatenate([likeness.guess_outlines(part) for part in _chunks(prints)])
    for part in _chunks(rows[~same_file]):
        query, item, orientation = nearest_in(likeness.outlines(looks.greys[part]), outlines, count=8)
        aligned = likeness.aligned_details(looks.greys[part[query]], orientation, likeness.guess_details(prints[item]))
        alike = likeness.fingerprint_agreement(aligned, prints[item]) >= _REMEMBERED_COPY
        copies.append(part[query[alike & likeness.same_tint(looks.tints[part[query]], prints[item, -2:])]])
    return rows[same_file], np.unique(np.concatenate(copies))


def among(digests: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(_as_keys(digests), _as_keys(others))


def _as_keys(digests: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(digests).view(f"S{DIGEST_BYTES}").ravel()


def _chunks(values: np.ndarray) -> list[np.ndarray]:
    return [values[start : start + _CHUNK] for start in range(0, len(values), _CHUNK)]

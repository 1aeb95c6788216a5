"""Finding the copies of a photo within a collection: files that show the same picture, so that any one will do."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from longleaf.collection.copies import similarity
from longleaf.collection.copies.neighbours import nearest_among
from longleaf.collection.copies.similarity import Thumbnails, chunks, digest_keys

# Edited copies correlate above 0.95, and different leaves of one shape up to about 0.9.
_COPY, _MAY_BE_COPY = 0.95, 0.8


def linked_sets(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number `count` items so that those joined by a chain of links share a number."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def copy_sets(thumbnails: Thumbnails, rows: np.ndarray) -> np.ndarray:
    """A number for each of `rows`, which copies of one photo share."""
    files, file_numbers = thumbnails.distinct_files(rows)
    greys, tints = thumbnails.greys, thumbnails.tints
    outlines = np.concatenate([similarity.outlines(greys[part]) for part in chunks(files)])
    first, second, orientation = nearest_among(outlines, count=6)
    confirmed = similarity.same_tint(tints[files[first]], tints[files[second]])
    for rough, needed in ((True, _MAY_BE_COPY), (False, _COPY)):  # the quick look turns most candidates away
        for part in chunks(np.flatnonzero(confirmed)):
            targets = similarity.details(greys[files[second[part]]], rough=rough)
            aligned = similarity.aligned_details(greys[files[first[part]]], orientation[part], targets, rough=rough)
            confirmed[part] = (aligned * targets).sum(1) >= needed
    return linked_sets(len(files), first[confirmed], second[confirmed])[file_numbers]


def among(digests: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(digest_keys(digests), digest_keys(others))

"""Finding the augmented versions of a photo by content: turned by any angle, sheared, flipped, noisy or grey.

Ring series give each photo a few candidates and the turn towards each. A fit of the central discs settles the question.
Keypoints alone would miss a third of the sheared versions of smooth leaves, and half of the noisy ones.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from longleaf.collection.copies import affine_views, rings
from longleaf.collection.copies.copy_sets import linked_sets
from longleaf.collection.copies.discs import Discs, roughness
from longleaf.collection.copies.neighbours import Index
from longleaf.collection.copies.similarity import Thumbnails, chunks, same_tint_or_grey

FITS_AT_ONCE, MOST_STRETCH = 64, 1.8
_PER_VIEW, _CANDIDATES, _MOST_MISSES = 3, 8, 2
_LIKE_RINGS, _WORTH_FITTING = 0.75, 0.45
# Photos with the same filled corners have very like rings, and must not use up the tries.
_ALWAYS_TRIED = 0.9
# The correlation that a texture may lose, over its squared roughness. Resampling costs a rough texture more, and smooth
# outlines agree by chance, so they must agree closely.
_MOST_LOSS = 0.4
# Augmenting keeps the centre or an edge in place. Only rough textures can be told from look-alikes when neither is.
_CENTRED, _ON_EDGE, _ROUGH = 0.008, 0.03, 0.72
_VERSION = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{16,}\.\w+")
_DISTINCTIVE = re.compile(r"[1-9]\d{3}|[0-9a-f]{12}")  # a camera's counter, a date or a hash
_MOST_VERSIONS = 50


@dataclass(frozen=True)
class Candidates:
    """Pairs of a photo and an item, by photo and then the likest first."""

    photos: np.ndarray
    items: np.ndarray
    similarity: np.ndarray  # of their rings
    maps: np.ndarray  # 2 by 3, from the item's points to the photo's


class RingIndex:
    """The ring series of some items, among which to look for a photo at any angle."""

    def __init__(self, series: np.ndarray) -> None:
        self._series = series
        self._index = Index(np.concatenate([rings.invariants(part).astype(np.float16) for part in chunks(series)]))

    def candidates(self, thumbnails: Thumbnails, rows: np.ndarray, *, through: np.ndarray, above: float) -> Candidates:
        """A few items for each photo, whose rings correlate with its own `above` this. Photos count along `rows`."""
        found = []
        for block in chunks(np.arange(len(rows)), 16384 // len(through)):
            series = series_of(thumbnails, rows[block], through).reshape(-1, rings.WIDTH)
            invariants = np.concatenate([rings.invariants(part) for part in chunks(series)])
            query, item, _ = self._index.nearest(invariants, count=_PER_VIEW)
            similarity, turns = np.empty(len(query)), np.empty((len(query), 2, 2), np.float32)
            for part in chunks(np.arange(len(query)), 1024):
                similarity[part], turns[part] = rings.best_turns(series[query[part]], self._series[item[part]])
            photo, view = np.divmod(query, len(through))
            kept = _likest(photo, item, similarity, above)
            maps = through[view[kept]]
            maps[..., :2] = maps[..., :2] @ turns[kept]
            found.append((block[photo[kept]], item[kept], similarity[kept], maps))
        return Candidates(*(np.concatenate(parts) for parts in zip(*found, strict=True)))


def series_of(thumbnails: Thumbnails, rows: np.ndarray, through: np.ndarray) -> np.ndarray:
    parts = [rings.ring_series(thumbnails.greys[part], thumbnails.aspects[part], through) for part in chunks(rows)]
    return np.concatenate(parts)


def version_sets(thumbnails: Thumbnails, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """A number for each of `rows`, shared by the versions of one photo and by all that share a number in `copies`."""
    files, file_numbers = thumbnails.distinct_files(rows)
    index = RingIndex(series_of(thumbnails, files, affine_views.PLAIN)[:, 0].astype(np.float16))
    found = index.candidates(thumbnails, files, through=affine_views.MUTUAL, above=_LIKE_RINGS)
    first, second = files[found.photos], files[found.items]
    untried = same_tint_or_grey(thumbnails.tints[first], thumbnails.tints[second])

    sets, misses = np.zeros(len(files), int), np.zeros(len(files), int)
    sets[file_numbers] = np.unique(copies, return_inverse=True)[1]
    while True:  # each photo tries its likest candidate outside its set, until it has missed too often
        untried &= sets[found.photos] != sets[found.items]
        untried &= (misses[found.photos] < _MOST_MISSES) | (found.similarity >= _ALWAYS_TRIED)
        if not untried.any():
            return sets[file_numbers]
        tried = np.flatnonzero(untried)[np.unique(found.photos[untried], return_index=True)[1]]
        parts = chunks(tried, FITS_AT_ONCE)
        same = np.concatenate([_same_photo(thumbnails, first[part], second[part], found.maps[part]) for part in parts])
        untried[tried] = False
        misses[found.photos[tried[~same]]] += 1
        sets = linked_sets(len(files), sets[found.photos[tried[same]]], sets[found.items[tried[same]]])[sets]


def _same_photo(thumbnails: Thumbnails, first: np.ndarray, second: np.ndarray, maps: np.ndarray) -> np.ndarray:
    targets = Discs(thumbnails.greys[second], thumbnails.aspects[second], affine_views.PLAIN).textures()
    discs = Discs(thumbnails.greys[first], thumbnails.aspects[first], maps)
    rough = roughness(targets)
    same = discs.fit(targets, steps=2) >= _WORTH_FITTING
    same &= is_anchored(discs, slack=4) | (rough >= _ROUGH)
    if same.any():
        discs, targets, rough = discs.take(same), targets[same], rough[same]
        discs.fit(targets, steps=4)
        alike = 1 - (discs.textures() * targets).sum(1) <= _MOST_LOSS * rough**2
        same[same] = alike & (discs.stretches() <= MOST_STRETCH) & (is_anchored(discs, slack=1) | (rough >= _ROUGH))
    return same


def is_anchored(discs: Discs, *, slack: float) -> np.ndarray:
    return (discs.shifts() <= slack * _CENTRED) | (discs.edge_shifts() <= slack * _ON_EDGE)


def _likest(photos: np.ndarray, items: np.ndarray, similarity: np.ndarray, above: float) -> np.ndarray:
    """The places of each photo's likest few pairs, with each item at its best view only."""
    order = np.lexsort((-similarity, photos))
    order = order[similarity[order] >= above]
    order = order[np.sort(np.unique(photos[order] << 32 | items[order], return_index=True)[1])]
    rank = np.arange(len(order)) - np.searchsorted(photos[order], photos[order])
    return order[rank < _CANDIDATES]


def named_sets(paths: Sequence[str], labels: Sequence[str], by_content: np.ndarray) -> np.ndarray:
    """A number for each photo, shared by those that their names show to be versions of one.

    Different photos share stems such as `1_jpg` and `image_jpg`. Such a stem counts only within one folder, and only if
    it has no more files than is usual for the stems whose files `by_content` joins.
    """
    families: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for row, (path, label) in enumerate(zip(paths, labels, strict=True)):
        if ".rf." in path and (name := _VERSION.fullmatch(os.path.basename(path))):
            folder = "" if _DISTINCTIVE.search(name[1]) else os.path.join(os.curdir, os.path.dirname(path))
            families[name[1], label, folder].append(row)
    confirmed = [len(rows) for rows in families.values() if _mostly_one(by_content[rows])]
    usual = median(confirmed) if confirmed else 0
    sets = np.arange(len(paths))
    for (_, _, folder), rows in families.items():
        if len(rows) <= (usual if folder else _MOST_VERSIONS):
            sets[rows] = rows[0]
    return sets


def _mostly_one(sets: np.ndarray) -> bool:
    return len(sets) > 1 and 2 * np.unique_counts(sets).counts.max() > len(sets)

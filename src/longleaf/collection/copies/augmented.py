"""Finding the augmented versions of a photo: turned by any angle, sheared, flipped, noisy or grey.

Ring series give each photo a few candidates and the turn towards each. A fit of the central discs settles the question.
Keypoints alone would miss a third of the sheared versions of smooth leaves, and half of the noisy ones.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from longleaf.collection.copies import rings
from longleaf.collection.copies.discs import FITS_AT_ONCE, Discs, roughness
from longleaf.collection.copies.neighbours import Index, by_chunks, chunks, linked
from longleaf.collection.copies.thumbnails import Thumbnails, same_tint_or_grey

_PER_VIEW = 3  # items that the index proposes
_CANDIDATES = 8  # of those, for each photo
_MOST_MISSES = 2
_SIMILAR_RINGS = 0.75  # a correlation, as are the next two
_ALWAYS_TRIED = 0.9  # photos with the same filled corners have very similar rings, and must not use up the tries
_WORTH_FITTING = 0.45
# The correlation that a texture may lose, over its squared roughness. Resampling costs a rough texture more, and smooth
# outlines agree by chance, so they must agree closely.
_MOST_LOSS = 0.4
_ROUGH = 0.72  # only textures so rough can be told from look-alikes where the fit is not anchored
_ROBOFLOW_NAME = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{16,}\.\w+")
_DISTINCTIVE = re.compile(r"[1-9]\d{3}|[0-9a-f]{12}")  # a camera's counter, a date or a hash
_MOST_VERSIONS = 50


class Candidates(NamedTuple):
    """Pairs of a photo and an item, by photo and then the most similar first."""

    photos: np.ndarray
    items: np.ndarray
    similarity: np.ndarray  # of their rings
    maps: np.ndarray  # 2 by 3, from the item's points to the photo's


def version_sets(thumbnails: Thumbnails, rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """`sets`, which has a number for each of `rows`, with the augmented versions of each photo joined."""
    series = rings.ring_series(thumbnails, rows, rings.PLAIN)[:, 0].astype(np.float16)
    found = ring_candidates(thumbnails, rows, series, views=rings.MUTUAL, above=_SIMILAR_RINGS)
    pairs = np.column_stack([found.photos, found.items])
    first, second = rows[pairs.T]
    untried = same_tint_or_grey(thumbnails.tints[first], thumbnails.tints[second])
    misses = np.zeros(len(rows), int)
    while True:  # each photo tries its best candidate outside its set, until it has missed too often
        untried &= sets[found.photos] != sets[found.items]
        untried &= (misses[found.photos] < _MOST_MISSES) | (found.similarity >= _ALWAYS_TRIED)
        if not untried.any():
            return sets
        tried = np.flatnonzero(untried)[np.unique(found.photos[untried], return_index=True)[1]]
        parts = chunks(tried, FITS_AT_ONCE)
        same = np.concatenate([_same_photo(thumbnails, first[part], second[part], found.maps[part]) for part in parts])
        untried[tried] = False
        misses[found.photos[tried[~same]]] += 1
        sets = linked(sets, pairs[tried[same]])


def ring_candidates(
    thumbnails: Thumbnails, rows: np.ndarray, items: np.ndarray, *, views: np.ndarray, above: float
) -> Candidates:
    """For each of `rows`, by its place in them, a few of the ring series `items` that correlate `above` this."""
    index, found = Index(by_chunks(rings.invariants, items, np.float16)), []
    for block in chunks(np.arange(len(rows)), 16384 // len(views)):
        series = rings.ring_series(thumbnails, rows[block], views).reshape(-1, rings.WIDTH)
        invariants = by_chunks(rings.invariants, series)
        query, item, _ = index.nearest(invariants, count=_PER_VIEW)
        similarity, turns = np.empty(len(query)), np.empty((len(query), 2, 2), np.float32)
        for part in chunks(np.arange(len(query)), 1024):
            similarity[part], turns[part] = rings.best_turns(series[query[part]], items[item[part]])
        photo, view = np.divmod(query, len(views))
        kept = _best_pairs(photo, item, similarity, above)
        maps = views[view[kept]]
        maps[..., :2] = maps[..., :2] @ turns[kept]
        found.append((block[photo[kept]], item[kept], similarity[kept], maps))
    return Candidates(*map(np.concatenate, zip(*found, strict=True)))


def named_sets(paths: Sequence[str], labels: Sequence[str], by_content: np.ndarray) -> np.ndarray:
    """A number for each photo, shared by those whose Roboflow names (`STEM.rf.HASH.jpg`) have one stem.

    Different photos share stems such as `1_jpg` and `image_jpg`. Such a stem counts only within one folder, and only if
    it has no more files than is usual for the stems whose files `by_content` joins.
    """
    families: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for row, (path, label) in enumerate(zip(paths, labels, strict=True)):
        if ".rf." in path and (name := _ROBOFLOW_NAME.fullmatch(os.path.basename(path))):
            folder = "" if _DISTINCTIVE.search(name[1]) else os.path.join(os.curdir, os.path.dirname(path))
            families[name[1], label, folder].append(row)
    confirmed = [len(rows) for rows in families.values() if _mostly_one(by_content[rows])]
    usual = median(confirmed) if confirmed else 0
    sets = np.arange(len(paths))
    for (_, _, folder), rows in families.items():
        if len(rows) <= (usual if folder else _MOST_VERSIONS):
            sets[rows] = rows[0]
    return sets


def _same_photo(thumbnails: Thumbnails, first: np.ndarray, second: np.ndarray, maps: np.ndarray) -> np.ndarray:
    targets = Discs(thumbnails.greys[second], thumbnails.aspects[second], rings.PLAIN).textures()
    discs = Discs(thumbnails.greys[first], thumbnails.aspects[first], maps)
    rough = roughness(targets)
    same = discs.fit(targets, steps=2) >= _WORTH_FITTING
    same &= discs.is_anchored(slack=4) | (rough >= _ROUGH)
    if same.any():
        discs, targets, rough = discs.take(same), targets[same], rough[same]
        discs.fit(targets, steps=4)
        alike = 1 - (discs.textures() * targets).sum(1) <= _MOST_LOSS * rough**2
        same[same] = alike & discs.keeps_shape() & (discs.is_anchored(slack=1) | (rough >= _ROUGH))
    return same


def _best_pairs(photos: np.ndarray, items: np.ndarray, similarity: np.ndarray, above: float) -> np.ndarray:
    """The places of each photo's most similar few pairs, with each item at its best view only."""
    order = np.lexsort((-similarity, photos))
    order = order[similarity[order] >= above]
    order = order[np.sort(np.unique(photos[order] << 32 | items[order], return_index=True)[1])]
    rank = np.arange(len(order)) - np.searchsorted(photos[order], photos[order])
    return order[rank < _CANDIDATES]


def _mostly_one(sets: np.ndarray) -> bool:
    return len(sets) > 1 and 2 * np.unique_counts(sets).counts.max() > len(sets)

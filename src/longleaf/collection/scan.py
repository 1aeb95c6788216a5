"""The one pass over a collection's files: check each, and note how it looks."""

from dataclasses import dataclass

import numpy as np

from longleaf.collection.copies.likeness import SIDE
from longleaf.collection.copies.sets import Looks, copy_sets
from longleaf.collection.photos.cache import PixelCache
from longleaf.collection.photos.decode import UnreadablePhoto
from longleaf.collection.splits.relatives import Links
from longleaf.collection.table import Collection
from longleaf.parallel import map_ahead
from longleaf.progress import bar


@dataclass(frozen=True)
class Scan:
    """What the files of a collection show, by row."""

    collection: Collection  # with unreadable and blank photos dropped
    thumbnails: Looks
    short_sides: np.ndarray
    links: Links


def scan(collection: Collection, cache: PixelCache | None = None) -> Scan:
    """Open every usable photo. They are decoded into `cache`, if there is one."""
    count = len(collection)
    photos = cache or PixelCache(collection.paths.tolist(), 4 * SIDE, budget_gb=0)
    looks, short_sides = Looks.empty(count), np.zeros(count, int)

    def look_at(row: int) -> str:
        try:
            record = photos.read(row)["summary"]
        except UnreadablePhoto as problem:
            return str(problem)
        looks.digests[row], short_sides[row] = photos.digests[row], record["short_side"]
        looks.greys[row], looks.tints[row] = record["grey"], record["tint"]
        return ""

    rows, problems = np.flatnonzero(collection.usable), []
    with bar("Reading photos", len(rows)) as advance:
        for problem in map_ahead(look_at, rows.tolist()):
            problems.append(problem)
            advance(1)
    collection = collection.drop(rows, problems)

    copies = count + np.arange(count)  # an unread photo is a copy of nothing
    if len(readable := np.flatnonzero(collection.usable)):
        copies[readable] = copy_sets(looks, readable)
    return Scan(collection, looks, short_sides, Links(copies=copies, bursts=np.arange(count)))

"""The one pass over a collection's files: check each, and note how it looks."""

import numpy as np
import pandas as pd

from longleaf.collection.copies.likeness import SIDE
from longleaf.collection.copies.sets import Looks, copy_sets
from longleaf.collection.photos.cache import PixelCache
from longleaf.collection.photos.decode import UnreadablePhoto
from longleaf.collection.table import drop, usable
from longleaf.parallel import map_ahead
from longleaf.progress import bar


def scan(table: pd.DataFrame, cache: PixelCache | None = None) -> Looks:
    """Drop unreadable and blank photos from the table, and add the columns `short_side` and `copy`.

    Copies of one photo share a value of `copy`. The photos are decoded into `cache`, if there is one.
    """
    photos = cache or PixelCache(table["path"].tolist(), 4 * SIDE, budget_gb=0)
    looks, short_sides = Looks.empty(len(table)), np.zeros(len(table), int)

    def look_at(row: int) -> str:
        try:
            record = photos.read(row)["summary"]
        except UnreadablePhoto as problem:
            return str(problem)
        looks.digests[row], short_sides[row] = photos.digests[row], record["short_side"]
        looks.greys[row], looks.tints[row] = record["grey"], record["tint"]
        return ""

    rows, problems = usable(table).index, []
    with bar("Reading photos", len(rows)) as advance:
        for problem in map_ahead(look_at, rows):
            problems.append(problem)
            advance(1)
    for problem in set(problems) - {""}:
        drop(table, rows[[found == problem for found in problems]], problem)

    table["short_side"], table["copy"] = short_sides, pd.Series("", table.index, object)
    if len(readable := usable(table).index.to_numpy()):
        table.loc[readable, "copy"] = copy_sets(looks, readable).astype(str)
    return looks

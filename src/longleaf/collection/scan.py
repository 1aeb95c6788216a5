"""The one pass over a collection's files: check each, note how it looks, and hand its pixels on."""

import hashlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from PIL import Image

from longleaf.collection.copies import DIGEST_BYTES, Looks, copy_sets
from longleaf.collection.likeness import SIDE, thumbnail
from longleaf.collection.photos import UnreadablePhoto, decode, read_file
from longleaf.collection.table import drop, usable
from longleaf.parallel import map_ahead
from longleaf.progress import bar

BLANK = "blank"


def scan(table: pd.DataFrame, *, size: int = 4 * SIDE, keep: Callable[[int, Image.Image], None] | None = None) -> Looks:
    """Drop unreadable and blank photos from the table, and add the columns `short_side` and `copy`.

    Copies of one photo share a value of `copy`. `keep` gets each row's picture, decoded for `size` pixels.
    """
    looks, paths = Looks.empty(len(table)), table["path"].tolist()
    short_sides = np.zeros(len(table), int)

    def look_at(row: int) -> str:
        try:
            data = read_file(paths[row])
            image = decode(data, size)
        except UnreadablePhoto as problem:
            return str(problem)
        if all(high - low <= 2 for low, high in image.getextrema()):  # type: ignore[misc]
            return BLANK
        looks.digests[row] = np.frombuffer(hashlib.sha256(data).digest()[:DIGEST_BYTES], np.uint8)
        looks.greys[row], looks.tints[row] = thumbnail(image)
        short_sides[row] = min(image.size)
        if keep:
            keep(row, image)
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

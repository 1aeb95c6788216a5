"""Roboflow calls each version of `X.jpg` `X_jpg.rf.HASH.jpg`. That also tells of edits that content does not show."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

_VERSION = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{16,}\.\w+")
_DISTINCTIVE = re.compile(r"[1-9]\d{3}|[0-9a-f]{12}")  # a camera's counter, a date or a hash
_MOST_VERSIONS = 50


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

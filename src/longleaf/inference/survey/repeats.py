"""Plants that a pile holds more than once, as where an album has copies of the photos."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from longleaf.collection import PixelCache
from longleaf.collection.copies.likeness import SIDE
from longleaf.collection.photos.views import Views
from longleaf.collection.scan import scan
from longleaf.inference.survey.findings import Findings


def without_copies(findings: Findings, plots: Iterable[np.ndarray]) -> np.ndarray:
    """`findings.plants`, where a plant whose photos are all copies of another's is that other plant."""
    if findings.held:
        return findings.plants
    pictures, shown = _pictures(findings, plots), defaultdict(set)
    for plant, picture in zip(findings.plants.tolist(), pictures.tolist(), strict=True):
        shown[plant].add(picture)
    originals = np.arange(len(pictures))
    showing: dict[int, list[int]] = defaultdict(list)  # by picture, the plants that are counted
    for plant in sorted(shown, key=lambda plant: -len(shown[plant])):
        others = min((showing[picture] for picture in shown[plant]), key=len)
        originals[plant] = next((other for other in others if shown[plant] <= shown[other]), plant)
        for picture in shown[plant] if originals[plant] == plant else ():
            showing[picture].append(plant)
    return originals[findings.plants]


def _pictures(findings: Findings, plots: Iterable[np.ndarray]) -> np.ndarray:
    """By row, a number that copies share. A fixed camera's frames look alike, so time and plot tell them apart."""
    table = findings.table
    scanned = scan(table, PixelCache(table.paths.tolist(), Views(4 * SIDE, whole=False), findings.store))
    days = [time[:10] if not time.endswith("Z") else "" for time in table.taken_at]
    facts = pd.DataFrame(dict(enumerate([np.floor(scanned.thumbnails.times), days, *plots])), dtype=object)
    facts = facts.mask(facts == "")
    facts = facts.fillna(facts.groupby(scanned.links.copies).transform("first"))  # a copy may have lost its tags
    return facts.assign(copy=scanned.links.copies).groupby([*facts, "copy"], dropna=False).ngroup().to_numpy()

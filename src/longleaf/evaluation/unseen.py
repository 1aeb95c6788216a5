"""Leaving out of an evaluation whatever a model has seen."""

from collections.abc import Iterable

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.copies.fingerprints import TrainingFingerprints, recognise
from longleaf.collection.scan import Scan

SEEN = "the model learned from it"


def drop_seen(scanned: Scan, groups: np.ndarray, known: Iterable[TrainingFingerprints]) -> Collection:
    """Drop the `known` photos, and all that any chain of links joins to one."""
    collection, readable = scanned.collection, np.flatnonzero(scanned.collection.usable)
    for fingerprints in known:
        matches = recognise(scanned.thumbnails, readable, fingerprints)
        collection = collection.drop(matches.same_files[:, 0], SEEN)
        collection = collection.drop(matches.copies[:, 0], "copy of a training photo")
        collection = collection.drop(matches.versions[:, 0], "version of a training photo")
        collection = collection.drop(matches.burst_mates[:, 0], "same burst as a training photo")
        collection = collection.drop(np.isin(groups, groups[matches.pairs()[:, 0]]), "related to a training photo")
    return collection

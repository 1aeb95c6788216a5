"""The one pass over a collection's files: check each, and note how it looks."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longleaf.collection.copies.augmented import named_sets, version_sets
from longleaf.collection.copies.bursts import burst_sets
from longleaf.collection.copies.copy_sets import copy_sets
from longleaf.collection.copies.fingerprints import TrainingFingerprints, recognise
from longleaf.collection.copies.overlaps import overlap_sets
from longleaf.collection.copies.similarity import METHOD, SIDE, Thumbnails, chunks
from longleaf.collection.photos.decode import UnreadablePhoto
from longleaf.collection.photos.pixel_cache import PixelCache
from longleaf.collection.photos.views import Views
from longleaf.collection.splits.relatives import Links, joined
from longleaf.collection.table import Collection
from longleaf.parallel import map_ahead
from longleaf.progress import bar
from longleaf.storage.store import Store

SEEN = "the model learned from it"


@dataclass(frozen=True)
class DuplicateGraph:
    """By row: how the photos are related to each other, and what their relatives elsewhere are recognised by."""

    links: Links
    fingerprints: TrainingFingerprints


@dataclass(frozen=True)
class Scan:
    """What the files of a collection show, by row."""

    collection: Collection  # with unreadable and blank photos dropped
    thumbnails: Thumbnails
    short_sides: np.ndarray
    links: Links

    def without_thumbnails(self) -> tuple[Collection, DuplicateGraph]:
        """All that a run keeps. The thumbnails take several times as much memory."""
        fingerprints = TrainingFingerprints.of(self.thumbnails, np.arange(len(self.collection)))
        return self.collection, DuplicateGraph(self.links, fingerprints)


def scan(collection: Collection, cache: PixelCache | None = None) -> Scan:
    """Open every usable photo. They are decoded into `cache`, if there is one."""
    count = len(collection)
    photos = cache or PixelCache(collection.paths.tolist(), Views(4 * SIDE, whole=False), Store(budget_gb=0))
    thumbnails = Thumbnails.empty(count)
    short_sides = np.zeros(count, int)

    def look_at(row: int) -> str:
        try:
            record = photos.summary(row)
        except UnreadablePhoto as problem:
            return str(problem)
        short_sides[row] = record["short_side"]
        thumbnails.digests[row] = photos.digests[row]
        thumbnails.greys[row] = record["grey"]
        thumbnails.tints[row] = record["tint"]
        thumbnails.keypoints[row] = record["keypoints"]
        thumbnails.silhouettes[row] = record["silhouette"]
        thumbnails.aspects[row] = record["aspect"]
        thumbnails.cameras[row] = record["camera"]
        thumbnails.times[row] = record["time"]
        return ""

    rows, problems = np.flatnonzero(collection.usable), []
    with bar("Reading photos", len(rows)) as advance:
        for problem in map_ahead(look_at, rows.tolist()):
            problems.append(problem)
            advance(1)
    collection = collection.drop(rows, problems)
    return Scan(collection, thumbnails, short_sides, _links(collection, thumbnails, photos.store))


def _links(collection: Collection, thumbnails: Thumbnails, store: Store) -> Links:
    count, rows = len(collection), np.flatnonzero(collection.usable)
    copies, versions, bursts = (count + np.arange(count) for _ in range(3))  # an unread photo is linked to nothing
    if len(rows):
        copies[rows], by_content = _sets_by_content(thumbnails, rows, store)
        labels = collection.labels[rows]
        families = joined(by_content, named_sets(collection.paths[rows].tolist(), labels.tolist(), by_content))
        more_than_copies = pd.Series(copies[rows]).groupby(families).transform("nunique").to_numpy() > 1
        versions[rows[more_than_copies]] = families[more_than_copies]
        # Frames under two labels show two plants, however quickly they were taken.
        frames = np.column_stack(
            [burst_sets(thumbnails.cameras[rows], thumbnails.times[rows]), pd.factorize(labels)[0]]
        )
        bursts[rows] = np.unique(frames, axis=0, return_inverse=True)[1].ravel()
    return Links(copies=copies, versions=versions, bursts=bursts)


def _sets_by_content(thumbnails: Thumbnails, rows: np.ndarray, store: Store) -> np.ndarray:
    """The copy sets and the version sets of `rows`. They are stored for the same photos under any names and labels."""
    files, file_numbers = thumbnails.distinct_files(rows)
    digest = hashlib.sha256()
    for values in vars(thumbnails).values():
        for part in chunks(files):
            digest.update(values[part].tobytes())
    key = f"{digest.hexdigest()}-sets-{METHOD}"
    if (stored := store.get(key)) is None:
        copies = copy_sets(thumbnails, files)
        versions = overlap_sets(thumbnails, files, version_sets(thumbnails, files, copies))
        stored = memoryview(np.array([copies, versions], "<i4").tobytes())
        store.put(key, bytes(stored))
    return np.frombuffer(stored, "<i4").reshape(2, -1)[:, file_numbers]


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

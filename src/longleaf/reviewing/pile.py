"""The photos under review, and their embeddings as these come in."""

import hashlib
import itertools
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from longleaf.archives import is_file
from longleaf.collection import Collection, Links, related_sets
from longleaf.collection.copies.thumbnails import digest_keys
from longleaf.collection.photos.given import GivenPhotos
from longleaf.collection.photos.views import OpenPhoto
from longleaf.collection.table import text_array
from longleaf.encoding import Embedder
from longleaf.errors import InputError
from longleaf.estimators.narrowing import Narrowing
from longleaf.reviewing.label_file import LabelFile
from longleaf.training.embedded import EmbeddedPhotos

MOST_PHOTOS = 200_000
_FIRST_BATCH, _BATCH = 32, 8  # the first sets the scale of each column
_UNWRITABLE = re.compile("[\r\n\ud800-\udfff]|\\s$")


class Pile:
    """A row for each photo given, then for each other that the file of labels names, and last for those of the run."""

    def __init__(self, given: Collection, file: LabelFile, run: EmbeddedPhotos | None, embedder: Embedder) -> None:
        labelled = file.collection
        # These are read only to find them in the run, whose model must do without them.
        unusable = [photo for photo, decision in file.decisions.items() if run and decision.aside == "unusable"]
        named = labelled.take(labelled.usable & (labelled.labels != ""))
        both = Collection.concatenate([given, named, Collection.of(filter(is_file, unusable))])
        real_paths = [os.path.realpath(path) if path else "" for path in both.paths]
        firsts = np.sort(np.unique(text_array(real_paths), return_index=True)[1])
        if len(firsts) > MOST_PHOTOS:
            raise InputError(f"A review takes at most {MOST_PHOTOS:,} photos, not {len(firsts):,}. Give a part.")
        photos = _with_ties(both.take(firsts), [real_paths[row] for row in firsts], labelled)
        unwritable = [row for row, path in enumerate(photos.paths) if _UNWRITABLE.search(path)]
        self.photos = photos.drop(unwritable, "its name cannot stand in a table")
        self.run = run.take(np.flatnonzero(run.collection.usable)) if run else None
        self.run_rows = len(photos) + np.arange(len(self.run.collection) if self.run else 0)
        self.paths = [*(real_paths[row] for row in firsts), *(self.run.collection.paths if self.run else ())]
        # The same after a restart, and in their order the photos are as good as shuffled.
        self.ids = [hashlib.sha256(os.fsencode(path)).hexdigest()[:16] for path in self.paths[: len(photos)]]
        self.ids += [f"run-{row}" for row in range(len(self.run_rows))]
        self.row_of_id = {name: row for row, name in enumerate(self.ids)}
        self.row_of_path = {path: row for row, path in enumerate(self.paths[: len(photos)])}
        self.shuffled = np.array(sorted(np.flatnonzero(firsts < len(given)), key=self.ids.__getitem__), int)

        self.embedder, self.width = embedder, embedder.encoder.width
        self.vectors = np.zeros((len(self), Narrowing.columns(self.width)), np.float32)
        self.lengths = np.ones(len(self), np.float32)
        self.embedded, self.unreadable = np.zeros(len(self), bool), np.zeros(len(self), bool)
        self.in_run = np.full(len(self), -1)  # the run's row that has the same content
        self.relatives = related_sets(photos, Links.none(len(photos)))  # a number that they share, as far as known
        if run:
            of_run = related_sets(run.collection, run.links)[run.collection.usable]
            self.relatives = np.append(self.relatives, len(photos) + of_run)
        self._narrowing: Narrowing | None = None
        if self.run:
            self._keep(self.run_rows, self.run.embeddings)
            self.run = replace(self.run, embeddings=self.run.embeddings[:, :0].copy())

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def waiting(self) -> int:
        """How many photos are still to be embedded."""
        return int((~self.embedded & ~self.unreadable).sum())

    def likeness(self, row: int, others: np.ndarray) -> np.ndarray:
        """The cosine of a photo with each of the others."""
        many = 8 * len(others) > len(self)  # then picking them out would take longer than the products
        products = (self.vectors @ self.vectors[row])[others] if many else self.vectors[others] @ self.vectors[row]
        return products / self.lengths[others] / self.lengths[row]

    def cells(self, photo: str) -> dict[str, str]:
        """What a table must say of a photo, so that training keeps it with its relatives."""
        if (row := self.row_of_path.get(photo)) is None:
            return {"path": photo}
        photos = self.photos
        ties = {"observation": photos.observations[row], "group": photos.groups[row]}
        ties[photos.site_column] = photos.sites[row]
        return {"path": photos.paths[row], **{column: text for column, text in ties.items() if column and text}}

    def embed(self, named: np.ndarray, stop: threading.Event) -> None:
        """A random few first, then those within the mask `named`, and then the rest at random."""
        order = [*self.shuffled[:_FIRST_BATCH], *np.flatnonzero(named[: len(self.photos)]), *self.shuffled]
        rows = list(dict.fromkeys(map(int, [*order, *range(len(self.photos))])))
        source = _NotingDigests(self.photos, self.embedder)
        run_keys = digest_keys(self.run.fingerprints.digests).tolist() if self.run else []
        run_row_of = dict(zip(run_keys, self.run_rows, strict=True))
        results = zip(rows, self.embedder.each(source, rows), strict=True)
        batch: dict[int, np.ndarray] = {}
        for row, result in itertools.takewhile(lambda _: not stop.is_set(), results):
            if isinstance(result, str):
                self.unreadable[row] = True
            else:
                batch[row] = result
                self.in_run[row] = run_row_of.get(source.digests.pop(row).rstrip(b"\0"), -1)
            if batch and (row == rows[-1] or len(batch) == (_BATCH if self._narrowing else _FIRST_BATCH)):
                self._keep(np.array(list(batch)), np.stack(list(batch.values())))
                batch = {}

    def _keep(self, rows: np.ndarray, embeddings: np.ndarray) -> None:
        self._narrowing = self._narrowing or Narrowing.of(embeddings, self.embedder.encoder.column_weights())
        self.vectors[rows] = narrow = self._narrowing(embeddings)
        self.lengths[rows] = np.linalg.norm(narrow, axis=1) + 1e-12
        self.embedded[rows] = True  # last, since other threads go by it


class _NotingDigests(GivenPhotos):
    def __init__(self, photos: Collection, embedder: Embedder) -> None:
        super().__init__(photos.paths.tolist(), embedder.encoder.spec.views, photos.reasons.tolist())
        self.digests: dict[int, bytes] = {}

    @contextmanager
    def opened(self, row: int) -> Iterator[OpenPhoto]:
        with super().opened(row) as photo:
            self.digests[row] = photo.digest
            yield photo


def _with_ties(photos: Collection, real_paths: list[str], labelled: Collection) -> Collection:
    """Where the file of labels gives a photo's observation or group, that stands."""
    ties = {}
    for name in ("observations", "groups"):
        pairs = zip(labelled.paths, getattr(labelled, name), strict=True)
        in_file = {os.path.realpath(path): tie for path, tie in pairs if path and tie}
        ties[name] = text_array(map(in_file.get, real_paths, getattr(photos, name)))
    return replace(photos, observations=ties["observations"], groups=ties["groups"])

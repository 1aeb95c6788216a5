"""The little that is kept of each answer, so that a pile of any size can be counted and sorted."""

from collections.abc import Sequence

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.photos.capture import read_capture
from longleaf.collection.photos.given import Photo
from longleaf.inference.answers import Answer
from longleaf.inference.must_find import MustFind

STATUSES = ("ok", "unsure", "unknown", "unreadable")


class Findings:
    """Each array has a row for each photo of the table. `photos` are their files, or the photos in memory."""

    def __init__(
        self,
        table: Collection,
        photos: Sequence[Photo],
        classes: Sequence[str],
        must_find: MustFind | None,
        *,
        places: bool,
    ) -> None:
        self.table, self.must_find, self.places = table, must_find, places
        self._photos, self._classes = photos, classes
        self.labels = np.full(len(table), "", object)
        self.statuses = np.full(len(table), "unreadable", object)
        self.strangeness = np.zeros(len(table))
        self.plants = np.arange(len(table))  # the row that stands for the photo's answer: its first readable one
        self.flagged = np.ones(len(table), bool)  # an unreadable photo is never cleared
        self.taken_at = table.taken_at.copy()
        self.latitude, self.longitude = table.latitude.copy(), table.longitude.copy()

    def add(self, answer: Answer) -> None:
        rows = [photo.row for photo in answer.photos]
        readable = [photo.row for photo in answer.photos if not photo.problem]
        self.plants[rows] = (readable or rows)[0]
        if verdict := answer.verdict:
            self.labels[readable] = self._classes[verdict.candidates[0]]
            self.statuses[readable] = verdict.status
            self.strangeness[readable] = verdict.strangeness or 0
            if self.must_find:
                self.flagged[readable] = self.must_find.flags(answer)
        for row in rows:
            self._add_capture(row)

    @property
    def stands_for_plant(self) -> np.ndarray:
        """A mask of one row for each answer."""
        return self.plants == np.arange(len(self.plants))

    def _add_capture(self, row: int) -> None:
        """What the table says stands. The file was read a moment ago, so its header comes from the system's cache."""
        lacks_place = self.places and np.isnan(self.latitude[row])
        if self.table.reasons[row] or (self.taken_at[row] and not lacks_place):
            return
        capture = read_capture(self._photos[row])
        if capture.taken_at and not self.taken_at[row]:
            self.taken_at[row] = capture.taken_at.isoformat(timespec="seconds")
        if lacks_place and capture.latitude is not None:
            self.latitude[row], self.longitude[row] = capture.latitude, capture.longitude

"""The little that is kept of each answer, so that a pile of any size can be counted and sorted."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.label_lists import names_of
from longleaf.collection.photos.capture import Capture, local_day, local_time, read_capture
from longleaf.collection.photos.views import Photo
from longleaf.errors import counted
from longleaf.estimators.query_strategy import SKETCH
from longleaf.model.answers import Answer, MustFind
from longleaf.model.predictor import Predictor
from longleaf.survey.blurring import Blur

STATUSES = ("ok", "unsure", "unknown", "unreadable")
_KM_A_DEGREE = 111
_DEGREE_DECIMALS = 7  # a centimetre
_SKETCHED_AT_ONCE = 256


class PileRecord:
    """Each array has a row for each photo of the table. `held` are photos in memory, which stand for its files."""

    def __init__(
        self,
        table: Collection,
        held: Sequence[Photo] | None,
        predictor: Predictor,
        must_find: MustFind | None,
        *,
        places: bool,
        blur: Blur | None = None,
    ) -> None:
        self.table, self.held, self.predictor, self.must_find, self.places = table, held, predictor, must_find, places
        self._strategy, self._sketches = predictor.rule.query_strategy(), np.zeros(len(table), SKETCH)
        self._classes = set(predictor.classes)
        self._to_sketch: dict[int, np.ndarray] = {}
        self._answered: list[int] = []  # the readable rows, as they came
        self.labels = np.full(len(table), "", object)
        self.statuses = np.full(len(table), "unreadable", object)
        self.strangeness = np.zeros(len(table))
        self.cover: dict[str, float] = {}  # by class, summed over the photos that were measured
        self.plants = np.arange(len(table))  # the row that stands for the photo's answer: its first readable one
        self.flagged = np.ones(len(table), bool)  # an unreadable photo is never cleared
        self.taken_at = table.taken_at.copy()
        self.latitude, self.longitude = table.latitude.copy(), table.longitude.copy()
        self.days = np.full(len(table), "", object)
        self.in_utc = np.zeros(len(table), bool)  # where nothing tells the local day
        self.other_day = np.zeros(len(table), bool)  # where the table and the file disagree
        self.other_place = np.zeros(len(table), bool)
        self.has_frames = np.zeros(len(table), bool)
        self.blur, self.blurred = blur, np.zeros(len(table), bool)  # such a row has a grid's position, and only a day
        self.remarks: list[str] = []  # for the tally

    def noting(self, answers: Iterable[Answer]) -> Iterator[Answer]:
        """The same answers. The record is complete once they have all gone by."""
        width = self.predictor.members[0].encoder.width  # an ensemble's pile is ordered by its first model
        for answer in answers:
            self._add(answer)
            self._to_sketch |= {photo.row: photo.embedding[:width] for photo in answer.photos if not photo.problem}
            if len(self._to_sketch) >= _SKETCHED_AT_ONCE:
                self._sketch()
            if self.blur:
                self.blur.note(answer)
            yield answer
        self._sketch()
        if self.blur:
            self.blurred[:] = self.blur.apply(self.latitude, self.longitude)
            self.taken_at[self.blurred] = self.days[self.blurred]  # a time would place it between its neighbours
            self.remarks.append(f"Blurred {self.blurred.sum():,} of {counted(len(self.table), 'photo')}.")

    def review_order(self) -> Iterator[int]:
        """By row, from 1. The unreadable photos come last."""
        rows = np.array(self._answered, int)
        order = np.concatenate(
            [rows[self._strategy.order(self._sketches[rows])], np.flatnonzero(self.statuses == "unreadable")]
        )
        yield from (1 + np.argsort(order)).tolist()

    @property
    def stands_for_plant(self) -> np.ndarray:
        """A mask of one row for each answer."""
        return self.plants == np.arange(len(self.plants))

    @property
    def own_columns(self) -> Mapping[str, np.ndarray]:
        """The user's own, as far as they may be written. Positions in them cannot be blurred."""
        return self.table.columns(positions=self.places and not self.blur)

    def position(self, row: int) -> tuple[float | None, ...]:
        """The latitude and the longitude, as they are written."""
        degrees = (float(self.latitude[row]), float(self.longitude[row]))
        return tuple(None if math.isnan(value) else round(value, _DEGREE_DECIMALS) for value in degrees)

    def names_in(self, label: str) -> list[str]:
        """What a label counts as: each of its names, or else itself."""
        return [label] if label in self._classes else names_of(label) or [label]

    def _sketch(self) -> None:
        if rows := list(self._to_sketch):
            self._sketches[rows] = self._strategy.sketch(np.stack([self._to_sketch.pop(row) for row in rows]))
            self._answered += rows

    def _add(self, answer: Answer) -> None:
        rows = [photo.row for photo in answer.photos]
        readable = [photo.row for photo in answer.photos if not photo.problem]
        self.plants[rows] = (readable or rows)[0]
        if verdict := answer.verdict:
            self.labels[readable] = verdict.label
            self.statuses[readable] = verdict.status
            self.strangeness[readable] = verdict.strangeness or 0
            self.cover |= {name: self.cover.get(name, 0) + share for name, share in verdict.cover.items()}
            if self.must_find:
                self.flagged[readable] = self.must_find.flags(answer)
        for row in rows:
            self._add_capture(row)

    def _add_capture(self, row: int) -> None:
        """What the table says stands. The file was read a moment ago, so its header comes from the system's cache."""
        table, capture = self.table, Capture()
        if not table.reasons[row]:
            photo = self.held[row] if self.held else table.paths[row]
            capture = read_capture(photo, place=self.places and math.isnan(table.latitude[row]))
        if capture.latitude is not None and capture.longitude is not None:
            if math.isnan(table.latitude[row]):
                self.latitude[row], self.longitude[row] = capture.latitude, capture.longitude
            north, east = self.latitude[row] - capture.latitude, self.longitude[row] - capture.longitude
            east *= math.cos(math.radians(capture.latitude))
            self.other_place[row] = math.hypot(north, east) * _KM_A_DEGREE > 1
        self.taken_at[row] = time = local_time(table, row, capture)
        self.days[row] = day = sys.intern(local_day(time, self.longitude[row]))
        self.in_utc[row] = time.endswith("Z") and math.isnan(self.longitude[row])
        self.other_day[row] = capture.taken_at is not None and day != capture.taken_at.date().isoformat()
        self.has_frames[row] = capture.has_frames

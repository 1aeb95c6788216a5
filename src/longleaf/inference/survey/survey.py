"""The answers to a pile as one table: the model's columns, then those of the survey, then the user's own."""

import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from longleaf.inference.answers import Answer
from longleaf.inference.output.layout import Layout, Row
from longleaf.inference.survey.findings import Findings
from longleaf.inference.survey.own_columns import own_columns
from longleaf.inference.survey.sketches import Sketches
from longleaf.models import SavedModel

_MOST_BYTES_IN_MEMORY = 2**24
_DEGREE_DECIMALS = 7  # a centimetre


class Survey:
    """`answers` are worked through once, by `rows` or by `noted`. Only then are the `findings` complete.

    `model` is the first of an ensemble.
    """

    def __init__(self, layout: Layout, findings: Findings, answers: Iterable[Answer], model: SavedModel) -> None:
        self.layout, self.findings, self._answers, self.model = layout, findings, answers, model
        self._added = ["review_order"]
        if findings.must_find:
            self._added.append("flagged")
        self._added.append("taken_at")
        if findings.places:
            self._added += ["latitude", "longitude"]
        ours = [*layout.header(), *self._added]
        self._own = own_columns(layout.table, ours, places=findings.places)
        self.header = [*ours, *self._own]

    def noted(self, sketches: Sketches | None = None) -> Iterator[Answer]:
        for answer in self._answers:
            self.findings.add(answer)
            for photo in answer.photos:
                if sketches and not photo.problem:
                    sketches.add(photo)
            yield answer

    def rows(self) -> Iterator[Row]:
        """The first row's `review_order` depends on the last photo, so the rows wait on disk until all are answered."""
        count, sketches = len(self.layout.table), Sketches(self.model)
        with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as waiting:
            for row in self.layout.rows(self.noted(sketches)):
                pickle.dump(row, waiting)
            waiting.seek(0)
            for cells in zip(*self._added_columns(sketches.review_order(count)), *self._own.values(), strict=True):
                yield [*pickle.load(waiting), *cells]

    def _added_columns(self, review_order: np.ndarray) -> Sequence[Iterable[object]]:
        columns: dict[str, Iterable[object]] = {
            "review_order": map(int, review_order),
            "flagged": map(bool, self.findings.flagged),
            "taken_at": (moment or None for moment in self.findings.taken_at),
            "latitude": map(_degrees, self.findings.latitude),
            "longitude": map(_degrees, self.findings.longitude),
        }
        return [columns[name] for name in self._added]


def _degrees(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), _DEGREE_DECIMALS)

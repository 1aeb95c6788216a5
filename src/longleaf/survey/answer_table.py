"""The answers to a pile as one table: the model's columns, then those of the survey, then the user's own."""

import math
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.readers.cells import plain_key
from longleaf.collection.readers.columns import names_role
from longleaf.collection.readers.own_answers import speaks_for_an_answer
from longleaf.estimators.query_strategy import Asking
from longleaf.kinds.one_name.answer_columns import Layout, Row
from longleaf.model.answers import Answer, PhotoPrediction
from longleaf.model.model_file import SavedModel
from longleaf.survey.pile_record import Findings

_MOST_BYTES_IN_MEMORY = 2**24
_DEGREE_DECIMALS = 7  # a centimetre
_MOST_DIGITS = 15  # that a spreadsheet keeps
_SKETCHED_AT_ONCE = 256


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

    def noted(self, sketches: "Sketches | None" = None) -> Iterator[Answer]:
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


def own_columns(table: Collection, taken: list[str], *, places: bool) -> dict[str, np.ndarray]:
    """By the names that they get after the columns `taken`. One that could pass for a part of the answer is renamed."""
    keys, observed = set(map(plain_key, taken)), "observation" in taken
    given, columns = table.columns(positions=places), {}
    for name, cells in given.items():
        if plain_key(name) == "takenat" and (table.taken_at[cells != ""] != "").all():
            continue
        if plain_key(name) in keys or speaks_for_an_answer(name) or (observed and names_role(name, "observation")):
            name = f"given_{name}"
            while name in given or name in columns:
                name = f"given_{name}"
        columns[name] = _typed(cells)
    return columns


def _typed(cells: np.ndarray) -> np.ndarray:
    """Numbers, where every cell is written just as its number would be. So `007` and `1.10` keep a column text."""
    values: dict[str, object] = {}
    for cell in set(cells) - {""}:
        if (number := _number(cell)) is None:
            return np.fromiter((cell or None for cell in cells), object, len(cells))
        values[cell] = number
    return np.fromiter(map(values.get, cells), object, len(cells))


def _number(cell: str) -> float | None:
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", cell) or sum(map(str.isdigit, cell)) > _MOST_DIGITS:
        return None
    number = float(cell) if "." in cell else int(cell)
    return number if str(number) == cell else None


class Sketches:
    """An ensemble's photos are ordered by its first model."""

    def __init__(self, model: SavedModel) -> None:
        self._asking, self._width = Asking(model.head, model.novelty, model.calibration), model.encoder.width
        self._rows: list[int] = []
        self._waiting: list[np.ndarray] = []
        self._sketches: list[np.ndarray] = []

    def add(self, photo: PhotoPrediction) -> None:
        self._rows.append(photo.row)
        self._waiting.append(photo.embedding[: self._width])
        if len(self._waiting) == _SKETCHED_AT_ONCE:
            self._sketch_waiting()

    def review_order(self, photos: int) -> np.ndarray:
        """By row, from 1. The photos that were not added, which are the unreadable ones, come last."""
        self._sketch_waiting()
        rows = np.array(self._rows, int)
        if len(rows):
            self._sketches = [np.concatenate(self._sketches)]
            rows = rows[self._asking.order(self._sketches[0])]
        places = np.empty(photos, int)
        places[np.concatenate([rows, np.setdiff1d(np.arange(photos), rows)])] = np.arange(1, photos + 1)
        return places

    def _sketch_waiting(self) -> None:
        if self._waiting:
            self._sketches.append(self._asking.sketch(np.stack(self._waiting)))
            self._waiting = []

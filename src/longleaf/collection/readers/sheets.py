"""A table as a header and rows of text: finding it in a file as people save one, and writing it as CSV."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pandas as pd

from longleaf.collection.readers.cells import cell_text, escape, plain_key
from longleaf.collection.readers.sheet_formats import Rows, readings_of
from longleaf.collection.readers.walk import WORKBOOK_SUFFIXES, is_photo_name
from longleaf.collection.table import check_size
from longleaf.errors import InputError, listed
from longleaf.storage.files import spreadsheet_text

HEADER_WITHIN = 50  # filled rows from the top
_UNIT = re.compile(r"\D{0,3}|degrees|[(\[].*[)\]]")
_LAST_LINE = re.compile(r"(grand )?totals?:?|sum(me)?:?|```", re.IGNORECASE)
_FORM_ID = re.compile(r"_uuid|_submission_time|KEY|meta-instanceID|ec5_(branch_)?uuid|GlobalID|globalid")
_BEFORE_A_QUESTION = re.compile(r"^\d+_|^\w+(?:[/-]\w+)*?[/-](?=[^/-]+$)")


@dataclass(frozen=True)
class Sheet:
    """A table of text. Columns and rows go by their numbers, from 0."""

    header: list[str]
    rows: list[list[str]]  # each as long as the header
    lines: Sequence[int]  # where each row stands in the file
    source: str  # as messages name it
    separator: str = ""  # or the name of the worksheet

    @cached_property
    def keys(self) -> list[str]:
        """The `plain_key` of each header, without the number or group that a form puts before a question."""
        return [plain_key(_BEFORE_A_QUESTION.sub("", name) if self.is_form else name) for name in self.header]

    @cached_property
    def is_form(self) -> bool:
        """Whether it comes from KoboToolbox, ODK, Epicollect5 or Survey123."""
        return any(map(_FORM_ID.fullmatch, self.header))

    def column(self, key: str) -> int | None:
        """The first column with this key, if there is one."""
        return self.keys.index(key) if key in self.keys else None

    def cells(self, column: int | str | None) -> list[str]:
        """The cells of a column, given by its number or its key. They are empty if the table lacks it."""
        place = self.column(column) if isinstance(column, str) else column
        return [""] * len(self.rows) if place is None else [row[place] for row in self.rows]

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, line {self.lines[row]}: {problem}")


def read_sheet(path: Path, rate_header: Callable[[list[str]], int]) -> Sheet:
    """Read the table under the best-rated header, whatever its separator or worksheet and whatever stands above it."""
    readings = readings_of(path)
    top = [
        _TopRow(rate_header(cells), name, line, cells)
        for name, reading in readings.items()
        for line, cells in _top_rows(reading())
    ]
    header = _header(top, path)
    width, rows, lines = len(header.cells), [], []
    for line, cells in readings[header.reading]():
        if line <= header.line or not any(cells) or cells == header.cells:
            continue
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under a header of {width}. "
                f"Put quotes around a value that holds {header.reading!r}."
            )
        rows.append((cells + [""] * width)[:width])
        lines.append(line)
    body = _between_units_and_total(rows)
    return Sheet(header.cells, rows[body], lines[body], str(path), header.reading)


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    check_size(len(frame))
    values = frame.to_numpy(object, copy=True)
    values[pd.isna(values)] = None
    rows = [[cell_text(value) for value in row] for row in values]
    return Sheet([str(name) for name in frame.columns], rows, range(1, len(rows) + 1), "the data frame")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with spreadsheet_text(path) as stream:
        write_rows(stream, itertools.chain([header], rows))


def write_rows(stream: TextIO, rows: Iterable[Iterable[Any]], *, separator: str = ",") -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets an apostrophe, which `read_sheet` takes off."""
    plain = csv.writer(stream, delimiter=separator, lineterminator="\n")
    quoted = csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        cells = [escape(value) for value in row]
        # `csv` may leave a carriage return unquoted, and a new row would start at it.
        (quoted if any(isinstance(cell, str) and "\r" in cell for cell in cells) else plain).writerow(cells)


class _TopRow(NamedTuple):
    """A row that may be the header."""

    rating: int
    reading: str
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def names_a_photo(self) -> bool:
        return any(map(is_photo_name, self.cells))


def _top_rows(rows: Rows) -> Rows:
    with suppress(InputError):  # the wrong separator breaks the quoting; with the right one the full read reports it
        yield from itertools.islice(((line, cells) for line, cells in rows if any(cells)), HEADER_WITHIN)


def _header(top: list[_TopRow], path: Path) -> _TopRow:
    if not top:
        raise InputError(f"{path} is empty.")
    header = _made_up_header(top) or max(top, key=lambda row: (row.rating, row.filled > 1, -row.line, row.filled))
    rivals = dict.fromkeys(row.reading for row in top if row.rating == header.rating > 0)
    if path.suffix.lower() in WORKBOOK_SUFFIXES and len(rivals) > 1:
        raise InputError(
            f"{path} has a table on several sheets: {listed(rivals)}. Save the one to use as its own file."
        )
    return header


def _made_up_header(top: list[_TopRow]) -> _TopRow | None:
    """A header for a list of photos that has none. If the list has just one other column, that is the label."""
    photos = [row for row in top if row.names_a_photo]
    if not photos or any(row.rating for row in top if not row.names_a_photo):
        return None
    widest = max(photos, key=lambda row: row.filled)
    first = next(row for row in photos if row.reading == widest.reading)
    if any(row.filled > 1 for row in top if row.reading == first.reading and row.line < first.line):
        return None
    cells = widest.cells
    names = ["label" if cell and widest.filled == 2 else f"column {place}" for place, cell in enumerate(cells, 1)]
    names[next(place for place, cell in enumerate(cells) if is_photo_name(cell))] = "path"
    return _TopRow(0, first.reading, first.line - 1, names)


def _between_units_and_total(rows: list[list[str]]) -> slice:
    """The rows without a first one of units and a last one of sums, which would be counted as missing photos."""
    if not any(is_photo_name(cell) for row in rows[:HEADER_WITHIN] for cell in row):
        return slice(None)
    has_units = all(map(_UNIT.fullmatch, rows[0]))
    has_total = _LAST_LINE.fullmatch(next(filter(None, rows[-1]))) and not any(map(is_photo_name, rows[-1]))
    return slice(1 if has_units else 0, -1 if has_total else None)

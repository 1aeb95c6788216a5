"""Spreadsheet files: reading them as people save them, and writing CSV in which text stays text."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from longleaf.collection.readers.cells import cell_text, escape, plain_key
from longleaf.collection.readers.text_tables import (
    JSON_SUFFIXES,
    Readings,
    Rows,
    check_workbook,
    record_rows,
    separations,
)
from longleaf.collection.readers.walk import is_photo_name
from longleaf.collection.table import check_size
from longleaf.errors import InputError, listed
from longleaf.storage.files import read_bytes, spreadsheet_text

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
SHEET_SUFFIXES = WORKBOOK_SUFFIXES | JSON_SUFFIXES | {".csv", ".tsv", ".tab", ".txt"}
HEADER_WITHIN = 50
_MOST_WORKBOOK_MB = 200
_UNIT = re.compile(r"\D{0,3}|degrees|[(\[].*[)\]]")
_LAST_LINE = re.compile(r"(grand )?totals?:?|sum(me)?:?|```", re.IGNORECASE)
_FORM_IDS = {
    "_uuid",
    "_submission_time",
    "KEY",
    "meta-instanceID",
    "ec5_uuid",
    "ec5_branch_uuid",
    "GlobalID",
    "globalid",
}
_BEFORE_A_QUESTION = re.compile(r"^\d+_|^\w+(?:[/-]\w+)*?[/-](?=[^/-]+$)")


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[list[str]]  # as long as the header
    lines: Sequence[int]
    source: str  # as messages name it
    separator: str = ""  # or the name of the worksheet

    @cached_property
    def keys(self) -> list[str]:
        """The headers without their spelling, and without the number or group that a form puts before a question."""
        return [plain_key(_BEFORE_A_QUESTION.sub("", name) if self.is_form else name) for name in self.header]

    @cached_property
    def is_form(self) -> bool:
        """Whether it comes from KoboToolbox, ODK, Epicollect5 or Survey123."""
        return bool(_FORM_IDS.intersection(self.header))

    def cells(self, column: int | None) -> list[str]:
        """A column. One that the table lacks is empty."""
        return [""] * len(self.rows) if column is None else [row[column] for row in self.rows]

    def where(self, row: int) -> str:
        return f"{self.source}, line {self.lines[row]}"


class _TopRow(NamedTuple):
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


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    check_size(len(frame))
    values = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    rows = [[cell_text(value) for value in row] for row in values]
    return Sheet([str(name) for name in frame.columns], rows, range(1, len(rows) + 1), "the data frame")


def read_sheet(path: Path, rate_header: Callable[[list[str]], int]) -> Sheet:
    """Read the table under the likeliest header, whatever its separator or worksheet and whatever stands above it."""
    readings = _readings(path)
    top = [
        _TopRow(rate_header(cells), name, line, cells)
        for name, reading in readings.items()
        for line, cells in _top_rows(reading())
    ]
    if not top:
        raise InputError(f"{path} is empty.")
    rating, name, header_line, header = _supplied_header(top) or max(
        top, key=lambda row: (row.rating, row.filled > 1, -row.line, row.filled)
    )
    rivals = dict.fromkeys(row.reading for row in top if row.rating == rating > 0)
    if path.suffix.lower() in WORKBOOK_SUFFIXES and len(rivals) > 1:
        raise InputError(
            f"{path} has a table on several sheets: {listed(rivals)}. Save the one to use as its own file."
        )

    rows, lines = [], []
    for line, cells in readings[name]():
        if line <= header_line or not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under a header of {len(header)}. "
                f"Put quotes around a value that holds {name!r}."
            )
        rows.append((cells + [""] * len(header))[: len(header)])
        lines.append(line)
    first, end = _between_units_and_total(rows)
    return Sheet(header, rows[first:end], lines[first:end], str(path), name)


def _between_units_and_total(rows: list[list[str]]) -> tuple[int, int]:
    """Where the photos of a table start and end. A row of units or of sums would be counted as a missing one."""
    if not any(is_photo_name(cell) for row in rows[:HEADER_WITHIN] for cell in row):
        return 0, len(rows)
    has_units = all(map(_UNIT.fullmatch, rows[0]))
    has_total = _LAST_LINE.fullmatch(next(filter(None, rows[-1]))) and not any(map(is_photo_name, rows[-1]))
    return int(has_units), len(rows) - bool(has_total)


def _supplied_header(top: list[_TopRow]) -> _TopRow | None:
    """For a list of photos that has none. Of two columns, the other is the label."""
    photos = [row for row in top if row.names_a_photo]
    if not photos or any(row.rating for row in top if not row.names_a_photo):
        return None
    widest = max(photos, key=lambda row: row.filled)
    first = next(row for row in photos if row.reading == widest.reading)
    if any(row.filled > 1 for row in top if row.reading == first.reading and row.line < first.line):
        return None
    photo = next(place for place, cell in enumerate(widest.cells) if is_photo_name(cell))
    names = [
        "path" if place == photo else "label" if cell and widest.filled == 2 else f"column {place + 1}"
        for place, cell in enumerate(widest.cells)
    ]
    return _TopRow(0, first.reading, first.line - 1, names)


def read_rows(path: Path) -> list[list[list[str]]]:
    """The filled rows of a file that need have no header, under each separator or on each worksheet."""
    found, problem = [], InputError(f"{path} is empty.")
    for reading in _readings(path).values():
        try:
            found.append([cells for _, cells in reading() if any(cells)])
        except InputError as error:  # the wrong separator breaks the quoting
            problem = error
    if not any(found):
        raise problem
    return found


def _readings(path: Path) -> Readings:
    if path.suffix.lower() in JSON_SUFFIXES:
        rows = record_rows(path)
        return {"": lambda: enumerate(rows)}
    return _worksheets(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else separations(path)


def _top_rows(rows: Rows) -> Rows:
    try:
        yield from itertools.islice((row for row in rows if any(row[1])), HEADER_WITHIN)
    except InputError:  # the wrong separator breaks the quoting; with the right one the full read reports it
        return


def _worksheets(path: Path) -> Readings:
    check_workbook(path, most_mb=_MOST_WORKBOOK_MB)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path, most_mb=_MOST_WORKBOOK_MB)))
        grids = {name: _grid(book, name, merges=path.suffix.lower() != ".ods") for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{path} cannot be opened as a workbook: {error}.") from error

    def rows(name: str) -> Rows:
        for line, cells in enumerate(grids[name], 1):
            yield line, [cell_text(cell) for cell in cells]

    return {name: partial(rows, name) for name in grids}


def _grid(book: CalamineWorkbook, name: str, *, merges: bool) -> list[list[Any]]:
    """A label in a cell that is merged over several rows holds for them all."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def write_rows(stream: TextIO, rows: Iterable[Iterable[Any]], *, separator: str = ",") -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets an apostrophe, which `read_sheet` takes off."""
    plain = csv.writer(stream, delimiter=separator, lineterminator="\n")
    quoted = csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        cells = [escape(value) for value in row]
        # `csv` may leave a carriage return unquoted, and a new row would start at it.
        (quoted if any(isinstance(cell, str) and "\r" in cell for cell in cells) else plain).writerow(cells)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with spreadsheet_text(path) as stream:
        write_rows(stream, itertools.chain([header], rows))

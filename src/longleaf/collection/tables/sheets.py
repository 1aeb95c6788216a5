"""Spreadsheet files: reading them as people save them, and writing CSV in which text stays text."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from python_calamine import CalamineError, CalamineWorkbook

from longleaf.errors import InputError, listed
from longleaf.files import atomic_text, read_bytes, read_text

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
SHEET_SUFFIXES = WORKBOOK_SUFFIXES | {".csv", ".tsv", ".tab", ".txt"}
HEADER_WITHIN = 50
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")

Rows = Iterator[tuple[int, list[str]]]  # each with its line number


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[list[str]]  # as long as the header
    lines: Sequence[int]


def read_sheet(path: Path, rate_header: Callable[[list[str]], int]) -> Sheet:
    """Read the table under the likeliest header, whatever its separator or worksheet and whatever stands above it."""
    readings = _readings(path)
    candidates = [
        ((rate_header(cells), sum(map(bool, cells)) > 1, -line), name, line, cells)
        for name, reading in readings.items()
        for line, cells in _top_rows(reading())
    ]
    if not candidates:
        raise InputError(f"{path} is empty.")
    best, name, header_line, header = max(candidates, key=lambda candidate: candidate[0])
    rivals = dict.fromkeys(other for rank, other, _, _ in candidates if rank[0] == best[0] > 0)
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
    return Sheet(header, rows, lines)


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


def _readings(path: Path) -> dict[str, Callable[[], Rows]]:
    return _worksheets(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _separations(path)


def _top_rows(rows: Rows) -> Rows:
    try:
        yield from itertools.islice((row for row in rows if any(row[1])), HEADER_WITHIN)
    except InputError:  # the wrong separator breaks the quoting; with the right one the full read reports it
        return


def _separations(path: Path) -> dict[str, Callable[[], Rows]]:
    text = read_text(path, most_mb=2048)
    if "\0" in text:
        raise InputError(f"{path} is not a table. Give a folder of photos, or a CSV, TSV or Excel file.")
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)

    def rows(separator: str) -> Rows:
        reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
        try:
            for cells in reader:
                # A cell may run over lines, but a quotation mark left open would swallow the rows below in silence.
                if reader.line_num > start:
                    spanned = (line.rstrip(" \r\n") + "\n" for line in lines[start - 1 : reader.line_num])
                    next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
                yield start, [_unescape(cell) for cell in cells]
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{path}, line {start}: a quotation mark is left open ({error}).") from error

    return {separator: partial(rows, separator) for separator in ",;\t|"}


def _worksheets(path: Path) -> dict[str, Callable[[], Rows]]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path, most_mb=200)))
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


def cell_text(value: Any) -> str:
    """Workbooks and data frames hold the class or id 7 as 7.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else _unescape(str(value))


def _unescape(cell: str) -> str:
    return (cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell).strip()


def _escape(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_rows(stream: TextIO, rows: Iterable[Iterable[Any]], *, separator: str = ",") -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets an apostrophe, which `read_sheet` takes off."""
    plain = csv.writer(stream, delimiter=separator, lineterminator="\n")
    quoted = csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        cells = [_escape(value) for value in row]
        # `csv` may leave a carriage return unquoted, and a new row would start at it.
        (quoted if any(isinstance(cell, str) and "\r" in cell for cell in cells) else plain).writerow(cells)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with atomic_text(path) as stream:
        write_rows(stream, itertools.chain([header], rows))

"""The raw rows of a text file, a JSON file or a workbook.

Which separator or worksheet holds the table is not known yet, so a file has one *reading* for each. Files with too
many rows are refused before they are loaded. `csv.Sniffer` missed the separator of 4 in 69 ways to save one table.
"""

import csv
import io
import itertools
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from longleaf.collection.photos.formats import PHOTO_SUFFIXES
from longleaf.collection.readers.cells import cell_text, unescape
from longleaf.collection.readers.walk import JSON_SUFFIXES, WORKBOOK_SUFFIXES, is_photo_name
from longleaf.collection.table import check_size
from longleaf.errors import InputError
from longleaf.storage.files import opened, read_bytes, read_text

Rows = Iterator[tuple[int, list[str]]]  # the line number and the cells of each
Readings = dict[str, Callable[[], Rows]]  # by separator or worksheet

_MOST_TEXT_MB = 2048
_MOST_JSON_MB = 500
_MOST_WORKBOOK_MB = 200
_CHUNK = 2**22
_SUFFIX = "|".join(map(re.escape, PHOTO_SUFFIXES))
_PHOTO_THEN_LABEL = re.compile(rf'"?([^,;\t|"]+?(?:{_SUFFIX}))"? +([^\s,;|].*)', re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_WORKSHEET_XML = re.compile(r"xl/worksheets/[^/]*\.xml|content\.xml")
_REPEATED_ROW = re.compile(rb'number-rows-repeated="(\d{1,12})"[^>]*><table:table-cell[^>]*office:value-type')


def readings_of(path: Path) -> Readings:
    """Each way to read the file, as a function that goes through its rows from the top."""
    if path.suffix.lower() in JSON_SUFFIXES:
        return {"": partial(enumerate, _json_rows(path))}
    return _workbook_readings(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _text_readings(path)


def _text_readings(path: Path) -> Readings:
    check_size(_count_lines(path) - 1, path)  # one line is the header
    text = read_text(path, most_mb=_MOST_TEXT_MB)
    if "\0" in text:
        raise InputError(f"{path} is not a table. Give a folder of photos, or a CSV, TSV or Excel file.")
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)
    if _is_spaced_list(lines):
        return {" ": partial(_spaced_rows, lines)}
    readings: Readings = {separator: partial(_quoted_rows, lines, separator, path) for separator in ",;\t|"}
    if _has_even_tabs(lines):
        readings["\t"] = partial(_tabbed_rows, lines)
    return readings


def _count_lines(path: Path) -> int:
    feeds, returns, chunk = 0, 0, b""
    with opened(path, most_mb=_MOST_TEXT_MB) as file:
        for chunk in _chunks(file):
            feeds += chunk.count(b"\n")
            returns += chunk.count(b"\r")
    unended = not chunk.rstrip(b"\0").endswith((b"\n", b"\r"))
    return (feeds or returns) + unended


def _quoted_rows(lines: list[str], separator: str, path: Path) -> Rows:
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > start:
                _check_long_row(lines[start - 1 : reader.line_num], separator)
            yield start, [unescape(cell) for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: a quotation mark is left open ({error}).") from error


def _check_long_row(lines: list[str], separator: str) -> None:
    """A cell may run over several lines, but a quotation mark left open would silently swallow the rows below."""
    trimmed = (line.rstrip(" \r\n") + "\n" for line in lines)
    next(csv.reader(trimmed, delimiter=separator, strict=True, skipinitialspace=True))
    rows = [line.split(separator) for line in lines if separator in line]
    photos = Counter(place for cells in rows for place, cell in enumerate(cells) if is_photo_name(cell.strip()))
    if max(photos.values(), default=0) > 1:
        raise csv.Error("it takes in the row of another photo")


def _has_even_tabs(lines: list[str]) -> bool:
    """Whether all lines have as many tabs. Then quotation marks are mere text, as in Darwin Core."""
    table = itertools.dropwhile(lambda line: "\t" not in line, lines)
    return len({line.count("\t") for line in table if line.strip()}) == 1


def _tabbed_rows(lines: list[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        yield number, [unescape(_unquoted(cell.strip())) for cell in line.split("\t")]


def _unquoted(cell: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell


def _is_spaced_list(lines: list[str]) -> bool:
    """Whether most of the first lines are a photo's name, a space and a label."""
    top = list(itertools.islice(filter(None, map(str.strip, lines)), 100))
    matches = (_PHOTO_THEN_LABEL.fullmatch(line) for line in top)
    return 2 * sum(not re.search(_SUFFIX, match[2].lower()) for match in matches if match) > len(top)


def _spaced_rows(lines: list[str]) -> Rows:
    """Both the file name and the label may hold spaces, so a line is cut where the file name ends."""
    for number, line in enumerate(map(str.strip, lines), 1):
        if match := _PHOTO_THEN_LABEL.fullmatch(line):
            yield number, [match[1], _unquoted(match[2])]
        else:
            may_be_header = len(line.split()) == 2 and not is_photo_name(line) and not line.startswith("#")
            yield number, list(map(_unquoted, line.split())) if may_be_header else [line]


def _json_rows(path: Path) -> list[list[str]]:
    """A header, and then a row for each object of a JSON list or of JSON Lines."""
    with opened(path, most_mb=_MOST_JSON_MB) as file:
        check_size(sum(chunk.count(b"{") for chunk in _chunks(file)), path)
    text = read_text(path, most_mb=_MOST_JSON_MB).strip()
    try:
        objects = json.loads(text) if text.startswith("[") else [json.loads(s) for s in text.split("\n") if s.strip()]
        records = [record for item in objects for record in _records(item)]
        header = list(dict.fromkeys(key for record in records for key in record))
        return [header, *([_json_cell(record.get(key)) for key in header] for record in records)]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a table: in JSON, that is a list with an object for each photo.") from error


def _records(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The object itself or, for a Label Studio task, a flat record for each annotation."""
    if not item.keys() >= {"data", "annotations"}:
        yield item
        return
    # A task's `predictions` are a model's, and a cancelled annotation is a skip.
    annotations = [annotation for annotation in item["annotations"] if not annotation.get("was_cancelled")]
    for annotation in annotations or [{}]:
        results = [result for result in annotation.get("result", ()) if result.get("type") == "choices"]
        chosen = {result.get("from_name", "choice"): result.get("value") for result in results}
        yield {**item["data"], "annotation_id": annotation.get("id"), **chosen}


def _json_cell(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else cell_text(value)


def _workbook_readings(path: Path) -> Readings:
    # Excel itself saves far fewer rows than the limit, but other programs need not. An `.xls` file is no ZIP file.
    with opened(path, most_mb=_MOST_WORKBOOK_MB) as file, suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as zipped:
        for name in filter(_WORKSHEET_XML.fullmatch, zipped.namelist()):
            with zipped.open(name) as xml:
                _check_worksheet_size(xml, path)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path, most_mb=_MOST_WORKBOOK_MB)))
        merges = path.suffix.lower() != ".ods"
        return {name: partial(_grid_rows, _grid(book, name, merges=merges)) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{path} cannot be opened as a workbook: {error}.") from error


def _check_worksheet_size(xml: IO[bytes], path: Path) -> None:
    rows, rest = 0, b""
    for chunk in _chunks(xml):
        whole, end, rest = (rest[-_CHUNK:] + chunk).rpartition(b"row>")
        rows += (whole + end).count(b"</row>") + (whole + end).count(b"</table:table-row>")
        rows += sum(int(times) - 1 for times in _REPEATED_ROW.findall(whole))
        check_size(rows - 1, path)


def _grid(book: CalamineWorkbook, name: str, *, merges: bool) -> list[list[Any]]:
    """The values of a worksheet. A cell that is merged over several rows holds for them all."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _grid_rows(grid: list[list[Any]]) -> Rows:
    return enumerate((list(map(cell_text, row)) for row in grid), 1)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK), b"")

"""The rows of a text file, under each separator that it may have."""

import csv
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

from longleaf.collection.photos.formats import PHOTO_SUFFIXES
from longleaf.collection.readers.cells import cell_text, unescape
from longleaf.collection.readers.walk import is_photo_name
from longleaf.collection.table import check_size
from longleaf.errors import InputError
from longleaf.storage.files import opened, read_text

_CHUNK = 2**22
_REPEATED_ROW = re.compile(rb'number-rows-repeated="(\d{1,12})"[^>]*><table:table-cell[^>]*office:value-type')
Rows = Iterator[tuple[int, list[str]]]  # each with its line number
Readings = dict[str, Callable[[], Rows]]

_MOST_MB = 2048
_SUFFIX = "|".join(map(re.escape, PHOTO_SUFFIXES))
_PHOTO_THEN_LABEL = re.compile(rf'"?([^,;\t|"]+?(?:{_SUFFIX}))"? +([^\s,;|].*)', re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
_MOST_JSON_MB = 500


def check_lines(path: Path, *, most_mb: int) -> None:
    feeds, returns, last = 0, 0, b""
    with opened(path, most_mb=most_mb) as file:
        for last in iter(partial(file.read, _CHUNK), b""):
            feeds += last.count(b"\n")
            returns += last.count(b"\r")
    unended = not last.rstrip(b"\0").endswith((b"\n", b"\r"))
    check_size((feeds or returns) + unended - 1, path)  # one line is the header


def check_objects(path: Path, *, most_mb: int) -> None:
    with opened(path, most_mb=most_mb) as file:
        check_size(sum(chunk.count(b"{") for chunk in iter(partial(file.read, _CHUNK), b"")), path)


def check_workbook(path: Path, *, most_mb: int) -> None:
    """Excel itself saves far fewer rows, but other programs need not. An `.xls` file cannot hold so many."""
    with opened(path, most_mb=most_mb) as file, suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as book:
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml|content\.xml").fullmatch, book.namelist()):
            with book.open(name) as sheet:
                _check_rows(sheet, path)


def _check_rows(sheet: IO[bytes], path: Path) -> None:
    rows, rest = 0, b""
    for chunk in iter(partial(sheet.read, _CHUNK), b""):
        whole, end, rest = (rest[-_CHUNK:] + chunk).rpartition(b"row>")
        rows += (whole + end).count(b"</row>") + (whole + end).count(b"</table:table-row>")
        rows += sum(int(times) - 1 for times in _REPEATED_ROW.findall(whole))
        check_size(rows - 1, path)


def separations(path: Path) -> Readings:
    check_lines(path, most_mb=_MOST_MB)
    text = read_text(path, most_mb=_MOST_MB)
    if "\0" in text:
        raise InputError(f"{path} is not a table. Give a folder of photos, or a CSV, TSV or Excel file.")
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)
    if _is_spaced_list(lines):
        return {" ": partial(_spaced_rows, lines)}
    readings: Readings = {separator: partial(_quoted_rows, lines, separator, path) for separator in ",;\t|"}
    if _has_even_tabs(lines):
        readings["\t"] = partial(_tabbed_rows, lines)
    return readings


def _quoted_rows(lines: list[str], separator: str, path: Path) -> Rows:
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > start:
                _check_long_cell(lines[start - 1 : reader.line_num], separator)
            yield start, [unescape(cell) for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: a quotation mark is left open ({error}).") from error


def _check_long_cell(lines: list[str], separator: str) -> None:
    """A cell may run over lines, but a quotation mark left open would swallow the rows below in silence."""
    next(
        csv.reader(
            (line.rstrip(" \r\n") + "\n" for line in lines), delimiter=separator, strict=True, skipinitialspace=True
        )
    )
    rows = [line.split(separator) for line in lines if separator in line]
    photos = Counter(place for cells in rows for place, cell in enumerate(cells) if is_photo_name(cell.strip()))
    if max(photos.values(), default=0) > 1:
        raise csv.Error("it takes in the row of another photo")


def _has_even_tabs(lines: list[str]) -> bool:
    """If so, no cell holds a tab or a line break, and quotation marks may stand anywhere, as in Darwin Core."""
    table = itertools.dropwhile(lambda line: "\t" not in line, lines)
    return len({line.count("\t") for line in table if line.strip()}) == 1


def _tabbed_rows(lines: list[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        yield number, [unescape(_unquoted(cell.strip())) for cell in line.split("\t")]


def _unquoted(cell: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell


def _is_spaced_list(lines: list[str]) -> bool:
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


def record_rows(path: Path) -> list[list[str]]:
    """The header, and then a row for each object."""
    check_objects(path, most_mb=_MOST_JSON_MB)
    text = read_text(path, most_mb=_MOST_JSON_MB).strip()
    try:
        objects = json.loads(text) if text.startswith("[") else [json.loads(s) for s in text.split("\n") if s.strip()]
        records = [record for item in objects for record in _records(item)]
        header = list(dict.fromkeys(key for record in records for key in record))
        return [header, *([_text(record.get(key)) for key in header] for record in records)]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a table: in JSON, that is a list with an object for each photo.") from error


def _records(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not item.keys() >= {"data", "annotations"}:
        yield item
        return
    # A task's `predictions` are a model's, and a cancelled annotation is a skip.
    annotations = [annotation for annotation in item["annotations"] if not annotation.get("was_cancelled")]
    for annotation in annotations or [{}]:
        results = [result for result in annotation.get("result", ()) if result.get("type") == "choices"]
        chosen = {result.get("from_name", "choice"): result.get("value") for result in results}
        yield {**item["data"], "annotation_id": annotation.get("id"), **chosen}


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else cell_text(value)

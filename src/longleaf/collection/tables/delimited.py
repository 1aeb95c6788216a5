"""The rows of a text file, under each separator that it may have."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from longleaf.collection.photos.formats import PHOTO_SUFFIXES
from longleaf.collection.tables.cells import unescape
from longleaf.collection.tables.size import check_lines
from longleaf.collection.tables.walk import is_photo_name
from longleaf.errors import InputError
from longleaf.files import read_text

Rows = Iterator[tuple[int, list[str]]]  # each with its line number
Readings = dict[str, Callable[[], Rows]]

_MOST_MB = 2048
_SUFFIX = "|".join(map(re.escape, PHOTO_SUFFIXES))
_PHOTO_THEN_LABEL = re.compile(rf'"?([^,;\t|"]+?(?:{_SUFFIX}))"? +([^\s,;|].*)', re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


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

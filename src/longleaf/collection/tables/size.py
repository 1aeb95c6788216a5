"""Refusing a table that is past the limit of rows, before it is read into memory."""

import re
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from longleaf.collection.table import check_size
from longleaf.files import opened

_CHUNK = 2**22
_REPEATED_ROW = re.compile(rb'number-rows-repeated="(\d{1,12})"[^>]*><table:table-cell[^>]*office:value-type')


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

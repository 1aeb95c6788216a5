"""Choosing the format of a table of results, and writing it."""

import itertools
import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TextIO

from longleaf.collection.tables.cells import joined_names
from longleaf.collection.tables.sheets import write_rows
from longleaf.errors import InputError, listed, unknown_name
from longleaf.files import atomic_text, spreadsheet_text
from longleaf.inference.output.geojson import write_geojson
from longleaf.inference.output.layout import Row

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".geojson": "geojson",
    ".txt": "plantclef",
    ".run": "plantclef",
}
PLAIN_TABLES = ("csv", "tsv", "xlsx", "jsonl")


def output_format(out: Path | None, chosen: str | None) -> str:
    """Of the answers, which go to standard output if `out` is None."""
    if chosen is None:
        return format_of(out, set(_FORMATS.values()), ", or give --format") if out else "csv"
    if chosen.lower() not in _FORMATS.values():
        raise unknown_name("format", chosen, dict.fromkeys(_FORMATS.values()))
    if chosen.lower() == "xlsx" and out is None:
        raise InputError("A workbook cannot be printed. Give it a name, as in --out answers.xlsx.")
    return chosen.lower()


def format_of(path: Path, kinds: Collection[str] = PLAIN_TABLES, remedy: str = "") -> str:
    endings = {ending: kind for ending, kind in _FORMATS.items() if kind in kinds}
    if path.suffix.lower() not in endings:
        raise InputError(f"Cannot tell the format from the name {path}. End it in one of {listed(endings)}{remedy}.")
    return endings[path.suffix.lower()]


def write_file(
    path: Path, kind: str, header: list[str], rows: Iterable[Row], *, title: str, date_column: str = ""
) -> None:
    """In a workbook, `title` names the sheet, and the ISO texts of `date_column` become dates."""
    if kind == "xlsx":
        from longleaf.inference.output.workbook import write_workbook  # slow to import

        return write_workbook(path, header, rows, title=title, date_column=date_column)
    with (spreadsheet_text if kind in ("csv", "tsv") else atomic_text)(path) as stream:
        write_stream(stream, kind, header, rows)


def write_stream(stream: TextIO, kind: str, header: list[str], rows: Iterable[Row]) -> None:
    if kind == "plantclef":
        write_rows(stream, rows, separator=";")
    elif kind == "geojson":
        write_geojson(stream, header, rows)
    elif kind == "jsonl":
        stream.writelines(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)
    else:
        lines = itertools.chain([header], (list(map(_csv_cell, row)) for row in rows))
        write_rows(stream, lines, separator="," if kind == "csv" else "\t")


def _csv_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return joined_names(value) if isinstance(value, list) else value

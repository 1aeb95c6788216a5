"""Editing some cells of a person's CSV file, while all else stays as they saved it."""

import csv
import io
from dataclasses import dataclass, replace
from pathlib import Path

from longleaf.collection.readers.cells import escape, unescape
from longleaf.collection.readers.columns import Columns
from longleaf.collection.readers.sheets import Sheet, read_sheet
from longleaf.errors import InputError
from longleaf.storage.files import read_text

SEPARATORS = {".csv": ",", ".tsv": "\t"}


@dataclass
class EditableTable:
    """`header` and `rows` are among the `records`, which also hold any title and empty lines. All are as written."""

    source: str
    records: list[list[str]]
    header: list[str]
    rows: list[list[str]]
    separator: str
    line_end: str = "\n"

    @classmethod
    def new(cls, path: Path, header: list[str]) -> "EditableTable":
        return cls(str(path), [header], header, [], SEPARATORS[path.suffix.lower()])

    @classmethod
    def read(cls, path: Path, columns: Columns) -> "EditableTable":
        sheet, text = read_sheet(path, columns.rate_header), read_text(path, most_mb=200)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=sheet.separator, skipinitialspace=True)
        at_line, line = {}, 1
        for record in reader:
            at_line[line], line = record, reader.line_num + 1
        header = next((record for record in at_line.values() if list(map(unescape, record)) == sheet.header), [])
        rows = [at_line.get(line, []) for line in sheet.lines]
        line_end = "\r\n" if "\r" in text else "\n"
        table = cls(str(path), list(at_line.values()), header, rows, sheet.separator, line_end)
        if not header or sheet.separator == " " or table.sheet().rows != sheet.rows:
            raise InputError(
                f"{path} could not be added to without harm. Give it a header, such as path,label, and save it as "
                "CSV. Or choose a new file for --labels."
            )
        return table

    def sheet(self) -> Sheet:
        """The table as `read_sheet` would give it."""
        width = len(self.header)
        rows = [[*map(unescape, row[:width]), *[""] * (width - len(row))] for row in self.rows]
        line_of = {id(record): line for line, record in enumerate(self.records, 1)}
        lines = [line_of.get(id(row), 0) for row in self.rows]
        return Sheet(list(map(unescape, self.header)), rows, lines, self.source, self.separator)

    def copy(self) -> "EditableTable":
        twins = {id(record): record.copy() for record in self.records}
        rows = [twins[id(row)] for row in self.rows]
        return replace(self, records=list(twins.values()), header=twins[id(self.header)], rows=rows)

    def add_column(self, name: str) -> int:
        self.header.append(escape(name))
        for row in self.rows:
            row += [""] * (len(self.header) - len(row))
        return len(self.header) - 1

    def add_row(self) -> int:
        self.rows.append(row := [""] * len(self.header))
        self.records.append(row)
        return len(self.rows) - 1

    def remove_rows(self, rows: list[int]) -> None:
        gone = {id(self.rows[row]) for row in rows}
        self.rows = [row for row in self.rows if id(row) not in gone]
        self.records = [record for record in self.records if id(record) not in gone]

    def put(self, row: int, column: int, text: str) -> None:
        self.rows[row] += [""] * (column + 1 - len(self.rows[row]))
        self.rows[row][column] = escape(text)

    def text(self) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator=self.line_end).writerows(self.records)
        return text.getvalue()

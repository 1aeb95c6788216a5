"""A table as an Excel workbook of one sheet, in which text stays text."""

import itertools
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from longleaf.collection.readers.cells import joined_names
from longleaf.errors import counted
from longleaf.progress import remark

_MOST_CHARACTERS = 32_767
_FIRST_DATE = datetime(1900, 3, 1)  # Excel has no earlier one that is right
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")  # and what looks like its escape
_ROWS_MEASURED, _WIDEST = 200, 45


def write_workbook(path: Path, header: list[str], rows: Iterable[list[Any]], *, title: str, date_column: str) -> None:
    rows = iter(rows)
    top = list(itertools.islice(rows, _ROWS_MEASURED))
    book, last_row = Workbook(write_only=True), 1
    sheet = _Sheet(book.create_sheet(title), header, top, date_column)
    for row in itertools.chain(top, rows):
        sheet.append(row)
        last_row += 1
    book[title].auto_filter.ref = f"A1:{get_column_letter(len(header))}{last_row}"
    book.save(path)
    if sheet.cut:
        remark(f"A cell of Excel holds {_MOST_CHARACTERS:,} characters, so {counted(sheet.cut, 'text')} had to be cut.")


class _Sheet:
    """Writes each row as it comes, under a header that stays in view."""

    def __init__(self, sheet: Any, header: list[str], top: list[list[Any]], date_column: str) -> None:
        self._sheet, self.cut = sheet, 0
        self._dates = [name == date_column for name in header]
        for number, (name, *cells) in enumerate(zip(header, *top, strict=True), 1):
            longest = max(len(name) + 2, *(len(str(cell)) for cell in (*cells, "")))  # the filter's button takes two
            sheet.column_dimensions[get_column_letter(number)].width = min(_WIDEST, longest) + 2
        sheet.freeze_panes = "A2"
        titles = [self._as_text(self._storable(name)) for name in header]
        for cell in titles:
            cell.font = Font(bold=True)
        sheet.append(titles)

    def append(self, row: list[Any]) -> None:
        self._sheet.append([self._cell(value, is_date) for value, is_date in zip(row, self._dates, strict=True)])

    def _cell(self, value: Any, is_date: bool) -> Any:
        if isinstance(value, list):
            value = joined_names(value)
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        if is_date and not value.endswith("Z") and (moment := datetime.fromisoformat(value)) >= _FIRST_DATE:
            return moment if "T" in value else moment.date()
        text = self._storable(value)
        return text if text[0].isalpha() or text[0] == "/" else self._as_text(text)

    def _storable(self, text: str) -> str:
        text = text.encode(errors="backslashreplace").decode()  # a file's name need not be Unicode
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        self.cut += len(text) > _MOST_CHARACTERS
        return text[:_MOST_CHARACTERS]

    def _as_text(self, text: str) -> Any:
        """Neither openpyxl, nor Excel once the cell is edited, takes it for a formula, an error, a number or a date."""
        cell = WriteOnlyCell(self._sheet, text)
        cell.data_type, cell.number_format = "s", "@"
        return cell

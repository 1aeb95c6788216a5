"""Reading lists of classes: their names alone, or each with a count or a share.

In the numbers, a point or a comma may mark either decimals or thousands. One that could be either is refused.
"""

import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from longleaf.collection.class_names import name_key, usual_spellings
from longleaf.collection.readers.columns import Columns, names_role
from longleaf.collection.readers.sheet_formats import readings_of
from longleaf.collection.readers.sheets import HEADER_WITHIN, Sheet, read_sheet
from longleaf.errors import InputError
from longleaf.storage.files import PathLike, existing

_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.'’ ])[0-9]{3}(?:\1[0-9]{3}){0,3}(?:(?!\1)[.,]([0-9]+))?")
_PLAIN = re.compile(r"(?:[0-9]{1,15}(?:([.,])[0-9]*)?|([.,])[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")


def read_names(file: PathLike, classes: Sequence[str]) -> list[str]:
    """The label column of a table or, from a plain list, every cell. `classes` are the names to expect."""
    known = set(map(name_key, classes))

    def recognised(cells: Iterable[str]) -> int:
        return len(known.intersection(map(name_key, cells)))

    # A name may hold a separator, so take the reading that gives most of the classes.
    rows = max(_filled_rows(existing(file)), key=lambda reading: recognised(itertools.chain(*reading)))
    for number, header in enumerate(rows[:HEADER_WITHIN]):
        if recognised(header):
            break
        if places := [place for place, cell in enumerate(header) if names_role(cell, "label")]:
            # A checklist may give both scientific and common names, and the model knows one kind.
            below = [[cell for row in rows[number + 1 :] for cell in row[i : i + 1] if cell] for i in places]
            return max(below, key=recognised)
    return [cell for row in rows for cell in row if cell]


def read_counts(file: PathLike, columns: Columns | None = None) -> dict[str, int]:
    """The photos of each class, from a `label,count` table."""
    return {name: int(count) for name, count in _by_label(file, columns or Columns(), _whole_numbers).items()}


def read_shares(file: PathLike) -> dict[str, float]:
    """A `label,count` table in which only the ratios matter, so that shares and percentages do as well."""
    return _by_label(file, Columns(), _counts_or_shares)


def _filled_rows(path: Path) -> list[list[list[str]]]:
    """The rows of each reading of a file, which need have no header."""
    found, problem = [], InputError(f"{path} is empty.")
    for reading in readings_of(path).values():
        try:
            found.append([cells for _, cells in reading() if any(cells)])
        except InputError as error:  # the wrong separator breaks the quoting
            problem = error
    if not any(found):
        raise problem
    return found


def _by_label(
    file: PathLike, columns: Columns, read_numbers: Callable[[Sheet, list[str]], Iterator[float]]
) -> dict[str, float]:
    sheet = read_sheet(existing(file), columns.rate_header)
    labels = sheet.cells(columns.require(sheet, "label"))
    numbers = list(read_numbers(sheet, sheet.cells(columns.require(sheet, "count"))))
    found: dict[str, float] = {}
    for row, name in enumerate(map(usual_spellings(labels).__getitem__, labels)):
        may_be_total = row == len(labels) - 1 and name.lower().rstrip(":") in ("", "total", "sum")
        if may_be_total and math.isclose(numbers[row], sum(found.values()), rel_tol=0.01):  # shares are rounded
            break
        if not name or name in found:
            raise sheet.error(row, f"'{name}' is listed twice." if name else "the label is missing.")
        found[name] = numbers[row]
    return found


def _whole_numbers(sheet: Sheet, cells: list[str]) -> Iterator[float]:
    for row, cell in enumerate(cells):
        whole = {number for number in _meanings(cell).values() if number.is_integer()}
        if re.fullmatch(r"[0-9]+,000", cell) and whole:  # nobody gives a count three decimals of zero
            whole = {max(whole)}
        if len(whole) != 1 or "%" in cell:
            raise sheet.error(row, f"the count '{cell}' is not clearly a whole number of photos. Write it like 1200.")
        yield whole.pop()


def _counts_or_shares(sheet: Sheet, cells: list[str]) -> Iterator[float]:
    """`1.250` is read by the decimal mark that the column's other numbers show."""
    meanings = [_meanings(cell) for cell in cells]
    marks = {".", ","}.intersection(*filter(None, meanings))
    if len(marks) > 1 and sheet.separator == "," and not any(re.fullmatch(r"\d+\.\d{3}", cell) for cell in cells):
        marks = {"."}  # where commas are decimal marks, they are not the separator
    for row, (cell, found) in enumerate(zip(cells, meanings, strict=True)):
        if not found:
            raise sheet.error(row, f"'{cell}' is no count or share. Write it like 1200 or 0.125.")
        possible = [found[mark] for mark in marks.intersection(found) or found]
        small, large = min(possible), max(possible)
        if small != large:
            raise sheet.error(row, f"'{cell}' may mean {small:g} or {large:.0f}. Write {small:.4f} or {large:.0f}.")
        yield small


def _meanings(cell: str) -> dict[str, float]:
    """The number that a cell means under each decimal mark that fits it.

    >>> _meanings("1.250"), _meanings("0.125"), _meanings("12,5 %")
    ({',': 1250.0, '.': 1.25}, {'.': 0.125}, {',': 0.125})
    """
    text = unicodedata.normalize("NFKC", cell)
    scale, text = (100 if text.endswith("%") else 1), text.removesuffix("%").strip()
    found: dict[str, float] = {}
    if scale == 1 and (grouped := _GROUPED.fullmatch(text)):
        whole = text[: grouped.start(2) - 1] if grouped[2] else text
        marks = text[len(whole)] if grouped[2] else ".,".replace(grouped[1], "")
        found |= dict.fromkeys(marks, float(re.sub(r"\D", "", whole) + "." + (grouped[2] or "")))
    if plain := _PLAIN.fullmatch(text):
        found |= dict.fromkeys(plain[1] or plain[2] or ".,", float(text.replace(",", ".")) / scale)
    return found

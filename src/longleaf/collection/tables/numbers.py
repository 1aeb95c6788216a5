"""Counts and shares as people write them, where a point or a comma may mark either decimals or thousands."""

import re
import unicodedata

from longleaf.collection.tables.sheets import Sheet
from longleaf.errors import InputError

_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.'’ ])[0-9]{3}(?:\1[0-9]{3}){0,3}(?:(?!\1)[.,]([0-9]+))?")
_PLAIN = re.compile(r"(?:[0-9]{1,15}(?:([.,])[0-9]*)?|([.,])[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")


def whole_numbers(sheet: Sheet, column: int) -> list[float]:
    numbers = []
    for row, cell in enumerate(sheet.cells(column)):
        whole = {number for number in _meanings(cell).values() if number.is_integer()}
        if re.fullmatch(r"[0-9]+,000", cell) and whole:  # nobody gives a count three decimals of zero
            whole = {max(whole)}
        if len(whole) != 1 or "%" in cell:
            raise InputError(
                f"{sheet.where(row)}: the count '{cell}' is not clearly a whole number of photos. Write it like 1200."
            )
        numbers.append(whole.pop())
    return numbers


def counts_or_shares(sheet: Sheet, column: int) -> list[float]:
    """`1.250` is read by the decimal mark that the column's other numbers show."""
    cells = sheet.cells(column)
    meanings = [_meanings(cell) for cell in cells]
    marks = {".", ","}.intersection(*(found for found in meanings if found))
    if len(marks) > 1 and sheet.separator == "," and not any(re.fullmatch(r"\d+\.\d{3}", cell) for cell in cells):
        marks = {"."}  # where commas are decimal marks, they are not the separator
    numbers = []
    for row, (cell, found) in enumerate(zip(cells, meanings, strict=True)):
        possible = sorted({found[mark] for mark in marks.intersection(found)} or set(found.values()))
        if not possible:
            raise InputError(f"{sheet.where(row)}: '{cell}' is no count or share. Write it like 1200 or 0.125.")
        if len(possible) > 1:
            small, large = possible
            raise InputError(
                f"{sheet.where(row)}: '{cell}' may mean {small:g} or {large:.0f}. Write {small:.4f} or {large:.0f}."
            )
        numbers.append(possible[0])
    return numbers


def _meanings(cell: str) -> dict[str, float]:
    """The number under each decimal mark that fits it.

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

"""Class names as a spreadsheet saves them: `1-5` as a date, `007` as 7, and `É` as a question mark."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import date, timedelta

_MONTHS = [  # as they are shortened, in the languages of western Europe
    *("j[aä]n|ene|gen", "f[eé][bv]", "march|m[aä]r|mrz|mrt", "april|a[pbv]r", "ma[yigj]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|ago|ao[uû]", "se[pt]", "o[ckut]t", "nov", "d[eéi][cz]"),
]
_MONTH = "|".join(f"({start})" for start in _MONTHS)
_PART = rf"(?:\d{{1,4}}(?!\d)|(?:{_MONTH})[a-z]?(?![a-zé]))"
_DATE_OR_TIME = re.compile(rf"{_PART}(?:[-/.: ]{{0,2}}{_PART}){{1,2}}\.?(?:[ T]0?0:00(?::00)?| [ap]m)?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d{1,2})? ?%?", re.IGNORECASE)
_SAVED_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]\d*[1-9])?|-?\d([.,]\d+)?E[+-]\d+|-?\d+[.,]\d\d ?%")
_SAVED_DATE = re.compile(r".*(\d[-.] ?[a-z]|[a-z]\.?-\d|\d:\d|\d/\d+/\d|\d{4}-\d\d-\d|\d\.\d+\.\d{4}).*", re.IGNORECASE)
_DAY_0 = date(1899, 12, 30)


def original_names(cells: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Map each cell to the name that a spreadsheet made it from, where just one of `names` fits.

    >>> original_names(["05-Jan", "2025-06-10", "7", "?rable", "5-1"], ["1-5", "6-10", "007", "Érable"])
    {'05-Jan': '1-5', '2025-06-10': '6-10', '7': '007', '?rable': 'Érable'}
    """
    if not (saved := {cell: values for cell in cells if (values := _saved_values(cell))}):
        return {}
    named = defaultdict(set)
    for name in names:
        for value in _values(name):
            named[value].add(name)
    # A name of the cell's own shape was not rewritten: 2024-01-06 is another class than 2024-06-01.
    fitting = {
        cell: {name for value in values for name in named[value] if _shape(name) != _shape(cell)}
        for cell, values in saved.items()
    }
    return {cell: found.pop() for cell, found in fitting.items() if len(found) == 1}


def looks_like_a_date(cell: str) -> bool:
    """Whether it is written as a spreadsheet writes a date or a time, such as `05-Jan` or `1/5/2025`."""
    return bool(_SAVED_DATE.fullmatch(cell) and _date_parts(cell))


def _shape(text: str) -> str:
    return re.sub(r"\d", "0", text)


def _values(name: str) -> set[Hashable]:
    """What a spreadsheet may take a name for. The parts of a date are sorted, since their order varies by country."""
    values: set[Hashable] = {re.sub(r"[^\x00-\x7f]", "?", name)}
    if _NUMBER.fullmatch(name):
        number = float(name.rstrip("% ").replace(",", ".")) / (100 if name.endswith("%") else 1)
        values |= {f"{number:.15g}", f"{number:.5E}"}
    if parts := _date_parts(name):
        values.add(tuple(sorted(parts)))
    return values


def _saved_values(cell: str) -> set[Hashable]:
    """The `_values` that a spreadsheet may have saved as this cell."""
    if "?" in cell or "\ufffd" in cell:
        return {re.sub(r"[^\x00-\x7f]", "?", cell)}
    if re.fullmatch(r"[45]\d{4}", cell):  # a date, once its format is lost
        return {cell} | _saved_values(str(_DAY_0 + timedelta(int(cell))))
    if _SAVED_NUMBER.fullmatch(cell):
        return {value for value in _values(cell) if isinstance(value, str) and ("E" in value) == ("E" in cell)}
    if not looks_like_a_date(cell):
        return set()
    parts = sorted(_date_parts(cell))
    return {tuple(parts), *(tuple(parts[:left_out] + parts[left_out + 1 :]) for left_out in range(len(parts)))}


def _date_parts(text: str) -> list[int]:
    """Two or three numbers, with months by their numbers and years by their last two digits."""
    if text.isdecimal() or not _DATE_OR_TIME.fullmatch(text):
        return []
    parts = list(re.finditer(_PART, text, re.IGNORECASE))[:3]
    return [part.lastindex or int(part[0]) % 100 for part in parts]

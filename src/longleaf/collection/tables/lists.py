"""Small tables about classes: counts of photos, and species lists."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from longleaf.collection.names import name_key, usual_spellings
from longleaf.collection.tables.columns import Columns, names_role
from longleaf.collection.tables.numbers import counts_or_shares, whole_numbers
from longleaf.collection.tables.sheets import HEADER_WITHIN, Sheet, read_rows, read_sheet
from longleaf.errors import InputError
from longleaf.files import PathLike, existing


def read_names(file: PathLike, classes: Sequence[str]) -> list[str]:
    """The label column of a table; or, from a plain list without one, every cell."""
    path, known = existing(file), set(map(name_key, classes))

    def recognised(cells: Iterable[str]) -> int:
        return len(known.intersection(map(name_key, cells)))

    # A name may hold a separator, so take the reading that gives most of the model's classes.
    rows = max(read_rows(path), key=lambda reading: recognised(itertools.chain(*reading)))
    for number, header in enumerate(rows[:HEADER_WITHIN]):
        if recognised(header):
            break
        if places := [place for place, cell in enumerate(header) if names_role(cell, "label")]:
            # A checklist may give both scientific and common names, and the model knows one kind.
            below = [[cell for row in rows[number + 1 :] for cell in row[i : i + 1] if cell] for i in places]
            return max(below, key=recognised)
    return [cell for row in rows for cell in row if cell]


def read_counts(file: PathLike, columns: Columns | None = None) -> dict[str, int]:
    """A `label,count` table of photos."""
    return {name: int(count) for name, count in _by_label(file, columns or Columns(), whole_numbers).items()}


def read_shares(file: PathLike) -> dict[str, float]:
    """A `label,count` table in which only the ratios matter, so that shares and percentages do as well."""
    return _by_label(file, Columns(), counts_or_shares)


def _by_label(file: PathLike, columns: Columns, read_numbers: Callable[[Sheet, int], list[float]]) -> dict[str, float]:
    sheet = read_sheet(existing(file), columns.rate_header)
    labels = sheet.cells(columns.require(sheet, "label"))
    numbers = read_numbers(sheet, columns.require(sheet, "count"))
    names = usual_spellings(labels)
    found: dict[str, float] = {}
    for row, (name, number) in enumerate(zip(map(names.__getitem__, labels), numbers, strict=True)):
        may_be_total = row == len(labels) - 1 and name.lower().rstrip(":") in ("", "total", "sum")
        if may_be_total and math.isclose(number, sum(found.values()), rel_tol=0.01):  # shares are rounded
            break
        if not name or name in found:
            raise InputError(
                f"{sheet.where(row)}: " + (f"'{name}' is listed twice." if name else "the label is missing.")
            )
        found[name] = number
    return found

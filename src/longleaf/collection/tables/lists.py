"""Small tables about classes: counts of photos, and species lists."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence

from longleaf.collection.names import name_key, usual_spellings
from longleaf.collection.tables.columns import Columns
from longleaf.collection.tables.sheets import HEADER_WITHIN, read_rows, read_sheet
from longleaf.errors import InputError
from longleaf.files import PathLike, existing


def read_names(file: PathLike, classes: Sequence[str]) -> list[str]:
    """The label column of a table; or, from a plain list without one, every cell."""
    path, columns, known = existing(file), Columns(), set(map(name_key, classes))

    def recognised(cells: Iterable[str]) -> int:
        return len(known.intersection(map(name_key, cells)))

    # A name may hold a separator, so take the reading that gives most of the model's classes.
    rows = max(read_rows(path), key=lambda reading: recognised(itertools.chain(*reading)))
    for number, header in enumerate(rows[:HEADER_WITHIN]):
        if recognised(header):
            break
        if places := [place for place, cell in enumerate(header) if columns.names_role(cell, "label")]:
            # A checklist may give both scientific and common names, and the model knows one kind.
            below = [[cell for row in rows[number + 1 :] for cell in row[i : i + 1] if cell] for i in places]
            return max(below, key=recognised)
    return [cell for row in rows for cell in row if cell]


def read_counts(file: PathLike, columns: Columns | None = None) -> dict[str, int]:
    """A `label,count` table."""
    columns = columns or Columns()
    sheet = read_sheet(existing(file), columns.rate_header)
    label, count = (columns.require(sheet, role, source=file) for role in ("label", "count"))
    names = usual_spellings(row[label] for row in sheet.rows)
    counts: dict[str, int] = {}
    for line, row in zip(sheet.lines, sheet.rows, strict=True):
        name, where = names[row[label]], f"{file}, line {line}"
        number = _whole_number(row[count], where)
        if (
            line == sheet.lines[-1]
            and name.lower().rstrip(":") in ("", "total", "sum")
            and number == sum(counts.values())
        ):
            break
        if not name or name in counts:
            raise InputError(f"{where}: " + (f"'{name}' is listed twice." if name else "the label is missing."))
        counts[name] = number
    return counts


def _whole_number(text: str, where: str) -> int:
    text = unicodedata.normalize("NFKC", text)
    grouped = re.fullmatch(r"[0-9]{1,3}([,.'’ ])[0-9]{3}(\1[0-9]{3}){0,3}", text)
    plain = re.fullmatch(r"[0-9]{1,15}([.,]0{1,2}|([.,][0-9]+)?[eE]\+?[0-9]{1,2})?", text)
    if grouped and not re.fullmatch(r"[0-9]+\.000", text):  # 1.000 may be one or a thousand
        return int(re.sub(r"\D", "", text))
    if not plain or not (number := float(text.replace(",", "."))).is_integer():
        raise InputError(f"{where}: the count '{text}' is not clearly a whole number of photos. Write it like 1200.")
    return int(number)

"""Reading the one label of each row, from a column of names or from one-hot columns, whose cells are *flags*."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from longleaf.collection.class_names import name_key
from longleaf.collection.readers.cells import is_placeholder, says_no_label
from longleaf.collection.readers.columns import Columns, names_role
from longleaf.collection.readers.sheets import Sheet
from longleaf.collection.table import Collection
from longleaf.errors import InputError, listed

_ONE_CLASS = "Longleaf learns one class a photo."
_FLAG_WORDS = {"true": True, "yes": True, "x": True, "false": False, "no": False}
_LEAST_FLAGS = 0.75  # of a class's cells; the others are then slips, and are refused by their line
_NOT_CLASSES = ("observation", "group", "site", "split", "checked")
_LABEL_STUDIO = {"annotationid", "annotator", "id", "createdat", "updatedat", "leadtime", "agreement"}
_LIST = re.compile(r'(?:\{\s*"choices"\s*:\s*)?\[\s*(["\'].*["\']|[\d\s,]*)\s*\]\s*\}?', re.DOTALL)


class Labels(NamedTuple):
    names: list[str]
    columns: list[int]  # those that they came from
    remarks: tuple[str, ...] = ()


def read_labels(sheet: Sheet, columns: Columns, path: int) -> Labels:
    """`path` is the column of photos. A row that has several labels is refused."""
    column = columns.find(sheet, "label")
    if columns.label_column is None and (column is None or _may_be_a_class(sheet, column)):
        flags = _flag_columns(sheet, path)
        if flags and (column is None or (column in flags and _is_one_hot(sheet, flags))):
            return _from_flags(sheet, flags, path)
        if column is None and "annotationid" in sheet.keys:  # Label Studio names it after the project's question
            others = [i for i, key in enumerate(sheet.keys) if key not in _LABEL_STUDIO and i != path]
            column = others[0] if len(others) == 1 else None
    if column is None:
        raise columns.missing(sheet, "label")
    cells = sheet.cells(column)
    names = {cell: _one_name(cell, sheet, cells) for cell in dict.fromkeys(cells)}
    if not columns.label_column:
        _refuse_joined_names(sheet, column)
    return Labels([names[cell] for cell in cells], [column])


def refuse_a_row_a_label(collection: Collection, source: str) -> None:
    """Refuse a table that lists many photos under several labels. A few are mistakes, which cleaning deals with."""
    usable = collection.usable
    pairs = dict.fromkeys(zip(collection.paths[usable], collection.labels[usable], strict=True))
    labels = Counter(path for path, _ in pairs)
    several = [path for path, count in labels.items() if count > 1]
    if len(several) > max(2, len(labels) / 3):
        names = listed(label for path, label in pairs if path == several[0])
        raise InputError(
            f"{source} is multi-label: {len(several):,} photos have several labels, on a row each, such as {names} "
            f"for {several[0]}. {_ONE_CLASS} Keep one row for each photo."
        )


def _may_be_a_class(sheet: Sheet, column: int) -> bool:
    """Whether a column that is headed like labels holds flags, as for a class that is called `disease`."""
    return sheet.keys[column] != "label" and all(_flag(row[column]) is not None for row in sheet.rows)


def _flag_columns(sheet: Sheet, path: int) -> list[int]:
    """The columns of ones and zeros, if there are several and most rows have a mark in them."""

    def holds_flags(column: int) -> bool:
        named_otherwise = any(names_role(sheet.header[column], role) for role in _NOT_CLASSES)
        if column == path or sheet.keys[column] == "id" or not sheet.header[column] or named_otherwise:
            return False
        cells = Counter(row[column] for row in sheet.rows if row[column])
        return sum(count for cell, count in cells.items() if _flag(cell) is not None) >= _LEAST_FLAGS * cells.total()

    flags = list(filter(holds_flags, range(len(sheet.header))))
    return flags if len(flags) > 1 and 2 * sum(bool(_marks(row, flags)) for row in sheet.rows) > len(sheet.rows) else []


@lru_cache(maxsize=256)
def _flag(cell: str) -> bool | None:
    """Whether a cell is marked, or None if it is no flag."""
    try:
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    except ValueError:
        return False if is_placeholder(cell) else _FLAG_WORDS.get(cell.lower())


def _marks(row: list[str], flags: list[int]) -> list[int]:
    return [column for column in flags if _flag(row[column])]


def _is_one_hot(sheet: Sheet, flags: list[int]) -> bool:
    marks = {tuple(_marks(row, flags)) for row in sheet.rows}
    return len(marks) > 1 and all(len(marked) == 1 for marked in marks)


def _from_flags(sheet: Sheet, flags: list[int], path: int) -> Labels:
    classes = [column for column in flags if sheet.keys[column] not in ("unlabeled", "unlabelled")]  # Roboflow's
    names = []
    for number, row in enumerate(sheet.rows):
        if not row[path] or row[path].lower() == "total":
            names.append("")
            continue
        for column in classes:
            if _flag(row[column]) is None:
                raise sheet.error(number, f"'{row[column]}' under '{sheet.header[column]}' is not 1 or 0.")
        marked = [sheet.header[column] for column in _marks(row, classes)]
        if len(marked) > 1:
            advice = "Mark one on each row, give the combination a column of its own, or learn a single column with"
            raise _several_labels(sheet, number, marked, f"{advice} --label-column.")
        names.append(marked[0] if marked else "")
    return Labels(names, flags, ("The table has a column for each class, and a photo's label is the one marked.",))


def _one_name(cell: str, sheet: Sheet, cells: list[str]) -> str:
    """The label in one of a column's `cells`, which Label Studio and pandas may write as a list."""
    if not (written := _LIST.fullmatch(cell)):
        return "" if says_no_label(cell) else cell
    names = ["".join(parts) for parts in re.findall(r'"([^"]*)"|\'([^\']*)\'|(\d+)', written[1])]
    if len(names) > 1:
        raise _several_labels(sheet, cells.index(cell), names, "Keep one, or give the combination a name of its own.")
    return names[0] if names else ""


def _refuse_joined_names(sheet: Sheet, column: int) -> None:
    """Refuse a cell that holds several labels, which shows in that its parts are the labels of other rows."""
    cells, header = sheet.cells(column), sheet.header[column]
    alone = set(map(name_key, set(cells)))
    for cell in dict.fromkeys(cells):
        for separator, enough in ((r"[|;]", any), (",", all), (r"\s+", all)):
            parts = [part.strip() for part in re.split(separator, cell) if part.strip()]
            if len(set(parts)) > 1 and enough(name_key(part) in alone for part in parts):
                advice = f'Keep one on each row, or add --label-column "{header}" to learn each combination as a class.'
                raise _several_labels(sheet, cells.index(cell), parts, advice)


def _several_labels(sheet: Sheet, row: int, names: list[str], advice: str) -> InputError:
    problem = f"the table is multi-label, and this photo has several labels: {listed(names)}."
    return sheet.error(row, f"{problem} {_ONE_CLASS} {advice}")

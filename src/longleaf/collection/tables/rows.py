"""From the rows of a sheet to a collection."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from longleaf.collection.splits.record import HELD_OUT_BY, learned_its_validation_photos
from longleaf.collection.splits.sites import follows_label
from longleaf.collection.table import HELD_OUT, Collection, text_array
from longleaf.collection.tables import answers
from longleaf.collection.tables.cells import as_ids, is_placeholder, plain_key
from longleaf.collection.tables.columns import Columns, MissingColumn, columns_named
from longleaf.collection.tables.dates import read_dates
from longleaf.collection.tables.exports import local_path, with_a_row_a_photo
from longleaf.collection.tables.labels import Labels, read_labels, refuse_a_row_a_label
from longleaf.collection.tables.locate import Locator
from longleaf.collection.tables.positions import read_positions
from longleaf.collection.tables.sheets import Sheet, read_sheet
from longleaf.collection.tables.split_names import split_named
from longleaf.collection.tables.walk import is_photo_name
from longleaf.errors import InputError, counted, listed, unknown_name
from longleaf.files import existing

MARKED_DROPPED = "marked as dropped in the table"
_NAMED = {"observations": "observation", "groups": "group", "genus": "genus", "family": "family"}


def read_table(file: Path, columns: Columns, *, labelled: bool, within: Path | None = None) -> Collection:
    """`within` is the ZIP file that holds the table, if one does."""
    root = file.parent if columns.root is None or within else existing(columns.root)
    sheet = read_sheet(file, columns.rate_header)
    collection = sheet_collection(sheet, Locator(root, file.stem, within=within), columns, labelled=labelled)
    if labelled and plain_key(HELD_OUT_BY) not in sheet.keys and learned_its_validation_photos(file):
        collection = replace(collection, held_by_longleaf=collection.in_split("val"))
    return replace(collection, sources=(file,))


def sheet_collection(sheet: Sheet, locator: Locator, columns: Columns, *, labelled: bool) -> Collection:
    """Without `labelled`, the columns of labels, groups and splits are just more of the user's own."""
    path = columns.find(sheet, "path")
    if path is None:
        _refuse_web_addresses(sheet)
        raise columns.missing(sheet, "path")
    sheet = with_a_row_a_photo(sheet, path)
    labels = read_labels(sheet, columns, path) if labelled else Labels(sheet.cells(None), [])
    paths, reasons = locator.locate(sheet.cells(path), labels.names if labelled else _likely_labels(sheet))
    if all(reasons):
        _refuse_web_addresses(sheet)

    found = {name: columns.find(sheet, role) for name, role in _NAMED.items() if labelled or role == "observation"}
    names = {name: as_ids(sheet.cells(column)) for name, column in found.items()}
    collection = Collection.of(paths, labels=labels.names, reasons=reasons, **names).with_remarks(labels.remarks)
    used = {path, *labels.columns, *found.values()}
    if labelled:
        collection, split_columns = _with_splits(collection, sheet, columns)
        used |= split_columns
    decided = {}
    if answers.holds_answers(sheet):
        used.update(answers.model_columns(sheet))
        decided = {} if labelled else answers.decided_labels(collection, sheet)
        if labelled and sheet.keys[labels.columns[0]] == "label":
            collection = answers.without_unchecked(collection, sheet, labels.columns[0])
        elif labelled and labels.columns[0] in answers.model_columns(sheet):
            collection = collection.drop(collection.usable, answers.UNCHECKED)
    refuse_a_row_a_label(collection, sheet.source)
    if columns.group_column is None:
        collection = _with_sites(collection, sheet, used)
    collection = _with_positions(_with_dates(collection, sheet, used), sheet, used)
    return replace(collection, own_columns=decided | _own_columns(sheet, used))


def _likely_labels(sheet: Sheet) -> list[str]:
    """Even where they are not read, labels tell apart the files of one name."""
    return sheet.cells(None if answers.holds_answers(sheet) else next(iter(columns_named(sheet, "label")), None))


def _refuse_web_addresses(sheet: Sheet) -> None:
    for column, name in enumerate(sheet.header):
        cells = [local_path(row[column]) for row in sheet.rows[:1000] if row[column]]
        addresses = sum("://" in cell for cell in cells)
        if 2 * addresses > len(cells) and not _names_files(sheet):
            raise MissingColumn(
                f"{sheet.source} has web addresses (URLs), as in its column '{name}', but names no file that is here. "
                "Longleaf never downloads photos. Download them, and add a column 'path' with their file names."
            )


def _names_files(sheet: Sheet) -> bool:
    return any(is_photo_name(cell) and "://" not in local_path(cell) for row in sheet.rows[:100] for cell in row)


def _with_splits(collection: Collection, sheet: Sheet, columns: Columns) -> tuple[Collection, set[int | None]]:
    """And the columns that they came from."""
    column = columns.find(sheet, "split")
    if column is None:
        subsets = (
            i
            for i in columns_named(sheet, "subset")
            if {"train"} <= set(map(_split, set(sheet.cells(i)))) <= {"train", "", *HELD_OUT}
        )
        column = next(subsets, None)
    cells = sheet.cells(column)
    splits = {cell: _split(cell) for cell in dict.fromkeys(cells)}
    for cell in (cell for cell, split in splits.items() if split is None):
        problem = unknown_name("split", cell.lower(), ("train", "val", "test", "dropped"))
        raise InputError(f"{sheet.where(cells.index(cell))}: {problem}")
    sides = text_array(splits[cell] or "" for cell in cells)
    reasons = np.where(sides == "dropped", MARKED_DROPPED, collection.reasons)
    collection = replace(collection, reasons=reasons, splits=np.where(reasons == "", sides, "dropped"))
    chooser = sheet.keys.index(key) if (key := plain_key(HELD_OUT_BY)) in sheet.keys else None
    by_longleaf = np.array([cell.lower() == "longleaf" for cell in sheet.cells(chooser)], bool)
    return replace(collection, held_by_longleaf=by_longleaf & collection.in_split(*HELD_OUT)), {column, chooser}


def _split(cell: str) -> str | None:
    if is_placeholder(cell):
        return ""
    return "dropped" if cell.lower() == "dropped" else split_named(cell) or None


def _with_sites(collection: Collection, sheet: Sheet, used: set[int | None]) -> Collection:
    """Of several columns, take the widest kind of place that a split could use."""
    found = {
        sheet.header[column]: text_array(as_ids(sheet.cells(column)))
        for column in columns_named(sheet, "site")
        if column not in used
    }

    def merit(name: str) -> tuple[bool, ...]:
        sites = found[name][found[name] != ""]
        count = len(set(sites))
        return 1 < count < len(sites), not follows_label(found[name], collection.labels), count > 0

    name = max(found, key=merit, default=None)
    return collection if name is None else replace(collection, sites=found[name], site_column=name)


def _with_dates(collection: Collection, sheet: Sheet, used: set[int | None]) -> Collection:
    column = next((i for i in columns_named(sheet, "taken_at") if i not in used and any(sheet.cells(i))), None)
    if column is None:
        return collection
    dates, unclear = read_dates(sheet.cells(column))
    remark = (
        f"In the column '{sheet.header[column]}', {counted(len(unclear), 'date')} could not be read for certain and "
        f"went unused: {listed(unclear, 3)}. Write the year, the month and then the day, as in 2024-06-30."
    )
    return replace(collection, taken_at=text_array(dates)).with_remarks([remark] if unclear else [])


def _with_positions(collection: Collection, sheet: Sheet, used: set[int | None]) -> Collection:
    found = [[i for i in columns_named(sheet, role) if i not in used] for role in ("latitude", "longitude")]
    if not all(found):
        return collection
    latitude, longitude, unclear = read_positions(*(sheet.cells(columns[0]) for columns in found))
    remark = f"{counted(len(unclear), 'position')} could not be read and went unused. Write degrees, as in -33.8651."
    return replace(collection, latitude=latitude, longitude=longitude).with_remarks([remark] if unclear else [])


def _own_columns(sheet: Sheet, used: set[int | None]) -> dict[str, np.ndarray]:
    """Never the positions, which must not be passed on unasked: rare plants get stolen."""
    positions = {*columns_named(sheet, "latitude"), *columns_named(sheet, "longitude")}
    own: dict[str, np.ndarray] = {}
    for column, header in enumerate(sheet.header):
        if column not in used and column not in positions and (header or any(sheet.cells(column))):
            name = header if header and header not in own else f"{header} (column {column + 1})".strip()
            own[name] = text_array(sheet.cells(column))
    return own

"""From the rows of a sheet to a collection."""

import hashlib
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from longleaf.collection.plants import is_plant_number
from longleaf.collection.readers import own_answers
from longleaf.collection.readers.cells import as_ids, is_placeholder, plain_key, split_named
from longleaf.collection.readers.columns import Columns, MissingColumn, columns_named
from longleaf.collection.readers.coordinates import point
from longleaf.collection.readers.dates import read_dates
from longleaf.collection.readers.label_columns import Labels, read_labels, refuse_a_row_a_label
from longleaf.collection.readers.locate import Locator, local_path
from longleaf.collection.readers.photo_rows import (
    find_photos,
    more_photo_columns,
    with_a_row_a_photo,
    without_other_traits,
)
from longleaf.collection.readers.positions import Positions, find_positions
from longleaf.collection.readers.sheets import Sheet, read_sheet
from longleaf.collection.readers.walk import is_photo_name
from longleaf.collection.splits.sites import follows_label
from longleaf.collection.splits.split_csv import HELD_OUT_BY, learned_its_validation_photos
from longleaf.collection.table import HELD_OUT, Collection, one_of, text_array
from longleaf.errors import InputError, counted, listed, unknown_name
from longleaf.storage.files import existing
from longleaf.storage.output_record import read_record

MARKED_DROPPED = "marked as dropped in the table"
# With --places, the answers have these under their own names.
_PLAIN_POSITIONS = {"latitude", "longitude", "decimallatitude", "decimallongitude", "lat", "lon", "long", "lng"}
_CUT_SHORT = re.compile(r"\d[.,]\d{1,5}E\+[1-9]\d")
_NAMED = {"observations": "observation", "groups": "group", "genus": "genus", "family": "family"}


def read_table(file: Path, columns: Columns, *, labelled: bool, within: Path | None = None) -> Collection:
    """`within` is the ZIP file that holds the table, if one does."""
    root = file.parent if columns.root is None or within else existing(columns.root)
    sheet = read_sheet(file, columns.rate_header)
    on_record = any(entry.name == file.name and entry.command == "predict" for entry in read_record(file.parent))
    locator = Locator(root, file.stem, within=within)
    collection = sheet_collection(sheet, locator, columns, labelled=labelled, on_record=on_record)
    if labelled and plain_key(HELD_OUT_BY) not in sheet.keys and learned_its_validation_photos(file):
        collection = replace(collection, held_by_longleaf=collection.in_split("val"))
    return replace(collection, sources=(file,))


def sheet_collection(
    sheet: Sheet, locator: Locator, columns: Columns, *, labelled: bool, on_record: bool = False
) -> Collection:
    """Without `labelled`, the columns of labels, groups and splits are just more of the user's own.

    `on_record` says that Longleaf once wrote answers to a file of this name.
    """
    sheet = without_other_traits(sheet)
    path = columns.find(sheet, "path")
    if path is None:
        _refuse_web_addresses(sheet)
        raise columns.missing(sheet, "path")
    is_answers = own_answers.holds_answers(sheet, on_record=on_record)
    more = [] if columns.path_column or is_answers else more_photo_columns(sheet, path, locator)
    sheet = with_a_row_a_photo(sheet, path, more)
    labels = read_labels(sheet, columns, path) if labelled else Labels(sheet.cells(None), [])
    # Even where they are not read, labels tell apart the files of one name.
    likely = sheet.cells(None if is_answers else next(iter(columns_named(sheet, "label")), None))
    paths, reasons = find_photos(sheet, path, locator, labels.names if labelled else likely)
    if all(reasons):
        _refuse_web_addresses(sheet)
    collection = Collection.of(paths, labels=labels.names, reasons=reasons, lines=sheet.lines)
    collection = collection.with_remarks(labels.remarks)

    used: set[int | None] = {path, *more, *labels.columns, *(own_answers.model_columns(sheet) if is_answers else ())}
    positions = find_positions(sheet, [column for column in range(len(sheet.header)) if column not in used])
    found = {name: columns.find(sheet, role) for name, role in _NAMED.items() if labelled or role == "observation"}
    names: dict[str, Any] = {name: _ids(collection, sheet, column, positions) for name, column in found.items()}
    collection = _with_plants(replace(collection, **names), sheet, found["observations"])
    used |= set(found.values())
    if labelled:
        collection, split_columns = _with_splits(collection, sheet, columns)
        used |= split_columns
    if is_answers and not labelled:
        collection = replace(collection, checked_labels=own_answers.checked_labels(collection, sheet))
        used.update(column for column, header in enumerate(sheet.header) if header == own_answers.GIVEN_LABEL)
    elif is_answers and sheet.keys[labels.columns[0]] == "label":
        collection = own_answers.without_unchecked(collection, sheet)
    elif is_answers and labels.columns[0] in own_answers.model_columns(sheet):
        collection = collection.drop(collection.usable, own_answers.UNCHECKED)
    refuse_a_row_a_label(collection, sheet.source)
    collection = _with_sites(collection, sheet, columns, used, positions)
    return _with_own_columns(_with_dates(collection, sheet, used), sheet, used, positions)


def _ids(collection: Collection, sheet: Sheet, column: int | None, positions: Positions) -> np.ndarray:
    ids = text_array(as_ids(sheet.cells(column)))
    return without_positions(ids, positions.cells[column], collection.paths) if column in positions.cells else ids


def without_positions(ids: np.ndarray, positions: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """The ids within the mask `positions` get other names, since ids reach the answers and the run."""
    ids, hidden = ids.copy(), positions & (ids != "")
    ids[hidden] = _after_first_photos(ids[hidden], paths[hidden])
    return ids


def _after_first_photos(sets: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Name each set of rows after its first photo. Cameras repeat names, so a digest of the path is added."""
    firsts = dict(zip(sets[::-1], paths[::-1], strict=True))
    names = {
        key: f"{Path(path).stem}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:10]}" for key, path in firsts.items()
    }
    return text_array(map(names.__getitem__, sets))


def _with_plants(collection: Collection, sheet: Sheet, column: int | None) -> Collection:
    """The photos of one row show one plant. A plant's number holds only within its table."""
    observations = collection.observations.copy()
    for cut in filter(_CUT_SHORT.fullmatch, set(observations)):
        raise InputError(
            f"{sheet.source}: a spreadsheet has cut the observation '{cut}' short, so plants cannot be told apart. "
            'Open the original with that column as text, or turn it off with --observation-column "".'
        )
    is_a_database = column is not None and sheet.keys[column] in ("gbifid", "occurrenceid")
    numbered = one_of(observations, () if is_a_database else filter(is_plant_number, set(observations)))
    together = (observations == "") & (np.bincount(collection.lines)[collection.lines] > 1)
    observations[together] = _after_first_photos(collection.lines[together], collection.paths[together])
    numbered_in = np.where(numbered, text_array([sheet.source]), text_array([""]))
    return replace(collection, observations=observations, numbered_in=numbered_in)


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


def _with_sites(
    collection: Collection, sheet: Sheet, columns: Columns, used: set[int | None], positions: Positions
) -> Collection:
    """Of several columns, take the widest kind of place that a split could use, unless the user chose the groups."""
    places = [column for column in columns_named(sheet, "site") if column not in used]
    if columns.group_column is not None:
        places = [column for column in columns_named(sheet, "site") if column == columns.find(sheet, "group")]
    found = {sheet.header[column]: _ids(collection, sheet, column, positions) for column in places}

    def merit(name: str) -> tuple[bool, ...]:
        sites = found[name][found[name] != ""]
        count = len(set(sites))
        return 1 < count < len(sites), not follows_label(found[name], collection.labels), count > 0

    name = max(found, key=merit, default=None)
    return collection if name is None else replace(collection, sites=found[name], site_column=name)


def _with_dates(collection: Collection, sheet: Sheet, used: set[int | None]) -> Collection:
    for role in ("taken_at", "recorded_at") if sheet.is_form else ("taken_at",):
        column = next((i for i in columns_named(sheet, role) if i not in used and any(sheet.cells(i))), None)
        if column is None:
            continue
        in_utc = bool(re.search("utc|gmt|creationdate", sheet.keys[column]))  # Survey123 does not say so
        dates, unclear = read_dates(sheet.cells(column), in_utc=in_utc)
        remark = (
            f"In the column '{sheet.header[column]}', {counted(len(unclear), 'date')} could not be read for certain "
            f"and went unused: {listed((cell for cell in unclear if not point(cell)), 3)}. "
            "Write the year, the month and then the day, as in 2024-06-30."
        )
        times: dict[str, Any] = {role: text_array(dates)}
        collection = replace(collection, **times).with_remarks([remark] if unclear else [])
    return collection


def _with_own_columns(collection: Collection, sheet: Sheet, used: set[int | None], positions: Positions) -> Collection:
    """Positions are kept apart, and must not be passed on unasked: rare plants get stolen."""
    names: dict[int, str] = {}
    taken = set()
    for column, header in enumerate(sheet.header):
        if column not in used and (header or any(sheet.cells(column))):
            is_free = header and header not in taken
            names[column] = header if is_free else f"{header} (column {column + 1})".strip()
            taken.add(header)
    own, placed = {}, {}
    if (collection.checked_labels != "").any():
        own["label"] = collection.checked_labels
    for column, name in names.items():
        cells = text_array(sheet.cells(column))
        if column in positions.cells:
            if sheet.keys[column] not in _PLAIN_POSITIONS:
                placed[name] = cells
            cells = np.where(positions.cells[column], "", cells)
        if column not in positions.cells or not all(map(is_placeholder, set(cells))):
            own[name] = cells
    remark = (
        f"{counted(positions.unread, 'position')} could not be read and went unused. Write degrees, as in -33.8651."
    )
    return replace(
        collection,
        latitude=positions.latitude,
        longitude=positions.longitude,
        own_columns=own,
        position_columns=placed,
        plot_columns=tuple(names[i] for i in sorted(columns_named(sheet, "site")) if names.get(i) in own),
    ).with_remarks([remark] if positions.unread else [])

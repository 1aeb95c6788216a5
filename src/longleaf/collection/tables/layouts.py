"""What gives the labels of a folder: its subfolders, a table beside the photos, or a table for each split."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from longleaf.collection.names import natural_order
from longleaf.collection.table import Collection
from longleaf.collection.tables.answers import UNCHECKED
from longleaf.collection.tables.columns import Columns, MissingColumn
from longleaf.collection.tables.folders import class_folders, has_classes, label_levels
from longleaf.collection.tables.records import JSON_SUFFIXES
from longleaf.collection.tables.rows import read_table
from longleaf.collection.tables.sheets import SHEET_SUFFIXES
from longleaf.collection.tables.split_names import split_named, split_within
from longleaf.collection.tables.walk import is_clutter, is_photo_name
from longleaf.errors import InputError, listed
from longleaf.outputs import own_outputs

_MOST_TRIED = 12
_SELDOM_TABLES = JSON_SUFFIXES | {".txt"}


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SHEET_SUFFIXES and not path.is_dir()


def read_folder(folder: Path, columns: Columns, *, archive: bool = False) -> Collection:
    """Class folders come first, except in an unpacked `archive`, whose table was packed for a reason."""
    within = folder if archive else None
    if archive:
        folder = unwrapped(folder)
    if columns.label_level is not None:
        return class_folders(folder, label_levels(columns.label_level))
    photos = class_folders(folder)
    if archive or columns.names_a_column or not has_classes(photos, folder):
        # In an archive, a table that turns out to hold no labels leaves them to the folders.
        tabled = _from_tables(
            folder, columns, within, optional=has_classes(photos, folder) and not columns.names_a_column
        )
        if tabled is not None:
            return tabled
    elif tables := [table.name for table in _tables(folder, own=False) if table.suffix.lower() not in _SELDOM_TABLES]:
        remark = (
            f"The folders name the classes. To take them from {listed(tables, 3)} instead, give that table as DATA."
        )
        photos = photos.with_remarks([remark])
    return photos


def archive_table(folder: Path, columns: Columns) -> Collection | None:
    """The photos of an unpacked archive without their labels, if it has one table and that finds any."""
    tables = [table for table in _tables(unwrapped(folder), own=False) if table.suffix.lower() not in _SELDOM_TABLES]
    with suppress(MissingColumn):
        if len(tables) == 1 and (photos := read_table(tables[0], columns, labelled=False, within=folder)).usable.any():
            return photos
    return None


def unwrapped(folder: Path) -> Path:
    """An archive often holds one more folder around everything. One that holds only photos is a class."""
    entries = _entries(folder)
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink() and not split_named(entries[0].name):
        inside = _entries(entries[0])
        if any(map(is_table, inside)) or not any(is_photo_name(entry.name) for entry in inside):
            return unwrapped(entries[0])
    return folder


def _from_tables(folder: Path, columns: Columns, within: Path | None, *, optional: bool) -> Collection | None:
    try:
        for place in dict.fromkeys((folder, unwrapped(folder))):
            found = _labelled_tables(_tables(place, own=False), columns, within)
            if found or (found := _labelled_tables(_tables(place, own=True), columns, within)):
                return _as_one(found)
            if parts := _split_folders(place, columns, within):
                return Collection.concatenate(parts)
    except MissingColumn:
        if not optional:
            raise
    return None


def _split_folders(folder: Path, columns: Columns, within: Path | None) -> list[Collection]:
    """Roboflow's layout, with a table in each."""
    parts = []
    for place in _entries(folder):
        if (split := split_named(place.name)) and place.is_dir():
            try:
                found = _labelled_tables(_tables(place, own=False), replace(columns, root=None), within)
            except MissingColumn:
                if split == "train":
                    raise
                continue  # test photos often come without labels
            if found:
                parts.append(_in_split(_as_one(found), split))
    return parts


def _labelled_tables(tables: list[Path], columns: Columns, within: Path | None) -> dict[Path, Collection]:
    """Those that label some photo. If none does, the likeliest says why."""
    likely = [table for table in tables if table.suffix.lower() not in _SELDOM_TABLES]
    if len(likely) > _MOST_TRIED:
        raise _several(likely)
    others = [table for table in tables if table.suffix.lower() in _SELDOM_TABLES]
    failures: dict[Path, Collection | MissingColumn] = {}
    for candidates in (likely, others if len(others) <= _MOST_TRIED else []):
        found = {}
        for table in candidates:
            try:
                part = read_table(table, columns, labelled=True, within=within)
            except InputError as error:
                if table in likely and not isinstance(error, MissingColumn):
                    raise
                if isinstance(error, MissingColumn) and table in likely:
                    failures[table] = error
                continue
            if (part.usable & (part.labels != "")).any() or (part.reasons == UNCHECKED).any():
                found[table] = part
            elif table in likely:
                failures[table] = part
        if found:
            return {table: part for table, part in found.items() if part.usable.any()} or found
    if not failures:
        return {}
    table = min(failures, key=lambda table: split_within(table.stem) != "train")
    if isinstance(failure := failures[table], MissingColumn):
        raise failure
    return {table: failure}


def _as_one(found: dict[Path, Collection]) -> Collection:
    if len(found) == 1:
        return next(iter(found.values()))
    splits = [split_within(table.stem) for table in found]
    if "" in splits or "train" not in splits or len(set(splits)) < len(splits):
        raise _several(list(found))
    return Collection.concatenate([_in_split(part, split) for part, split in zip(found.values(), splits, strict=True)])


def _in_split(part: Collection, split: str) -> Collection:
    return part.with_split(part.in_split("") if split == "train" else part.usable, split)


def _several(tables: list[Path]) -> InputError:
    return InputError(
        f"{tables[0].parent} holds several tables: {listed(table.name for table in tables)}. Give the one to use."
    )


def _tables(folder: Path, *, own: bool) -> list[Path]:
    """Those that Longleaf wrote, or the others. A sample submission has the shape of labels, and made-up values."""
    entries = _entries(folder)
    written = own_outputs(folder, os.listdir(folder))
    tables = (entry for entry in entries if is_table(entry) and not re.search("submission", entry.name, re.IGNORECASE))
    return [table for table in tables if (table.name in written) == own]


def _entries(folder: Path) -> list[Path]:
    try:
        entries = [entry for entry in folder.iterdir() if not is_clutter(entry.name)]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    return sorted(entries, key=lambda entry: natural_order(entry.name))

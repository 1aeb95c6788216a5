"""What gives the labels of a folder: its subfolders, a table beside the photos, or a table for each split."""

import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from longleaf.collection.class_names import natural_order
from longleaf.collection.readers.cells import split_named, split_within
from longleaf.collection.readers.columns import Columns, MissingColumn
from longleaf.collection.readers.folders import class_folders, has_classes, label_levels
from longleaf.collection.readers.rows import read_table
from longleaf.collection.readers.sheets import SHEET_SUFFIXES
from longleaf.collection.readers.text_tables import JSON_SUFFIXES
from longleaf.collection.readers.walk import is_archive, is_clutter, is_photo_name
from longleaf.collection.table import Collection
from longleaf.errors import InputError, listed
from longleaf.storage.archives import folder_entries, is_folder
from longleaf.storage.output_record import own_outputs

_MOST_TRIED = 12
_SELDOM_TABLES = JSON_SUFFIXES | {".txt"}


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SHEET_SUFFIXES and not is_folder(path)


def read_folder(folder: Path, columns: Columns) -> Collection:
    """Class folders come first, except in a ZIP file, whose table was packed for a reason."""
    archive = is_archive(folder)
    within = folder if archive else None
    if archive:
        folder = _unwrapped(folder, archive=True)
    if columns.label_level is not None:
        return class_folders(folder, label_levels(columns.label_level))
    photos = class_folders(folder)
    folders_suffice = has_classes(photos, folder) and not columns.names_a_column
    if folders_suffice and not archive:
        tables = [table.name for table in _likely(_tables(folder, own=False))]
        remark = f"The folders name the classes. To take them from {listed(tables, 3)}, give that table as DATA."
        return photos.with_remarks([remark] if tables else [])
    with suppress(MissingColumn) if folders_suffice else nullcontext():
        return _from_tables(folder, columns, within) or photos
    return photos


def archive_table(archive: Path, columns: Columns) -> Collection | None:
    """The photos of a ZIP file without their labels, if just one of its tables finds any."""
    tables, found = _likely(_tables(_unwrapped(archive, archive=True), own=False)), []
    for table in tables[:_MOST_TRIED]:
        with suppress(MissingColumn):
            if (photos := read_table(table, columns, labelled=False, within=archive)).usable.any():
                found.append(photos)
    return found[0] if len(found) == 1 else None


def _unwrapped(folder: Path, *, archive: bool) -> Path:
    """An archive often holds one more folder around everything. A folder of photos may as well be a class."""
    entries = _entries(folder)
    if len(entries) != 1 or not is_folder(only := entries[0]) or only.is_symlink() or split_named(only.name):
        return folder
    inside = _entries(only)
    holds_photos = any(is_photo_name(entry.name) for entry in inside)
    return _unwrapped(only, archive=archive) if not holds_photos or (archive and any(map(is_table, inside))) else folder


def _from_tables(folder: Path, columns: Columns, within: Path | None) -> Collection | None:
    folder = _unwrapped(folder, archive=False)
    tables = _tables(folder, own=False)
    for candidates in (_likely(tables), _seldom(tables)):
        if (collection := _read_labelling(candidates, columns, within)) is not None:
            return collection
    if parts := list(_split_folders(folder, columns, within)):
        return Collection.concatenate(parts)
    return _read_labelling(_likely(_tables(folder, own=True)), columns, within)


def _split_folders(folder: Path, columns: Columns, within: Path | None) -> Iterator[Collection]:
    """Roboflow's layout, with a table in each."""
    for place in _entries(folder):
        if (split := split_named(place.name)) and is_folder(place):
            tables = _tables(place, own=False)
            try:
                part = _read_labelling(_likely(tables) or _seldom(tables), replace(columns, root=None), within)
            except MissingColumn:
                if split == "train":
                    raise
                continue  # test photos often come without labels
            if part is not None:
                yield _in_split(part, split)


def _read_labelling(tables: list[Path], columns: Columns, within: Path | None) -> Collection | None:
    """The one table that labels photos, or one for each split. If none does, the likeliest says why."""
    has_train = any(split_within(table.stem) == "train" for table in tables)
    unread = [table.name for table in _likely(tables) if has_train and not split_within(table.stem)]
    tables = [table for table in tables if split_within(table.stem) or not has_train]
    if len(tables) > _MOST_TRIED:
        raise _several(tables)
    read = {table: _try_table(table, columns, within) for table in tables}
    parts = {table: part for table, part in read.items() if isinstance(part, Collection)}
    if found := {table: part for table, part in parts.items() if (part.usable & (part.labels != "")).any()}:
        remark = f"The labels come from {listed(table.name for table in found)}, and not from {listed(unread, 3)}."
        return _as_one(found).with_remarks([remark] if unread else [])
    likeliest = min(
        _likely(tables), key=lambda table: (split_within(table.stem) != "train", table not in parts), default=None
    )
    if likeliest and isinstance(failure := read[likeliest], InputError):
        raise failure
    return parts[likeliest] if likeliest else None


def _try_table(table: Path, columns: Columns, within: Path | None) -> Collection | InputError:
    """A spreadsheet that is broken stops the search, since it may be the one that was meant."""
    try:
        return read_table(table, columns, labelled=True, within=within)
    except InputError as error:
        if isinstance(error, MissingColumn) or not _likely([table]):
            return error
        raise


def _likely(tables: list[Path]) -> list[Path]:
    return [table for table in tables if table.suffix.lower() not in _SELDOM_TABLES]


def _seldom(tables: list[Path]) -> list[Path]:
    """Text and JSON files, unless they are so many that they must be notes on single photos."""
    others = [table for table in tables if table.suffix.lower() in _SELDOM_TABLES]
    return others if len(others) <= _MOST_TRIED else []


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
    written = own_outputs(folder, folder_entries(folder))
    tables = (entry for entry in entries if is_table(entry) and not re.search("submission", entry.name, re.IGNORECASE))
    return [table for table in tables if (table.name in written) == own]


def _entries(folder: Path) -> list[Path]:
    try:
        entries = [folder / name for name in folder_entries(folder) if not is_clutter(name)]
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    return sorted(entries, key=lambda entry: natural_order(entry.name))

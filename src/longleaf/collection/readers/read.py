"""The door: folders, tables, ZIP files and data frames all become one photo table here."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from longleaf.collection.class_names import (
    looks_like_a_date,
    name_key,
    original_names,
    remarks_on_names,
    tidy_name,
    usual_spellings,
)
from longleaf.collection.photos.capture import remarks_on_frames
from longleaf.collection.plants import NUMBERED_IN
from longleaf.collection.readers.columns import Columns
from longleaf.collection.readers.folders import folder_photos
from longleaf.collection.readers.layouts import archive_table, is_table, read_folder
from longleaf.collection.readers.locate import Locator
from longleaf.collection.readers.own_answers import HOW_TO_CHECK, UNCHECKED
from longleaf.collection.readers.rows import read_table, sheet_collection
from longleaf.collection.readers.sheets import frame_sheet
from longleaf.collection.readers.walk import is_archive
from longleaf.collection.table import Collection
from longleaf.errors import InputError, counted
from longleaf.storage.archives import is_folder
from longleaf.storage.files import PathLike, existing

Data: TypeAlias = PathLike | pd.DataFrame


def read_collection(
    data: Data | Iterable[Data], columns: Columns | None = None, *, test: Data | None = None, merge_names: bool = True
) -> Collection:
    """Read labelled photos from one source, or from several as one collection.

    With `merge_names`, labels that differ only in case or spacing are one class. Where several sources list one
    file, the last gives its label.
    """
    sources, columns = as_sources(data), columns or Columns()
    collection = _read_sources(sources, columns)
    if test is not None:
        collection = collection.drop(collection.in_split("test"), "another collection is the test split")
        outside = _read_labelled(test, replace(columns, root=None))
        collection = Collection.concatenate([collection, outside.with_split(outside.usable, "test")])
        sources.append(test)
    _check_options_apply(sources, columns, collection)
    return _with_class_names(collection, merge_names)


def read_each(sources: list[Data], columns: Columns, *, merge_names: bool) -> Collection:
    """Every row of every source, for the ledger to settle. `source_numbers` are places in `sources`.

    A source may hold no usable photo, since it may only withdraw some, or name files that are gone.
    """
    parts = (_read_source(source, columns) for source in sources)
    numbered = [replace(part, source_numbers=np.full(len(part), number)) for number, part in enumerate(parts)]
    collection = Collection.concatenate(numbered)
    _check_options_apply(sources, columns, collection)
    return _with_class_names(collection, merge_names)


def read_photos(sources: Data | Iterable[Data], columns: Columns | None = None) -> Collection:
    """Read photos that need no labels, from files, folders, tables and ZIP files."""
    given, parts, files = as_sources(sources), [], []
    for number, source in enumerate(given):
        part = _read_unlabelled(source, columns or Columns())
        if isinstance(part, Path):  # there may be millions, which are one part
            files.append(str(part))
        else:
            parts += [Collection.of(files), replace(part, source_numbers=np.full(len(part), number))]
            files = []
    photos = _naming_the_tables(Collection.concatenate([*parts, Collection.of(files)]))
    if not len(photos):
        raise InputError(f"No photos in {', '.join(map(describe, given)) or 'the empty list'}.")
    return photos


def as_sources(sources: Data | Iterable[Data]) -> list[Data]:
    return [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)


def short_name(data: Data | Iterable[Data]) -> str:
    names = ("Photo collection" if isinstance(one, pd.DataFrame) else existing(one).name for one in as_sources(data))
    return " + ".join(dict.fromkeys(names))


def describe(data: Data) -> str:
    return "the data frame" if isinstance(data, pd.DataFrame) else str(data)


def _read_sources(sources: list[Data], columns: Columns) -> Collection:
    if not sources:
        raise InputError("No folder or table was given.")
    collection = _read_labelled(sources[0], columns, may_be_empty=len(sources) > 1)
    for source in sources[1:]:
        later, first = _read_labelled(source, columns, may_be_empty=True), collection.source_numbers.max(initial=0) + 1
        collection = _followed_by(collection, replace(later, source_numbers=first + later.source_numbers))
    if not collection.usable.any():
        raise no_labelled_photos(", ".join(map(describe, sources)), collection)
    return collection


def _followed_by(earlier: Collection, later: Collection) -> Collection:
    """A file that both list keeps one row, with the later label and whatever either says of its relatives and split."""
    row_of = {later.paths[row]: row for row in np.flatnonzero(later.usable)}
    old = np.array([row for row in np.flatnonzero(earlier.usable) if earlier.paths[row] in row_of], int)
    both = Collection.concatenate([earlier, later])
    new = np.array([len(earlier) + row_of[path] for path in earlier.paths[old]], int)
    merged = {}
    for name in ("observations", "groups", "sites", "splits", "taken_at"):
        merged[name] = (cells := getattr(both, name).copy())
        cells[new] = np.where(cells[new] == "", cells[old], cells[new])
    held_by_longleaf = both.held_by_longleaf.copy()
    held_by_longleaf[new] |= both.held_by_longleaf[old] & (both.splits[new] == "")
    changed = sum(name_key(a) != name_key(b) for a, b in zip(both.labels[old], both.labels[new], strict=True))
    remarks = [f"A later source gives another label to {counted(changed, 'photo')}, and that label stands."]
    both = replace(both, **merged, held_by_longleaf=held_by_longleaf).with_remarks(remarks if changed else [])
    return both.take(np.setdiff1d(np.arange(len(both)), old))


def _read_labelled(data: Data, columns: Columns, *, may_be_empty: bool = False) -> Collection:
    """With `may_be_empty`, answers of which none is checked yet are no error."""
    collection = _read_source(data, columns)
    if not collection.usable.any() and not (may_be_empty and (collection.reasons == UNCHECKED).any()):
        raise no_labelled_photos(describe(data), collection)
    return collection


def _read_source(data: Data, columns: Columns) -> Collection:
    if isinstance(data, pd.DataFrame):
        collection = _read_frame(data, columns, labelled=True)
    elif is_archive(path := existing(data)):
        collection = read_folder(path, columns)
        collection = replace(collection, sources=(path, *collection.sources))
    else:
        collection = read_folder(path, columns) if is_folder(path) else read_table(path, columns, labelled=True)
    collection = collection.drop(collection.labels == "", "no label")
    return collection.with_remarks(remarks_on_frames(collection.paths[collection.usable]))


def no_labelled_photos(where: str, collection: Collection) -> InputError:
    hint = "Put the photos in a folder for each class, or give a table of them (with --root, if they lie elsewhere)."
    if (collection.reasons == UNCHECKED).any():
        hint = f"Longleaf's own answers are not labels. {HOW_TO_CHECK}"
    why = collection.why_dropped() or "it is empty, or holds only what Longleaf wrote"
    return InputError(f"No labelled photos in {where}: {why}. {hint}")


def _read_unlabelled(data: Data, columns: Columns) -> Collection | Path:
    """Or the path, of what can only be a photo."""
    if isinstance(data, pd.DataFrame):
        return _read_frame(data, columns, labelled=False)
    path = existing(data)
    if is_archive(path):
        photos = archive_table(path, columns) or folder_photos(path)
        return replace(photos, sources=(path, *photos.sources))
    if is_table(path):
        return read_table(path, columns, labelled=False)
    return folder_photos(path) if is_folder(path) else path


def _naming_the_tables(photos: Collection) -> Collection:
    """Where several tables number their plants, the answers must say whose plant 1 a row shows."""
    if len(set(photos.numbered_in) - {""}) < 2:
        return photos
    return replace(photos, own_columns={**photos.own_columns, NUMBERED_IN: photos.numbered_in})


def _read_frame(frame: pd.DataFrame, columns: Columns, *, labelled: bool) -> Collection:
    root = Path.cwd() if columns.root is None else existing(columns.root)
    return sheet_collection(frame_sheet(frame), Locator(root), columns, labelled=labelled)


def _check_options_apply(sources: list[Data], columns: Columns, collection: Collection) -> None:
    """Among several sources, each option need suit only some."""
    paths = [existing(source) for source in sources if not isinstance(source, pd.DataFrame)]
    names = ", ".join(map(describe, sources))
    if columns.label_level is not None and not any(is_folder(path) or is_archive(path) for path in paths):
        raise InputError(
            f"--label-level is for folders, but {names} is a table. Choose its labels with --label-column."
        )
    if columns.names_a_column and len(paths) == len(sources) and not any(map(is_table, collection.sources)):
        read_as = "read by its folders, as --label-level asks" if columns.label_level else "a folder without a table"
        raise InputError(f"A column was named, but {names} is {read_as}.")


def _with_class_names(collection: Collection, merge_names: bool) -> Collection:
    labels = collection.labels
    collection = collection.relabelled(
        usual_spellings(labels) if merge_names else {name: tidy_name(name) for name in set(labels)}
    )
    names = set(collection.labels)
    if dates := set(filter(looks_like_a_date, names)):
        collection = collection.relabelled(original_names(dates, names - dates))
    return collection.with_remarks(remarks_on_names(collection.class_sizes()))

"""The door: folders, tables and data frames all become one photo table here."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from longleaf.collection.names import tidy_name, usual_spellings
from longleaf.collection.table import Collection
from longleaf.collection.tables.columns import Columns
from longleaf.collection.tables.folders import SPLIT_NAMES, labelled_rows, photo_rows
from longleaf.collection.tables.locate import Locator
from longleaf.collection.tables.sheets import SHEET_SUFFIXES, Sheet, cell_text, read_sheet
from longleaf.errors import InputError, listed, unknown_name
from longleaf.files import PathLike, existing

Data: TypeAlias = PathLike | pd.DataFrame
_SPLITS = {"": "", "dropped": "dropped", **SPLIT_NAMES}
_NO_ID = ("-1", "NA", "N/A", "nan", "NaN", "null", "NULL", "None")


def read_collection(
    data: Data | Iterable[Data], columns: Columns | None = None, *, merge_names: bool = True
) -> Collection:
    """Read labelled photos. With `merge_names`, labels that differ only in case or spacing are one class."""
    parts = [_read_labelled(source, columns or Columns()) for source in as_sources(data)]
    if not parts:
        raise InputError("No folder or table was given.")
    return _with_class_names(Collection.concatenate(parts), merge_names)


def _with_class_names(collection: Collection, merge_names: bool) -> Collection:
    labels = collection.labels
    return collection.relabelled(
        usual_spellings(labels) if merge_names else {name: tidy_name(name) for name in set(labels)}
    )


def _read_labelled(data: Data, columns: Columns) -> Collection:
    if isinstance(data, pd.DataFrame) or not existing(data).is_dir():
        collection = photo_table(_table_rows(data, columns, labelled=True))
    else:
        collection = _read_folder(existing(data), columns)
    collection = collection.drop(collection.labels == "", "no label")
    if not collection.usable.any():
        why = collection.why_dropped() or "it is empty"
        hint = (
            "Put the photos in a folder for each class, or give a table of them (with --root, if they lie elsewhere)."
        )
        raise InputError(f"No labelled photos in {describe(data)}: {why}. {hint}")
    return collection


def photo_table(rows: list[dict[str, str]]) -> Collection:
    arrays = {
        "labels": "label",
        "observations": "observation",
        "groups": "group",
        "splits": "split",
        "reasons": "reason",
        "genus": "genus",
        "family": "family",
    }
    return Collection.of(
        [row["path"] for row in rows], **{name: [row.get(role, "") for row in rows] for name, role in arrays.items()}
    )


def read_with_test(
    data: Data | Iterable[Data], test: Data | None, columns: Columns, *, merge_names: bool
) -> Collection:
    """Read a collection, and another as its test split in place of any that it has."""
    collection = read_collection(data, columns, merge_names=merge_names)
    if test is None:
        return collection
    collection = collection.drop(collection.in_split("test"), "another collection is the test split")
    outside = read_collection(test, replace(columns, root=None), merge_names=merge_names)
    return _with_class_names(
        Collection.concatenate([collection, outside.with_split(outside.usable, "test")]), merge_names
    )


def read_photos(sources: Data | Iterable[PathLike], columns: Columns | None = None) -> Collection:
    """Read photos that need no labels, from files, folders and tables."""
    given, rows = as_sources(sources), []
    for source in given:
        if isinstance(source, pd.DataFrame) or _is_sheet(existing(source)):
            rows += _table_rows(source, columns or Columns(), labelled=False)
        else:
            path = existing(source)
            rows += photo_rows(path) if path.is_dir() else [{"path": str(path)}]
    if not rows:
        raise InputError(f"No photos in {', '.join(map(describe, given)) or 'the empty list'}.")
    return photo_table(rows)


def as_sources(sources: Data | Iterable[Data]) -> list[Data]:
    return [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)


def short_name(data: Data) -> str:
    return "Photo collection" if isinstance(data, pd.DataFrame) else existing(data).name


def describe(data: Data) -> str:
    return "the data frame" if isinstance(data, pd.DataFrame) else str(data)


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() in SHEET_SUFFIXES and not path.is_dir()


def _read_folder(folder: Path, columns: Columns) -> Collection:
    """Class folders; or, where the folders give no classes, the one table that lies beside the photos."""
    table = photo_table(labelled_rows(folder))
    sheets = sorted(
        path for path in folder.iterdir() if _is_sheet(path) and path.suffix != ".txt" and path.name[0] not in ".~"
    )
    chosen = columns.path_column or columns.label_column or columns.group_column or columns.observation_column
    if sheets and (chosen or not _has_class_folders(table, folder)):
        if len(sheets) > 1:
            raise InputError(f"{folder} holds several tables: {listed(p.name for p in sheets)}. Give the one to use.")
        return photo_table(_table_rows(sheets[0], columns, labelled=True))
    if chosen:
        raise InputError(f"A column was named, but {folder} is a folder without a table.")
    return table


def _has_class_folders(table: Collection, folder: Path) -> bool:
    """Not so for `images/`, for `train_images/` beside `test_images/`, or for PlantCLEF's one `data/`."""
    rows, start = table.take(table.usable), len(os.path.join(folder, ""))
    tops = {path[start:].partition(os.sep)[0] for path in rows.paths}
    names = {label.lower() for label in rows.labels}
    several = len(tops) > 1 or (rows.splits != "").any()
    return several and not all(re.search("images|photos", name) or name in SPLIT_NAMES for name in names)


def _table_rows(source: Data, columns: Columns, *, labelled: bool) -> list[dict[str, str]]:
    if isinstance(source, pd.DataFrame):
        cells = [
            ["" if pd.isna(value) else cell_text(value) for value in row] for row in source.itertuples(index=False)
        ]
        sheet, locator = (
            Sheet([str(name) for name in source.columns], cells, range(1, len(cells) + 1)),
            Locator(Path.cwd()),
        )
    else:
        path = existing(source)
        sheet, locator = read_sheet(path, columns.rate_header), Locator(path.parent, path.stem)
    if columns.root is not None:
        locator.root = existing(columns.root)

    where = describe(source)
    needed, extra = (["path", "label"], ["group", "split", "genus", "family"]) if labelled else (["path"], [])
    found = {role: columns.require(sheet, role, source=where) for role in needed}
    found |= {role: i for role in ["observation", *extra] if (i := columns.find(sheet, role, source=where)) is not None}

    rows = []
    for line, cells_of_row in zip(sheet.lines, sheet.rows, strict=True):
        row = {role: cells_of_row[column] for role, column in found.items()}
        row["path"], row["reason"] = locator.locate(row["path"], row.get("label", ""))
        split = row.get("split", "").lower()
        if split not in _SPLITS:
            raise InputError(
                f"{where}, line {line}: {unknown_name('split', split, ('train', 'val', 'test', 'dropped'))}"
            )
        row["split"] = _SPLITS[split]
        if split == "dropped":
            row["reason"] = "marked as dropped in the table"
        row |= {role: "" for role in ("observation", "group") if row.get(role) in _NO_ID}
        rows.append(row)
    return rows

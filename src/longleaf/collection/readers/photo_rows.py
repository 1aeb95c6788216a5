"""A row and a file for each photo, from a table that may give a plant's photos in several columns or in one cell."""

import re
from dataclasses import replace
from typing import NamedTuple

from longleaf.collection.photos.formats import PHOTO_SUFFIXES
from longleaf.collection.readers.cells import is_placeholder
from longleaf.collection.readers.columns import columns_named, holds_files, is_other_picture
from longleaf.collection.readers.locate import SEVERAL_FILES, Locator, local_path
from longleaf.collection.readers.sheets import Sheet
from longleaf.collection.readers.walk import is_photo_name

_AFTER_A_NAME = "|".join(f"(?<={re.escape(suffix)})" for suffix in PHOTO_SUFFIXES)
_BETWEEN_NAMES = re.compile(rf"(?:{_AFTER_A_NAME})\s*[|;,\n]\s*|\s+\|\s+", re.IGNORECASE)


class Found(NamedTuple):
    paths: list[str]
    reasons: list[str]  # where there is no such file


def without_other_traits(sheet: Sheet) -> Sheet:
    """Field Book's database format has a row for each value of each trait, and only some of them are photos."""
    if not {"trait", "value"} <= set(sheet.keys):
        return sheet
    rows = [row for row, cell in enumerate(sheet.cells(sheet.keys.index("value"))) if is_photo_name(cell)]
    if not rows:
        return sheet
    return replace(sheet, rows=[sheet.rows[row] for row in rows], lines=[sheet.lines[row] for row in rows])


def more_photo_columns(sheet: Sheet, path: int, locator: Locator) -> list[int]:
    """The columns beside `path` that name other photos, of which at least one is here."""

    def adds_photos(column: int) -> bool:
        beside_path = sheet.keys[path] == "path" and not re.fullmatch(r"(path|photo|image)\d+", sheet.keys[column])
        if column == path or beside_path or is_other_picture(sheet, column) or not holds_files(sheet, column):
            return False
        others = [row[column] for row in sheet.rows if row[column] and not _same_file(row[column], row[path])]
        _, reasons = locator.locate([_BETWEEN_NAMES.split(cell)[0] for cell in others], [""] * len(others))
        return "" in reasons or SEVERAL_FILES in reasons

    return list(filter(adds_photos, range(len(sheet.header))))


def with_a_row_a_photo(sheet: Sheet, path: int, more: list[int]) -> Sheet:
    """Each photo stands in the column `path`. Those of one row keep its line."""
    if not more and not re.search("[|;,\n]", "".join(sheet.cells(path))):
        return sheet
    lines, rows = [], []
    for line, row in zip(sheet.lines, sheet.rows, strict=True):
        names = dict.fromkeys(name for column in (path, *more) for name in _BETWEEN_NAMES.split(row[column]))
        for name in [name for name in names if not is_placeholder(name)] or [""]:
            lines.append(line)
            rows.append([*row[:path], name, *row[path + 1 :]])
    return replace(sheet, lines=lines, rows=rows)


def find_photos(sheet: Sheet, path: int, locator: Locator, labels: list[str]) -> Found:
    """A column of folders says which of the files of one name is meant, unless it leads to none at all."""
    names = sheet.cells(path)
    folders = [column for column in columns_named(sheet, "folder") if column != path][:1]
    if folders and not any(re.search(r"[/\\]", name) for name in names):
        tops = [column for column, key in enumerate(sheet.keys) if key == "rootfolder"]  # Timelapse's
        choices = [_inside(sheet, folders, names), *(_inside(sheet, [top, *folders], names) for top in tops)]
        best = max(
            (Found(*locator.locate(choice, labels)) for choice in choices), key=lambda one: one.reasons.count("")
        )
        if "" in best.reasons or len(set(choices[0])) > len(set(names)):
            return best
    found = Found(*locator.locate(names, labels))
    if "uuid" in sheet.keys and any(found.reasons):  # KoboToolbox has a folder for each submission
        within = Found(*locator.locate(_inside(sheet, [sheet.keys.index("uuid")], names), labels))
        for row in (row for row, reason in enumerate(within.reasons) if not reason):
            found.paths[row], found.reasons[row] = within.paths[row], ""
    return found


def _inside(sheet: Sheet, folders: list[int], names: list[str]) -> list[str]:
    return [
        name and "/".join([*(row[column] for column in folders if row[column]), name])
        for row, name in zip(sheet.rows, names, strict=True)
    ]


def _same_file(*cells: str) -> bool:
    """Whether one path ends with the other, as where a table gives both a file's path and its name."""
    short, long = sorted(("/" + local_path(cell).replace("\\", "/").lower().lstrip("./") for cell in cells), key=len)
    return long.endswith(short)

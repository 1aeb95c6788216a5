"""Which column of a table is which."""

import re
from dataclasses import dataclass, fields
from typing import Any

from longleaf.collection.tables.folders import is_photo_name
from longleaf.collection.tables.sheets import Sheet
from longleaf.errors import InputError, listed
from longleaf.files import PathLike

# The usual names of each column, best first. Names on one level are equally good, so two of them are ambiguous.
_USUAL = {
    "path": [
        "path",
        "filepath imagepath imgpath photopath localpath localfile localfilename file filename imagefile imagefilename "
        "imagename photofile photoname image img photo picture",
        "mediaid imageid photoid",
        "id",
    ],
    "label": [
        "label",
        "classid",
        "labels class classname category species speciesname scientificname taxon taxonname disease",
        "commonname speciesguess speciesid categoryid taxonid target",
    ],
    "observation": ["observation observationid obsid"],
    "group": ["group groupid"],
    "split": ["split"],
    "genus": ["genus taxongenusname"],
    "family": ["family taxonfamilyname"],
    "count": ["count counts", "n photos images number size total"],
}
_LEVELS = {role: [level.split() for level in levels] for role, levels in _USUAL.items()}
_NAMES_OF_CLASSES = ["species", "speciesname", "scientificname", "classname"]
_ALL_NAMES = {role: {name for level in levels for name in level} for role, levels in _LEVELS.items()}


@dataclass(frozen=True, kw_only=True)
class Columns:
    """What to read from a table where the usual names don't settle it. An empty name turns a column off."""

    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    observation_column: str | None = None
    label_level: int | str | None = None  # the folder level that names the classes, or several, as in `1+2`
    root: PathLike | None = None  # the folder that the paths start from

    def rate_header(self, cells: list[str]) -> int:
        """How many of the columns that Longleaf knows a row would name, were it the header."""
        keys = {_key(cell) for cell in cells}
        return sum(
            bool(keys & ({_key(chosen)} if (chosen := self._chosen(role)) else names))
            for role, names in _ALL_NAMES.items()
        )

    def names_role(self, cell: str, role: str) -> bool:
        return _key(cell) in _ALL_NAMES[role]

    def find(self, sheet: Sheet, role: str, *, source: object) -> int | None:
        keys, chosen = [_key(name) for name in sheet.header], self._chosen(role)
        if chosen == "":
            return None
        for level in [[_key(chosen)]] if chosen else _LEVELS[role]:
            found = [column for column, key in enumerate(keys) if key in level]
            if role == "path" and not chosen:
                found = _with_file_names(sheet, found, widen=level != ["path"])
            elif role == "group" and not chosen and _key(self.label_column or "") in level:
                return None
            if len(found) > 1 and any(len({row[column] for column in found}) > 1 for row in sheet.rows):
                names = listed(sheet.header[column] for column in found)
                raise InputError(f"{source}: more than one column could be the {role}: {names}. {self._remedy(role)}")
            if found:
                return _named_label(sheet, keys, found[0]) if role == "label" and not chosen else found[0]
        if chosen:
            raise self._missing(sheet, role, source)
        return None

    def require(self, sheet: Sheet, role: str, *, source: object) -> int:
        column = self.find(sheet, role, source=source)
        if column is None:
            raise self._missing(sheet, role, source)
        return column

    def _missing(self, sheet: Sheet, role: str, source: object) -> InputError:
        names = listed(filter(None, sheet.header), 20)
        return InputError(f"{source} has no '{self._chosen(role) or role}' column, only {names}. {self._remedy(role)}")

    def _remedy(self, role: str) -> str:
        option = f", or name it with --{role}-column" if hasattr(self, f"{role}_column") else ""
        return f"Head just one column '{role}'{option}."

    def _chosen(self, role: str) -> str | None:
        return getattr(self, f"{role}_column", None)


def take_columns(options: dict[str, Any]) -> Columns:
    """Remove the table options from a function's keyword arguments."""
    return Columns(**{field.name: options.pop(field.name, None) for field in fields(Columns)})


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _with_file_names(sheet: Sheet, found: list[int], *, widen: bool) -> list[int]:
    """Prefer columns that hold local photo names: an export has ids and web addresses beside them."""

    def holds_files(column: int) -> bool:
        values = [row[column] for row in sheet.rows[:1000] if row[column]]
        return sum(is_photo_name(value) and "://" not in value for value in values) > len(values) / 2

    others = range(len(sheet.header)) if widen else []
    return [i for i in found if holds_files(i)] or [i for i in others if holds_files(i)] or found


def _named_label(sheet: Sheet, keys: list[str], label: int) -> int:
    """Where `label` only numbers the classes that another column names, as in DeepWeeds, take the names."""
    if keys[label] == "label" and all(row[label].isdecimal() for row in sheet.rows if row[label]):
        for column in (i for i, key in enumerate(keys) if key in _NAMES_OF_CLASSES):
            pairs = {(row[label], row[column]) for row in sheet.rows if row[label]}
            if len(pairs) == len({number for number, _ in pairs}) == len({name for _, name in pairs if name}):
                return column
    return label

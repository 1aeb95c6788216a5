"""Which column of a table is which."""

import itertools
import re
from dataclasses import dataclass

from longleaf.collection.readers.cells import plain_key
from longleaf.collection.readers.locate import local_path
from longleaf.collection.readers.sheets import Sheet
from longleaf.collection.readers.walk import is_photo_name
from longleaf.errors import InputError, listed
from longleaf.storage.files import PathLike

_SITE_NOUNS = ("site", "farm", "field", "orchard", "plot", "quadrat", "transect", "location", "locality")
# The usual names of each column, best first. Names on one level are equally good, so two of them are ambiguous.
_USUAL = {
    "path": [
        "path",
        "filepath imagepath imgpath photopath localpath localfile localfilename file filename imagefile imagefilename "
        "imagename photofile photoname image img photo picture sourcefile",
        "mediaid imageid photoid",
        "id",
    ],
    "label": [
        "label",
        "classid",
        "labels class classname category species speciesname scientificname taxon taxonname disease",
        "choice choices acceptedscientificname",
        "commonname speciesguess speciesid categoryid taxonid target",
        "vernacularname",
    ],
    "observation": ["observation observationid obsid", "gbifid", "occurrenceid"],
    "group": ["group groupid"],
    "split": ["split"],
    "genus": ["genus taxongenusname"],
    "family": ["family taxonfamilyname"],
    "count": ["count counts", "n photos images number size total", "share prior proportion frequency percent weight"],
}
# Columns that are only guessed at. They never make a row the header, and two of them are no error.
_GUESSED = {
    "site": [
        " ".join(
            f"{before}{noun}{after}"
            for before in ("", "study", "sampling", "trial", "field")
            for after in ("", "id", "name", "code", "no", "nr", "number")
            if (noun, after) not in (("field", "number"), ("field", "no"))  # a collector's number for one specimen
        )
        for noun in _SITE_NOUNS
    ],
    "taken_at": [
        "takenat datetaken datetimeoriginal capturedat",
        "observedon eventdate dateobserved",
        "datetime date timestamp",
        "datetimeutc dateutc timestamputc timeutc utctime utc datetimegmt timeobservedat",
    ],
    "recorded_at": ["today", "start starttime", "createdat creationdate"],  # in a form's export
    "folder": ["relativepath", "subfolder subdirectory", "folder foldername directory dir dirname", "path filepath"],
    "subset": ["set subset partition dataset"],
    "checked": ["checked confirmed verified reviewed corrected"],
    "checked_by": ["checkedby confirmedby verifiedby reviewedby correctedby"],
}
_LEVELS = {role: [level.split() for level in levels] for role, levels in (_USUAL | _GUESSED).items()}
_ALL_NAMES = {role: {name for level in levels for name in level} for role, levels in _LEVELS.items()}
_NAMES_OF_CLASSES = ["species", "speciesname", "scientificname", "classname"]
_DARWIN_CORE = {"gbifid", "occurrenceid", "basisofrecord", "acceptedscientificname", "taxonrank", "kingdom", "phylum"}
_DARWIN_CORE_LABELS = [["label"], ["species"], ["acceptedscientificname"], ["scientificname"], ["vernacularname"]]
# Headers of photo names that are no further photo of the plant.
_OTHER_PICTURES = re.compile("mask|label|annot|depth|thumb|preview|original|source(?!file)|^old|signature")
_ENDINGS_OF_THE_RANK_CLASS = ("opsida", "phyceae", "mycetes")


class MissingColumn(InputError):
    """The table is sound, but is no table of photos or of their labels."""


@dataclass(frozen=True, kw_only=True)
class Columns:
    """What to read from a table where the usual names don't settle it. An empty name turns a column off."""

    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    observation_column: str | None = None
    label_level: int | str | None = None  # the folder level that names the classes, or several, as in `1+2`
    root: PathLike | None = None  # the folder that the paths start from

    @property
    def names_a_column(self) -> bool:
        return any((self.path_column, self.label_column, self.group_column, self.observation_column))

    def rate_header(self, cells: list[str]) -> int:
        """How many of the columns that Longleaf knows a row would name, were it the header."""
        keys = set(map(plain_key, cells))
        return sum(
            bool(keys & ({plain_key(chosen)} if (chosen := self._chosen(role)) else _ALL_NAMES[role]))
            for role in _USUAL
        )

    def find(self, sheet: Sheet, role: str) -> int | None:
        chosen = self._chosen(role)
        if chosen == "":
            return None
        if role == "path" and not chosen and (with_files := _with_file_names(sheet)) is not None:
            return with_files
        keys = list(map(plain_key, sheet.header)) if plain_key(chosen or "") not in sheet.keys else sheet.keys
        for level in [[plain_key(chosen)]] if chosen else _levels(sheet, role):
            found = [column for column, key in enumerate(keys if chosen else sheet.keys) if key in level]
            if role == "group" and not chosen and plain_key(self.label_column or "") in level:
                return None
            if len(found) > 1 and any(len({row[column] for column in found}) > 1 for row in sheet.rows):
                names = listed(sheet.header[column] for column in found)
                raise InputError(
                    f"{sheet.source}: more than one column could be the {role}: {names}. {self._remedy(role)}"
                )
            if found:
                return _named_label(sheet, found[0]) if role == "label" and not chosen else found[0]
        if chosen:
            raise self.missing(sheet, role)
        return None

    def require(self, sheet: Sheet, role: str) -> int:
        column = self.find(sheet, role)
        if column is None:
            raise self.missing(sheet, role)
        return column

    def missing(self, sheet: Sheet, role: str) -> MissingColumn:
        names = listed(filter(None, sheet.header), 20)
        return MissingColumn(
            f"{sheet.source} has no '{self._chosen(role) or role}' column, only {names}. {self._remedy(role)}"
        )

    def _remedy(self, role: str) -> str:
        option = f", or name it with --{role}-column" if hasattr(self, f"{role}_column") else ""
        return f"Head just one column '{role}'{option}."

    def _chosen(self, role: str) -> str | None:
        return getattr(self, f"{role}_column", None)


def names_role(cell: str, role: str) -> bool:
    return plain_key(cell) in _ALL_NAMES[role]


def columns_named(sheet: Sheet, role: str) -> list[int]:
    """Every column that has one of the role's usual names, best first."""
    return [column for level in _LEVELS[role] for column, key in enumerate(sheet.keys) if key in level]


def _levels(sheet: Sheet, role: str) -> list[list[str]]:
    if role != "label":
        return _LEVELS[role]
    # Darwin Core has several names for the species, and its `class` is a rank.
    classes = {row[column].lower() for column, key in enumerate(sheet.keys) if key == "class" for row in sheet.rows}
    is_rank = any(name.endswith(_ENDINGS_OF_THE_RANK_CLASS) for name in classes)
    if is_rank or _DARWIN_CORE.intersection(sheet.keys):
        filled = {key for column, key in enumerate(sheet.keys) if key in _ALL_NAMES[role] and any(sheet.cells(column))}
        others = [[name for name in level if name != "class"] for level in _LEVELS[role]]
        if filled.intersection(("disease", "category", "classid")):  # these may be what the table is about
            return [*others, ["class"]]
        return [*(level for level in _DARWIN_CORE_LABELS if level[0] in filled), *others, ["class"]]
    return _LEVELS[role]


def holds_files(sheet: Sheet, column: int) -> bool:
    """Whether most cells name a photo here: an export has ids and web addresses beside such a column."""
    values = [local_path(cell) for cell in itertools.islice(filter(None, (row[column] for row in sheet.rows)), 1000)]
    return sum(is_photo_name(value) and "://" not in value for value in values) > len(values) / 2


def _with_file_names(sheet: Sheet) -> int | None:
    """The likeliest column of photo names. Beside a column `path`, which may hold ids, it takes a usual name."""
    others = [] if "path" in sheet.keys else sorted(range(len(sheet.keys)), key=lambda i: is_other_picture(sheet, i))
    return next((column for column in (*columns_named(sheet, "path"), *others) if holds_files(sheet, column)), None)


def is_other_picture(sheet: Sheet, column: int) -> bool:
    return bool(_OTHER_PICTURES.search(sheet.keys[column]))


def _named_label(sheet: Sheet, label: int) -> int:
    """Where `label` only numbers the classes that another column names, as in DeepWeeds, take the names."""
    if sheet.keys[label] == "label" and all(row[label].isdecimal() for row in sheet.rows if row[label]):
        for column in (i for i, key in enumerate(sheet.keys) if key in _NAMES_OF_CLASSES):
            pairs = {(row[label], row[column]) for row in sheet.rows if row[label]}
            if len(pairs) == len({number for number, _ in pairs}) == len({name for _, name in pairs if name}):
                return column
    return label

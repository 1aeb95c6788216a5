"""The table of what a person has decided. The file is the only record, and they may edit it at any time."""

import os
import stat
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock

from longleaf.apps.review.editable import SEPARATORS, EditableTable
from longleaf.apps.review.label_changes import UNDECIDED, Aside, Decision, History
from longleaf.collection import Collection, Columns
from longleaf.collection.readers.cells import plain_key
from longleaf.collection.readers.label_columns import read_labels
from longleaf.collection.readers.locate import Locator
from longleaf.collection.readers.own_answers import holds_answers
from longleaf.collection.readers.rows import sheet_collection
from longleaf.collection.readers.sheets import Sheet
from longleaf.errors import InputError
from longleaf.storage.files import read_bytes, spreadsheet_text
from longleaf.storage.output_record import holding

_ASIDE_COLUMN = "set_aside"
_ASIDES: dict[str, Aside] = {"skipped": "skipped", "unusable": "unusable"}


class FileUnavailable(InputError):
    """The file cannot be read or written just now. The same call may work later."""


class RefusedName(InputError):
    """A name that a reader of the file would take for something else."""


class LabelFile:
    """Reads and writes the decisions in the table. A photo is identified by its real path, with links resolved."""

    def __init__(self, path: Path, label_column: str | None = None) -> None:
        if path.suffix.lower() not in SEPARATORS:
            raise InputError(f"--labels must be a .csv or .tsv file, not {path.name}. Excel opens and saves both.")
        self.path, self._columns = path.parent.resolve() / path.name, Columns(label_column=label_column)
        self.decisions: dict[str, Decision] = {}  # in the order of the rows
        self.collection = Collection.of([])  # as it was last read
        self.version = 0  # rises with each change
        self._table = EditableTable.new(self.path, ["path", label_column or "label"])
        self._places = {"path": 0, "label": 1}  # of columns
        self._photos: list[str] = []  # of each row
        self._content = b""
        self._added: set[str] = set()  # the photos whose rows hold nothing but what was saved here
        self.history = History()
        self.refresh()

    def refresh(self) -> None:
        """Read the file again, if another program has changed it."""
        try:
            content = read_bytes(self.path, most_mb=200) if self.path.exists() else b""
            if content == self._content:
                return
            if not content:  # as it is for a moment while a spreadsheet saves
                raise InputError(f"{self.path} is gone or empty. Put it back, or start the review again.")
            before = self.decisions
            self._take(EditableTable.read(self.path, self._columns))
        except InputError as error:
            raise FileUnavailable(str(error)) from error
        if self._content:
            self.history.note_edits(before, self.decisions)
        self._content, self._added = content, set()
        self.version += 1

    def of(self, photo: str) -> Decision:
        return self.decisions.get(photo, UNDECIDED)

    def save(self, decisions: Mapping[str, Decision], cells: Mapping[str, Mapping[str, str]]) -> None:
        """Write all the decisions or none. Call `refresh` first. `cells` fill the other columns of a new row."""
        table, places, photos = self._table.copy(), dict(self._places), list(self._photos)
        rows = [row for row, photo in enumerate(photos) if photo in decisions]
        added = [photo for photo in decisions if photo not in self.decisions and decisions[photo] != UNDECIDED]
        photos += added
        rows += [table.add_row() for _ in added]

        def put(row: int, column: str, text: str) -> None:
            if text and column not in places:
                places[column] = table.add_column(column)
            if column in places:
                table.put(row, places[column], text)

        for row in rows:
            if photos[row] in added:
                for column, text in cells[photos[row]].items():
                    put(row, column, self._as_written(text) if column == "path" else text)
            put(row, "label", decisions[photos[row]].label)
            put(row, _ASIDE_COLUMN, decisions[photos[row]].aside)
        self._check_names(table.sheet(), places["path"], {row: decisions[photos[row]].label for row in rows})
        undone = {photo for photo in self._added.intersection(decisions) if decisions[photo] == UNDECIDED}
        table.remove_rows([row for row in rows if photos[row] in undone])
        self._write(table.text())

        self.history.note_saved({photo: self.of(photo) for photo in decisions})
        self._table, self._places, self._photos = table, places, [photo for photo in photos if photo not in undone]
        self._added = self._added.union(added) - undone
        self.decisions = {photo: decisions.get(photo) or self.decisions[photo] for photo in self._photos}
        self.version += 1

    def vanished(self) -> dict[str, Decision]:
        """The decisions that an older copy of the file has undone, until the person says what to do about them."""
        return self.history.vanished

    def forget_vanished(self) -> None:
        self.history.vanished = {}
        self.version += 1

    def _take(self, table: EditableTable) -> None:
        sheet = table.sheet()
        if holds_answers(sheet):
            raise InputError(
                f"{self.path} holds a model's answers, and --labels holds only what a person decided. "
                "Give it as PHOTOS, and choose a new file for --labels."
            )
        path = self._columns.require(sheet, "path")
        if self._columns.find(sheet, "label") is None and not self._has_a_column_a_class(sheet, path):
            table.add_column(self._columns.label_column or "label")
            sheet = table.sheet()
        collection = sheet_collection(sheet, Locator(self.path.parent, self.path.stem), self._columns, labelled=True)
        label_columns = read_labels(sheet, self._columns, path).columns
        if len(label_columns) > 1 or len(collection) != len(sheet.rows):
            raise InputError(f"{self.path} needs a row for each photo and one column of labels. Choose a new file.")

        found = {role: self._columns.find(sheet, role) for role in ("observation", "group")}
        places = {name: column for column, name in enumerate(sheet.header)}
        places |= {role: column for role, column in found.items() if column is not None}
        if plain_key(_ASIDE_COLUMN) in sheet.keys:
            places[_ASIDE_COLUMN] = sheet.keys.index(plain_key(_ASIDE_COLUMN))
        self._table, self._places = table, places | {"path": path, "label": label_columns[0]}
        self.collection, self._photos = collection, [path and os.path.realpath(path) for path in collection.paths]
        asides = (_ASIDES.get(cell.lower(), "") for cell in sheet.cells(places.get(_ASIDE_COLUMN)))
        self.decisions = {}
        for photo, label, aside in zip(self._photos, collection.labels, asides, strict=True):
            if label or self.of(photo) == UNDECIDED:
                self.decisions[photo] = Decision(label, "" if label else aside)

    def _has_a_column_a_class(self, sheet: Sheet, path: int) -> bool:
        with suppress(InputError):
            return len(read_labels(sheet, self._columns, path).columns) > 1
        return False

    def _check_names(self, sheet: Sheet, path: int, labels: Mapping[int, str]) -> None:
        """Refuse a label that would not be read back from its row as it was given."""
        try:
            read = read_labels(sheet, self._columns, path).names
        except InputError as error:
            raise RefusedName("In a table, that name would stand for several classes. Write it another way.") from error
        for label in (label for row, label in labels.items() if read[row] != label):
            raise RefusedName(f"In a table, '{label}' would not be read as that name. Write it another way.")

    def _as_written(self, photo: str) -> str:
        """Relative where the photo lies under the table's folder, so that the two can move together."""
        if not Path(photo).is_relative_to(self.path.parent):
            return photo
        relative = Path(photo).relative_to(self.path.parent).as_posix()
        return relative if relative[0].isalnum() else f"./{relative}"

    def _write(self, text: str) -> None:
        target = self.path.resolve()
        try:
            mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
            if mode is not None:
                target.open("rb+").close()  # replacing a file takes no notice of its being read-only
            with spreadsheet_text(target) as stream:
                stream.write(text)
        except OSError as error:
            raise FileUnavailable(
                f"Cannot write to {self.path}: {error.strerror}. If it is open in Excel, close it there."
            ) from error
        self._content = text.encode("ascii" if text.isascii() else "utf-8-sig")
        if mode is not None:
            with suppress(OSError):
                target.chmod(mode)


def reviewed_alone(path: Path) -> AbstractContextManager[None]:
    """Lock the file against a second review. The system frees the lock if the process is killed."""
    lock = FileLock(path.resolve().with_name(f".{path.name}.longleaf-lock"), blocking=False)
    return holding(lock, path, f"Another review is writing to {path}. Use its page, or stop it.")

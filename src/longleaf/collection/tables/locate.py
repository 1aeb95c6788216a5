"""Finding the file that a row of a table means."""

import os
import sys
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from longleaf.collection.tables.folders import is_photo_name, list_files


class Locator:
    """Finds files from paths as written, and else from Windows paths, bare names and ids under the root folder."""

    def __init__(self, root: Path, hint: str = "") -> None:
        self.root = root
        self.hint = hint.casefold()  # the table's name: `train.csv` means the files under `train/`

    def locate(self, written: str, label: str = "") -> tuple[str, str]:
        """The file's absolute path, and the reason if there is no such file."""
        if not written:
            return "", "no file name"
        if "://" in written:
            return written, "a web address; Longleaf never downloads photos"
        slashed = written.replace("\\", "/")
        for spelling in (written, slashed):
            path = os.path.normpath(os.path.join(self.root, os.path.expanduser(spelling)))
            if os.path.isfile(path):
                return path, ""
        matches = self._matches([_fold(part) for part in slashed.split("/") if part not in ("", ".", "..")], label)
        if len(matches) == 1:
            return matches[0], ""
        return path, "several files have this name" if matches else "no such file"

    def _matches(self, parts: list[str], label: str) -> list[str]:
        if not parts:
            return []
        # One path must end with the other: `oak/1.jpg` is not `elm/1.jpg`, nor a `1.jpg` that lies in the root.
        root = [_fold(self.root.name)]
        found = [
            (file, folders)
            for file, folders in self._by_name.get(parts[-1], [])
            if all(a == b for a, b in zip((folders or root)[::-1], parts[-2::-1], strict=False))
        ]
        for folder in (_fold(label), self.hint):
            if len(found) > 1:
                found = [match for match in found if folder in match[1]] or found
        return [file for file, _ in found]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, list[str]]]]:
        index = defaultdict(list)
        start = len(os.path.join(self.root, ""))
        for file in filter(is_photo_name, list_files(self.root, must_list=False)):
            *folders, name = map(sys.intern, _fold(file[start:]).split(os.sep))
            for key in (name, os.path.splitext(name)[0]):
                index[key].append((file, folders))
        return index


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

"""Finding the file that a row of a table means."""

import os
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from longleaf.collection.class_names import name_key
from longleaf.collection.readers.cells import split_within
from longleaf.collection.readers.walk import is_photo_name, list_files
from longleaf.storage.archives import is_file

_LABEL_STUDIO = re.compile(r"(?:https?://[^/]+)?/data/(?:local-files/?\?d=(?P<local>.+)|(?P<upload>upload/.+))")
_EPICOLLECT = re.compile(r"https?://[^/]*epicollect[^?]*\?(?:.*&)?name=([^&]+).*")
ON_A_PHONE = "/storage/emulated/0/"
_UPLOAD = re.compile(r"/data/upload/(?:\d+/)?(.+)")
_UPLOAD_MARKS = (r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-|^[0-9a-f]{8}-", r"_[A-Za-z0-9]{7}(?=\.\w+$)")
NO_SUCH_FILE = "no such file"
SEVERAL_FILES = "several files have this name"
WEB_ADDRESS = "a web address; Longleaf never downloads photos"
_OTHER_CLASS = "no such file in its class's folder"
_OTHER_SPLIT = "no such file in its split's folder"


def local_path(written: str) -> str:
    """A path, for an address that only stands for a file on this computer.

    >>> local_path("/data/local-files/?d=photos/fat%20hen.jpg")
    'photos/fat hen.jpg'
    """
    if written.startswith("file://"):
        return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(written.removeprefix("file://")))
    if written.startswith("content://"):  # Android's address ends in the path on the phone
        return f"{ON_A_PHONE}{unquote(written.rpartition('/document/')[2]).partition(':')[2].lstrip('/')}"
    if download := _EPICOLLECT.fullmatch(written):
        return unquote(download[1])
    if served := _LABEL_STUDIO.fullmatch(written):
        return unquote(served["local"] or f"/data/{served['upload']}")
    return written


def names_before_upload(path: str) -> list[str]:
    """For a file uploaded to Label Studio: its name there, and then without what was added to make it unique."""
    upload = _UPLOAD.fullmatch(path)
    return [upload[1], *(re.sub(mark, "", upload[1]) for mark in _UPLOAD_MARKS)] if upload else []


def as_uploaded(name: str) -> str:
    """What an upload leaves of a file's name."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


def names_after_upload(name: str) -> list[str]:
    """What a form's server may have called a file that its table lists under the name that it had on the phone."""
    return [as_uploaded(name), re.sub(r"[^-\w.]", "_", name)]


class _File(NamedTuple):
    path: str
    folders: list[str]  # from the root down, folded


class Locator:
    """Finds files from paths as written, and else from Windows paths, bare names and ids under the root folder."""

    def __init__(self, root: Path, hint: str = "", *, within: Path | None = None) -> None:
        self._root = root
        self._hint = _fold(hint)  # the table's name: `train.csv` means the files under `train/`
        self._within = os.path.join(within, "") if within else ""  # a table in an archive names no file outside it

    def locate(self, written: Sequence[str], labels: Sequence[str]) -> tuple[list[str], list[str]]:
        """Each row's absolute path, and the reason where there is no such file."""
        paths, reasons, matches, bare = [], [], {}, set()
        for row, cell in enumerate(map(local_path, written)):
            path, reason = self._as_written(cell)
            paths.append(path)
            reasons.append(reason)
            if reason == NO_SUCH_FILE and (found := self._matches(cell)):
                matches[row] = found
                if names_before_upload(cell) or len(_parts(cell)) == 1:
                    bare.add(row)

        # Labels that are numbers may be the names of plots or batches by chance, and `test.csv` may list `train/`.
        numbered = all(label.isdecimal() for label in labels if label)
        sides: tuple[tuple[Sequence[str], Callable[[str], str], float, str], ...] = (
            (labels, name_key, 0.8 if numbered else 0, _OTHER_CLASS),
            ([self._hint] * len(paths), split_within, 0.5, _OTHER_SPLIT),
        )
        for names, key, least_agreement, reason in sides if matches else ():
            for row in self._strays(matches, names, cache(key), least_agreement) & bare:
                reasons[row] = reason
                del matches[row]
        for row, found in matches.items():
            if len(found := [file for file in found if self._hint in file.folders] or found) == 1:
                paths[row], reasons[row] = found[0].path, ""
            else:
                reasons[row] = SEVERAL_FILES
        return paths, reasons

    def _as_written(self, written: str) -> tuple[str, str]:
        if not written:
            return "", "no file name"
        if "://" in written:
            return written, WEB_ADDRESS
        slashed = written.replace("\\", "/")
        from_zip_file = slashed[slashed.rfind("/", 0, slashed.lower().find(".zip/") + 1) + 1 :]  # it may have moved
        for path in map(self._absolute, (written, slashed, from_zip_file)):
            if path.startswith(self._within) and is_file(path):
                return path, ""
        path = self._absolute(slashed)
        return path if path.startswith(self._within) else "", NO_SUCH_FILE

    def _absolute(self, written: str) -> str:
        return os.path.normpath(os.path.join(self._root, os.path.expanduser(written)))

    def _matches(self, written: str) -> list[_File]:
        for name in names_before_upload(written):
            if found := self._by_uploaded_name.get(as_uploaded(_fold(name))):
                return found
        if not (parts := _parts(written)):
            return []
        # One path must end with the other: `oak/1.jpg` is not `elm/1.jpg`, nor a `1.jpg` that lies in the root.
        root = [_fold(self._root.name)]
        named = self._by_name.get(parts[-1]) or [
            file for name in dict.fromkeys(names_after_upload(parts[-1])) for file in self._by_name.get(name, [])
        ]
        found = [
            file
            for file in named
            if all(a == b for a, b in zip((file.folders or root)[::-1], parts[-2::-1], strict=False))
        ]
        return found or (named if written.startswith(ON_A_PHONE) else [])  # a phone's folders are seldom kept

    def _strays(
        self, matches: dict[int, list[_File]], names: Sequence[str], key: Callable[[str], str], least_agreement: float
    ) -> set[int]:
        """Narrow each row's matches to the folder of its name, and give the rows that fit only another name's."""
        in_use = set(map(key, names)) - {""}
        folders = {key(folder) for files in self._by_name.values() for file in files for folder in file.folders}
        agreeing, strays = 0, set()
        for row, found in matches.items():
            if not (own := key(names[row])):
                continue
            if at_home := [file for file in found if own in map(key, file.folders)]:
                matches[row] = at_home
                agreeing += 1
            elif all(file.folders and (own in folders or in_use & set(map(key, file.folders))) for file in found):
                strays.add(row)
        return strays if agreeing >= least_agreement * (agreeing + len(strays)) else set()

    @cached_property
    def _by_name(self) -> dict[str, list[_File]]:
        index = defaultdict(list)
        start = len(os.path.join(self._root, ""))
        for path in filter(is_photo_name, list_files(self._root, must_list=False)):
            *folders, name = map(sys.intern, _fold(path[start:]).split(os.sep))
            for key in (name, os.path.splitext(name)[0]):
                index[key].append(_File(path, folders))
        return index

    @cached_property
    def _by_uploaded_name(self) -> dict[str, list[_File]]:
        index: dict[str, list[_File]] = defaultdict(list)
        for name, files in self._by_name.items():
            index[as_uploaded(name)] += files
        return index


def _parts(written: str) -> list[str]:
    return [_fold(part) for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

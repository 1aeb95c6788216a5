"""How other programs' exports write a photo's place."""

import re
from dataclasses import replace
from urllib.parse import unquote

from longleaf.collection.tables.sheets import Sheet

_LABEL_STUDIO = re.compile(r"(?:https?://[^/]+)?/data/(?:local-files/?\?d=(?P<local>.+)|(?P<upload>upload/.+))")
_UPLOAD = re.compile(r"/data/upload/(?:\d+/)?(.+)")
_UPLOAD_MARKS = (r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-|^[0-9a-f]{8}-", r"_[A-Za-z0-9]{7}(?=\.\w+$)")


def local_path(written: str) -> str:
    """A path, for an address that only stands for a file on this computer.

    >>> local_path("/data/local-files/?d=photos/fat%20hen.jpg")
    'photos/fat hen.jpg'
    """
    if written.startswith("file://"):
        return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(written.removeprefix("file://")))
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


def with_a_row_a_photo(sheet: Sheet, path: int) -> Sheet:
    """Darwin Core lists all photos of an occurrence in one cell."""
    if sheet.keys[path] != "associatedmedia":
        return sheet
    photos = [
        (line, [*row[:path], name.strip(), *row[path + 1 :]])
        for line, row in zip(sheet.lines, sheet.rows, strict=True)
        for name in re.split("[|;]", row[path])
    ]
    return replace(sheet, lines=[line for line, _ in photos], rows=[row for _, row in photos])

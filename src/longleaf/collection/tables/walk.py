"""Listing the user's own files under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from longleaf.collection.names import natural_order
from longleaf.collection.photos.formats import PHOTO_SUFFIXES, RAW_SUFFIXES
from longleaf.collection.table import check_size
from longleaf.errors import InputError
from longleaf.outputs import own_outputs

MOST_DEPTH = 64
_SUFFIXES = (*PHOTO_SUFFIXES, *RAW_SUFFIXES)
_CLUTTER = frozenset(
    {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "lost+found", "system volume information"}
)


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def list_files(folder: Path, *, must_list: bool = True) -> list[str]:
    """Every file under a folder but hidden ones, system clutter and Longleaf's own output, in natural order.

    Links are followed, unless they lead back up.
    """
    files: list[str] = []
    for file in _walk(str(folder), (), must_list):
        files.append(file)
        check_size(len(files) // 2)  # each photo may have a sidecar
    return files


def _walk(folder: str, above: tuple[str, ...], must_list: bool) -> Iterator[str]:
    real = os.path.join(os.path.realpath(folder), "")
    if any(visited.startswith(real) for visited in above):
        return
    if len(above) > MOST_DEPTH:
        raise InputError(f"{folder} lies more than {MOST_DEPTH} folders deep.")
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name))
    except OSError as error:
        if not must_list:
            return
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    own = own_outputs(folder, [entry.name for entry in entries])
    for entry in entries:
        if is_clutter(entry.name) or entry.name in own:
            continue
        if os.path.isdir(entry.path):
            yield from _walk(entry.path, (*above, real), must_list)
        else:
            yield entry.path

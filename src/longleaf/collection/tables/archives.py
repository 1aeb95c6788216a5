"""ZIP files of photos, unpacked once into the cache folder."""

import hashlib
import lzma
import os
import shutil
import stat
import tempfile
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from longleaf.collection.tables.walk import MOST_DEPTH, is_clutter
from longleaf.errors import InputError, first_line
from longleaf.store import cache_folder

MOST_FILES = 500_000
MOST_BYTES = 50 * 2**30
MOST_GROWTH = 100  # photos hardly compress, so only a file made to fill a disk unpacks to this many times its size
_SMALL = 2**27  # below this, growth does no harm
_KEPT_DAYS = 30
_UNPACK_IT = "Unpack it yourself, and give the folder."


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def unpacked(archive: Path) -> Path:
    """The folder with the archive's files. The same content gives the same folder."""
    home = cache_folder().with_name("archives")
    try:
        with _opened(archive) as zipped:
            members = _members(zipped, archive)
            with archive.open("rb") as file:
                folder = home / hashlib.file_digest(file, "sha256").hexdigest()[:20]
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not all((folder / name).is_file() for name in members):  # a cleaner may have taken some
                _remove_unused(home)
                _unpack(zipped, members, folder)
        os.utime(folder)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, UnicodeError) as error:
        raise InputError(
            f"{archive} is damaged, or no ZIP file that Longleaf can open: {first_line(error)}."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot unpack {archive} into {home}: {error.strerror or error}. {_UNPACK_IT}") from error
    return folder.resolve()


def _opened(archive: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")  # as macOS writes names, without saying so
    except UnicodeDecodeError:
        return zipfile.ZipFile(archive)


def _members(zipped: zipfile.ZipFile, archive: Path) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """The files to unpack, by their place. Links and clutter are left out."""
    entries = zipped.infolist()
    size = sum(entry.file_size for entry in entries)
    if len(entries) > MOST_FILES or size > min(MOST_BYTES, max(_SMALL, MOST_GROWTH * archive.stat().st_size)):
        raise InputError(
            f"{archive} is past the limits for a ZIP file: {MOST_FILES:,} files, and {MOST_BYTES // 2**30} GB or "
            f"{MOST_GROWTH} times its own size once unpacked. {_UNPACK_IT}"
        )
    members = {}
    for entry in entries:
        written = entry.filename.replace("\\", "/")
        name = PurePosixPath(written)
        on_a_drive = any(PureWindowsPath(part).drive for part in name.parts)
        if (name.is_absolute() and name.name) or on_a_drive or ".." in name.parts or len(name.parts) > MOST_DEPTH:
            raise InputError(f"{archive} holds a path that leads outside it or too deep: '{written[:200]}'.")
        if written.endswith("/") or stat.S_ISLNK(entry.external_attr >> 16) or any(map(is_clutter, name.parts)):
            continue
        if entry.flag_bits & 1:
            raise InputError(f"{archive} is locked with a password. {_UNPACK_IT}")
        if name in members:
            raise InputError(f"{archive} holds several files called '{name}', so its photos cannot be told apart.")
        members[name] = entry
    if not members:
        raise InputError(f"{archive} is empty.")
    return members


def _unpack(zipped: zipfile.ZipFile, members: dict[PurePosixPath, zipfile.ZipInfo], folder: Path) -> None:
    if sum(entry.file_size for entry in members.values()) > shutil.disk_usage(folder.parent).free:
        raise OSError("the disk has too little room")
    # Each file appears whole, so several commands may unpack one archive at once.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        for name, entry in members.items():
            (Path(scratch) / name).parent.mkdir(parents=True, exist_ok=True)
            with zipped.open(entry) as packed, (Path(scratch) / name).open("xb") as file:
                shutil.copyfileobj(packed, file)
        for name in members:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(scratch) / name).replace(folder / name)


def _remove_unused(home: Path) -> None:
    for folder in home.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_DAYS * 86400:
                shutil.rmtree(folder)

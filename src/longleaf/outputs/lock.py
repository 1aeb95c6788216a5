"""One command at a time in a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from longleaf.errors import InputError
from longleaf.outputs.record import RECORD_FILE

LOCK_FILE = ".longleaf-lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out of a folder. The system frees the lock of a killed one, and a thread may nest it."""
    with tidied(folder):
        lock = FileLock(os.path.realpath(folder / LOCK_FILE), blocking=False, is_singleton=True)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another Longleaf command is writing to {folder}. Wait until it ends, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
        try:
            yield
        finally:
            if lock.lock_counter == 1:
                with suppress(OSError):  # while it is held, so that it is never another command's
                    os.unlink(lock.lock_file)
            lock.release()


@contextmanager
def tidied(folder: Path) -> Iterator[None]:
    """Take away the folders on the way to `folder` that the block made and left with no result in them."""
    new = [place for place in (folder, *folder.parents) if not os.path.exists(place)]
    try:
        yield
    finally:
        with suppress(OSError):
            if new and not _holds_files(folder):
                (folder / RECORD_FILE).unlink(missing_ok=True)
                for inner, _, _ in os.walk(folder, topdown=False):
                    os.rmdir(inner)
                for parent in new[1:]:
                    parent.rmdir()


def _holds_files(folder: Path) -> bool:
    return any(name != RECORD_FILE for _, _, names in os.walk(folder) for name in names)

"""The disk cache of pixels and embeddings: entries within a budget, which several runs may use at once.

An entry is one file, written whole and checked when read, so no lock is needed. Whatever goes wrong with the folder
only costs time: a lost entry is made again.
"""

import os
import shutil
import threading
import time
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

DEFAULT_BUDGET_GB = 10.0
_SUFFIX = ".pixels"  # of embeddings too, so that every release keeps one folder within the budget
_FOLDERS = 256  # named after the first two digits of a key, which is a digest
_SAMPLED_FOLDERS = ("00", "55", "aa", "ff")
_FEWEST_SAMPLED = 64  # entries; with fewer, listing all folders is quick
_LEFT_FREE = 2**31  # of the disk, for the run's own files and for everything else


def cache_folder() -> Path:
    return Path(os.environ.get("LONGLEAF_CACHE") or platformdirs.user_cache_dir("longleaf")).expanduser() / "pixels"


class _Entry(NamedTuple):
    used: int  # when it was last read or written, in nanoseconds
    size: int
    path: str


class Store:
    """Bytes by key. It evicts the least recently used entries, but never one used since it was opened."""

    def __init__(self, *, budget_gb: float, folder: Path | None = None) -> None:
        self.budget_gb = budget_gb
        self._folder, self._budget = str(folder or cache_folder()), int(budget_gb * 2**30)
        self._lock, self._opened = threading.Lock(), time.time_ns()
        self._older: list[_Entry] | None = None  # the oldest last; listed once room may be short
        self._room = self._capacity = 0
        self._is_sampled = False

    def get(self, key: str) -> memoryview | None:
        if self._budget:
            with suppress(OSError), open(path := self._path(key), "rb") as file:
                data = memoryview(file.read())
                if len(data) > 4 and _checksum(data[4:]) == data[:4]:
                    os.utime(path, ns=(time.time_ns(),) * 2)
                    return data[4:]
        return None

    def put(self, key: str, data: bytes, *, leaving: float = 0) -> None:
        """Keep an entry, unless that would leave less than the share `leaving` of the budget for others."""
        if not (self._budget and self._reserve(len(data) + 4, leaving)):
            return
        path = self._path(key)
        partial = f"{path}.{uuid.uuid4().hex}{_SUFFIX}"  # if a crash leaves it, it ages out like any entry
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(partial, "wb") as file:
                file.write(_checksum(data) + data)
            os.utime(partial, ns=(time.time_ns(),) * 2)
            os.replace(partial, path)
        except OSError:
            with suppress(OSError):
                os.unlink(partial)

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, key[:2], key + _SUFFIX)

    def _spent_at_most(self) -> int | None:
        """A generous estimate of the cache's size from a few folders, or None if it is small enough to list."""
        sample = [entry for name in _SAMPLED_FOLDERS for entry in _entries(os.path.join(self._folder, name))]
        if len(sample) < _FEWEST_SAMPLED:
            return None
        return 2 * sum(entry.size for entry in sample) * _FOLDERS // len(_SAMPLED_FOLDERS)

    def _allow_for(self, spent: int) -> None:
        """Set the capacity and the room left, within both the budget and the free disk."""
        with suppress(OSError):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            self._capacity = max(0, min(self._budget, spent + shutil.disk_usage(self._folder).free - _LEFT_FREE))
            self._room = self._capacity - spent

    def _reserve(self, size: int, leaving: float) -> bool:
        """Take room for an entry, evicting others if need be, and say whether it fits."""
        with self._lock:
            if not self._is_sampled:
                self._is_sampled = True
                if (spent := self._spent_at_most()) is not None:
                    self._allow_for(spent)
            if self._older is None and self._room < size + leaving * self._capacity:
                self._older = sorted(_entries(self._folder), reverse=True)
                self._allow_for(sum(entry.size for entry in self._older))
            needed = size + leaving * self._capacity
            while self._room < needed and self._older:
                _, freed, path = self._older.pop()
                with suppress(OSError):
                    if os.stat(path).st_mtime_ns < self._opened:
                        os.unlink(path)
                        self._room += freed
            if fits := self._room >= needed:
                self._room -= size
            return fits


def _entries(top: str) -> list[_Entry]:
    entries = []
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names if name.endswith(_SUFFIX)):
            with suppress(OSError):  # another run may have just removed it
                facts = os.stat(path)
                entries.append(_Entry(facts.st_mtime_ns, facts.st_size, path))
    return entries


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)

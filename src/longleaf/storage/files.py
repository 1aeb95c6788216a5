"""Reading a user's files within a size limit, and writing files atomically."""

import codecs
import itertools
import json
import os
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from longleaf.errors import InputError
from longleaf.storage.archives import file_size, is_file, is_folder, open_file

PathLike = str | os.PathLike[str]


def existing(source: PathLike) -> Path:
    """The absolute path of a file or folder that must exist. A link to a file keeps its own name."""
    path = Path(os.path.expanduser(source))
    if not os.fspath(source) or not (os.path.exists(path) or is_file(path) or is_folder(path)):
        raise InputError(f"'{source}' does not exist.")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def unused_path(path: Path) -> Path:
    """`path`, or if that exists, the first that is free of `name-2`, `name-3` and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(choice for choice in itertools.chain([path], numbered) if not os.path.exists(choice))


def shell_words(*words: PathLike) -> str:
    """The words of a command, quoted for this system's terminal."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(os.fspath(word) for word in words)


@contextmanager
def opened(path: Path, *, most_mb: int) -> Iterator[IO[bytes]]:
    """Open a file for reading. One that is too large or unreadable raises `InputError`."""
    try:
        if file_size(path) > most_mb * 2**20:
            raise InputError(f"{path} is larger than the limit of {most_mb:,} MB.")
        with open_file(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_bytes(path: Path, *, most_mb: int) -> bytes:
    with opened(path, most_mb=most_mb) as file:
        return file.read()


def read_text(path: Path, *, most_mb: int) -> str:
    """The text of a file in any usual encoding."""
    import ftfy  # slow to import, and many commands read no text

    try:
        text, _ = ftfy.guess_bytes(read_bytes(path, most_mb=most_mb))
    except UnicodeError as error:
        raise InputError(f"{path} is damaged, or is not text.") from error
    return text.removeprefix("\ufeff")


@contextmanager
def partial_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, of which nothing is left after the block."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has finished."""
    with partial_file(path) as partial:
        yield partial
        flush_to_disk(partial)
        partial.replace(path)


@contextmanager
def atomic_text(path: Path) -> Iterator[TextIO]:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        yield stream


@contextmanager
def spreadsheet_text(path: Path) -> Iterator[TextIO]:
    """As `atomic_text`. Excel garbles UTF-8 that has no byte-order mark, so all but plain ASCII gets one."""
    with atomic(path) as finished, partial_file(path) as unmarked:
        with atomic_text(unmarked) as stream:
            yield stream
        with unmarked.open("rb") as text:
            is_ascii = all(line.isascii() for line in text)
        if is_ascii:
            unmarked.replace(finished)
            return
        with unmarked.open("rb") as text, finished.open("wb") as marked:
            marked.write(codecs.BOM_UTF8)
            shutil.copyfileobj(text, marked)


def write_text(path: Path, text: str) -> None:
    with atomic_text(path) as stream:
        stream.write(text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")

"""Reading text, and writing files so that nothing is lost or left half written."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from bs4.dammit import UnicodeDammit

from longleaf.errors import InputError

PathLike = str | os.PathLike[str]


def existing(source: PathLike) -> Path:
    path = Path(os.path.expanduser(source))
    if not os.fspath(source) or not os.path.exists(path):
        raise InputError(f"'{source}' does not exist.")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def read_bytes(path: Path, *, most_mb: int) -> bytes:
    try:
        if path.stat().st_size > most_mb * 2**20:
            raise InputError(f"{path} is larger than the limit of {most_mb:,} MB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path, *, most_mb: int) -> str:
    data = read_bytes(path, most_mb=most_mb)
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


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


def write_text(path: Path, text: str) -> None:
    with atomic_text(path) as stream:
        stream.write(text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")

"""The hidden record, in each folder that Longleaf writes to, of what it wrote there.

Lines are only ever appended, each in one write, so commands that share a folder need no lock. A line that is lost
or torn costs no more than a refusal to replace its file.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

RECORD_FILE = ".longleaf-outputs"


class Entry(NamedTuple):
    command: str
    name: str  # from the record's folder, with forward slashes
    digest: str


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_record(folder: Path) -> set[Entry]:
    entries = set()
    with suppress(OSError), (folder / RECORD_FILE).open("rb") as record:
        for line in record:
            with suppress(ValueError, TypeError):
                entries.add(Entry(*map(str, json.loads(line))))
    return entries


def add_to_record(folder: Path, entry: Entry) -> None:
    with (folder / RECORD_FILE).open("ab") as record:
        record.write(f"\n{json.dumps(entry)}".encode())  # the line break comes first, to end a torn line

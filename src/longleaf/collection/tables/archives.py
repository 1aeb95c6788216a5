"""Which sources are ZIP files. `longleaf.archives` reads them."""

from pathlib import Path


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()

"""Collections kept as folders."""

import os
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from longleaf.collection.names import natural_order
from longleaf.collection.table import check_size
from longleaf.errors import InputError

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
MOST_DEPTH = 64
_CLUTTER = frozenset(
    {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "lost+found", "system volume information"}
)
# What is kept beside photos without being one. Any other file may be a photo with a wrong name, so it is tried.
_SIDECARS = (
    ".xml",
    ".xmp",
    ".aae",
    ".json",
    ".jsonl",
    ".csv",
    ".tsv",
    ".xlsx",
    ".toml",
    ".html",
    ".md",
    ".safetensors",
)
_XML_FIELDS = {"label": "ClassId", "observation": "ObservationId", "genus": "Genus", "family": "Family"}


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES)


def list_files(folder: Path, *, must_list: bool = True) -> list[str]:
    """Every file under a folder but hidden ones and system clutter, in natural order. Links are followed."""
    files: list[str] = []
    for file in _walk(str(folder), (), must_list):
        files.append(file)
        check_size(len(files) // 2)  # each photo may have a sidecar
    return files


def _walk(folder: str, above: tuple[str, ...], must_list: bool) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:
        return
    if len(above) > MOST_DEPTH:
        raise InputError(f"{folder} lies more than {MOST_DEPTH} folders deep.")
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name))
    except OSError as error:
        if not must_list:
            return
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
            continue
        if os.path.isdir(entry.path):
            yield from _walk(entry.path, (*above, real), must_list)
        else:
            yield entry.path


def photo_rows(folder: Path) -> list[dict[str, str]]:
    """A row for each photo under a folder, with what PlantCLEF's XML file beside it says."""
    files = list_files(folder)
    notes = {file[:-4]: file for file in files if file.lower().endswith(".xml")}
    return [
        {"path": file, **(_read_note(note) if (note := notes.get(os.path.splitext(file)[0])) else {})}
        for file in files
        if not file.lower().endswith(_SIDECARS)
    ]


def _read_note(file: str) -> dict[str, str]:
    try:
        image = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, OSError, ValueError, LookupError):
        return {}  # the folder still gives the label
    fields = {name: (image.findtext(tag) or "").strip() for name, tag in _XML_FIELDS.items() if image.tag == "Image"}
    return {name: value for name, value in fields.items() if value}


def labelled_rows(folder: Path) -> list[dict[str, str]]:
    """Rows for `folder/CLASS/...` or `folder/SPLIT/CLASS/...`."""
    rows = photo_rows(folder)
    start = len(os.path.join(folder, ""))
    places = [row["path"][start:].split(os.sep)[:-1] for row in rows]
    inner = [place[1:] for place in places]
    if len({place[0] for place in places if place}) == 1 and _has_splits(inner):
        places = inner  # an archive often unpacks into one more folder
    has_splits = _has_splits(places)
    for row, place in zip(rows, places, strict=True):
        if has_splits and place:
            row["split"] = SPLIT_NAMES.get(place[0].lower(), "")
            if not row["split"]:
                row["reason"] = "outside the train, val and test folders"
            place = place[1:]
        if place:
            row.setdefault("label", place[0])
        if "label" not in row:
            row.setdefault("reason", "not in a class folder")
    return rows


def _has_splits(places: list[list[str]]) -> bool:
    """A class may be called `test`, so it takes a `train` folder of classes, or nothing but split names."""
    named = [SPLIT_NAMES.get(place[0].lower()) for place in places if len(place) > 1]
    return "train" in named or (bool(named) and all(place[0].lower() in SPLIT_NAMES for place in places if place))

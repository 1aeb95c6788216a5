"""Collections kept as folders, whose names give the classes and the splits."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from longleaf.collection.class_names import name_key
from longleaf.collection.readers.cells import is_placeholder, says_no_label, split_named
from longleaf.collection.readers.sheets import SHEET_SUFFIXES
from longleaf.collection.readers.walk import companions, is_photo_name, list_files
from longleaf.collection.table import Collection, one_of, text_array
from longleaf.errors import InputError, listed
from longleaf.storage.archives import open_file

Places = list[list[str]]  # for each photo, the folders that it lies in, from the top

# What is kept beside photos without being one. Any other file may be a photo with a wrong name, so it is tried.
_SIDECARS = (
    *SHEET_SUFFIXES - {".txt"},
    *(".xml", ".xmp", ".aae", ".toml", ".yaml", ".html", ".md", ".geojson", ".safetensors", ".onnx"),
    *(".gpkg", ".qgs", ".qgz", ".gpx", ".kml", ".ddb", ".tdb"),
)
_SORTED = "sorted by a model, to judge by the folders inside 'unsure' (rename that folder if you did the sorting)"
_XML_TAGS = {"labels": "ClassId", "observations": "ObservationId", "genus": "Genus", "family": "Family"}


def folder_photos(folder: Path) -> Collection:
    """Each photo under a folder, with what PlantCLEF's XML file beside it says."""
    files = list_files(folder)
    note_files = {file[:-4]: file for file in files if file.lower().endswith(".xml")}
    beside_photos = companions(files)
    paths = [file for file in files if not file.lower().endswith(_SIDECARS) and file not in beside_photos]
    notes = [_read_note(note) if (note := note_files.get(os.path.splitext(path)[0])) else {} for path in paths]
    return Collection.of(paths, **{name: [note.get(name, "") for note in notes] for name in _XML_TAGS})


def _read_note(file: str) -> dict[str, str]:
    try:
        with open_file(file) as note:
            image = ElementTree.parse(note).getroot()
    except (ElementTree.ParseError, OSError, ValueError, LookupError):
        return {}  # the folder still gives the label
    fields = {name: (image.findtext(tag) or "").strip() for name, tag in _XML_TAGS.items() if image.tag == "Image"}
    return {
        name: value
        for name, value in fields.items()
        if not (says_no_label(value) or value == "-1" if name == "labels" else is_placeholder(value))
    }


def label_levels(written: int | str) -> list[int]:
    """
    >>> label_levels("1 + 2")
    [1, 2]
    """
    if not re.fullmatch(r"\s*[1-9][0-9]?(\s*\+\s*[1-9][0-9]?)*\s*", str(written)):
        raise InputError(f"--label-level takes a folder level from 1 up, or several as in 1+2, and not '{written}'.")
    return [int(level) for level in str(written).split("+")]


def class_folders(folder: Path, levels: list[int] | None = None) -> Collection:
    """The photos of `folder/CLASS/...` or `folder/SPLIT/CLASS/...`. `levels` count from 1, without the splits."""
    photos, start = folder_photos(folder), len(os.path.join(folder, ""))
    splits, places = _take_splits([path[start:].split(os.sep)[:-1] for path in photos.paths])
    labels = text_array(_label(place, levels or [1]) for place in places)
    remarks = []
    if not levels:
        remarks = list(_other_levels([place for place, noted in zip(places, photos.labels, strict=True) if not noted]))
        labels = np.where(photos.labels == "", labels, photos.labels)
    unnamed = one_of(labels, filter(says_no_label, set(labels)))
    labels = np.where(unnamed, "", labels)
    photos = replace(photos.with_labels(labels), splits=text_array(split or "" for split in splits))
    photos = photos.drop(np.array([split is None for split in splits], bool), "outside the train, val and test folders")
    photos = photos.drop(unnamed, "no label").drop(_sorted_by_a_model(photos.paths), _SORTED)
    unplaced = f"not in a folder at level {max(levels)}" if levels else "not in a class folder"
    return photos.drop(labels == "", unplaced).with_remarks(remarks)


def _sorted_by_a_model(paths: np.ndarray) -> np.ndarray:
    """A mask of the photos in a `--sort-into` folder that has lost its marks. `unsure/CLASS` gives it away."""
    places = text_array(map(os.path.dirname, paths))
    folders, guessed = set(map(Path, set(places))), set()
    for top in {folder.parent.parent for folder in folders if folder.parent.name == "unsure"}:
        sure = {folder for folder in folders if folder.parent == top}
        unsure = {folder for folder in folders if folder.parent == top / "unsure"}
        names = {"unknown", *(folder.name for folder in unsure)}
        if top / "unsure" not in sure and (not sure or any(folder.name in names for folder in sure)):
            guessed |= sure | unsure
    return one_of(places, map(str, guessed))


def has_classes(photos: Collection, folder: Path) -> bool:
    """Not so for `images/`, for `train_images/` beside `test_images/`, or for PlantCLEF's one `data/`."""
    rows = photos.take(photos.usable & np.fromiter(map(is_photo_name, photos.paths), bool))
    start = len(os.path.join(folder, ""))
    tops = {path[start:].partition(os.sep)[0] for path in rows.paths}
    several = len(tops) > 1 or (rows.splits != "").any()
    return several and not all(
        re.search("images|photos", name.lower()) or split_named(name) for name in set(rows.labels)
    )


def _label(place: list[str], levels: list[int]) -> str:
    return " ".join(place[level - 1] for level in levels) if len(place) >= max(levels) else ""


def _take_splits(places: Places) -> tuple[list[str | None], Places]:
    """Each photo's split, or None where it lies beside the split folders; and its other folders."""
    inner = [place[1:] for place in places]
    if len({place[0] for place in places if place}) == 1 and _starts_with_splits(inner):
        places = inner  # an archive often unpacks into one more folder
    if _starts_with_splits(places):
        return [(split_named(place[0]) or None) if place else "" for place in places], [place[1:] for place in places]
    second = {split_named(place[1]) if place[1:] else "" for place in places if place}
    if "train" in second and "" not in second:  # each class or source has its own split folders
        return [split_named(place[1]) if place else "" for place in places], [place[:1] + place[2:] for place in places]
    return [""] * len(places), places


def _starts_with_splits(places: Places) -> bool:
    """A class may be called `test`, so it takes a `train` folder of classes, or nothing but split names."""
    named = set(map(split_named, {place[0] for place in places if len(place) > 1}))
    return "train" in named or (bool(named) and all(map(split_named, {place[0] for place in places if place})))


def _other_levels(places: Places) -> Iterator[str]:
    """Where a deeper level looks more like the classes than the first does."""
    tops = dict.fromkeys(place[0] for place in places if place)
    for level in (2, 3):
        folders = dict.fromkeys(tuple(place[:level]) for place in places if len(place) >= level)
        spellings = {name_key(folder[-1]): folder[-1] for folder in folders}
        uses = Counter(name_key(folder[-1]) for folder in folders)
        repeated = [spellings[key] for key, count in uses.items() if count > 1]
        if len(uses) > 1 and repeated:
            yield (
                f"The classes are the folders {listed(tops, 4)}, but the same names repeat "
                f"{'a level' if level == 2 else 'two levels'} down: {listed(repeated, 4)}. If those are the classes, "
                f"add --label-level {level}; --label-level {level - 1}+{level} joins both levels."
            )
        elif len(uses) > 1 and len(tops) == 1 and level == 2:
            yield f"All photos lie in {listed(tops)}. If the folders inside it are the classes, add --label-level 2."

"""Plant edited copies in each collection, and count what Longleaf and cleanvision find (pip install cleanvision)."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cleanvision import Imagelab
from common import COLLECTIONS, DATA, longleaf, table_head, table_row
from PIL import Image, ImageEnhance, ImageOps

from longleaf.collection import read_collection, read_photos
from longleaf.collection.copies.fingerprints import TrainingFingerprints, recognise
from longleaf.collection.scan import scan

PER_EDIT = 30
rng = np.random.default_rng(7)


def cropped(image):
    left, top, right, bottom = (rng.uniform(0, 0.05, 4) * [*image.size, *image.size]).round().astype(int).tolist()
    return image.crop((left, top, image.width - right, image.height - bottom))


EDITS = [
    lambda image: image,  # only recompressed, as all of them are
    lambda image: image.resize((image.width // 3, image.height // 3)),
    lambda image: rng.choice([ImageOps.mirror, ImageOps.flip])(image),
    lambda image: image.rotate(rng.choice([90, 270]), expand=True),
    lambda image: ImageEnhance.Brightness(image).enhance(rng.uniform(1.1, 1.3)),
    cropped,
]


def plant(table, folder):
    """The planted rows, each with its `original`."""
    planted = table.sample(PER_EDIT * len(EDITS), random_state=0).rename(columns={"path": "original"})
    planted["path"] = [str(folder / f"{number}.jpg") for number in range(len(planted))]
    for number, row in enumerate(planted.itertuples()):
        image = EDITS[number % len(EDITS)](Image.open(row.original).convert("RGB"))
        image.save(row.path, quality=int(rng.integers(40, 90)))
    return planted


def longleaf_sets(table, folder):
    table[["path", "label"]].to_csv(folder / "all.csv", index=False)
    longleaf("audit", folder / "all.csv", "--out", folder / "audit", "--no-check-labels")
    findings = pd.read_csv(folder / "audit" / "findings.csv")
    return findings.dropna(subset="group").groupby("group")["path"].agg(set).tolist()


def cleanvision_sets(table):
    with contextlib.redirect_stdout(io.StringIO()):
        lab = Imagelab(filepaths=table["path"].tolist())
        lab.find_issues({"exact_duplicates": {}, "near_duplicates": {}})
    return [set(paths) for kind in ("exact_duplicates", "near_duplicates") for paths in lab.info[kind]["sets"]]


def from_fingerprints(table, originals):
    """The share of planted copies that a model of the originals would recognise."""
    looks = scan(read_photos(table["path"].tolist())).thumbnails
    planted = np.arange(originals, len(table))
    pairs = recognise(looks, planted, TrainingFingerprints.of(looks, np.arange(originals))).pairs()
    return len(set(pairs[:, 0])) / len(planted)


def found(sets, planted):
    return float(np.mean([any({row.path, row.original} <= paths for paths in sets) for row in planted.itertuples()]))


if __name__ == "__main__":
    table_head("Collection", "Photos", "Longleaf", "From fingerprints", "cleanvision", "Others in a set")
    for name in COLLECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            originals = read_collection(DATA / name).to_frame()
            planted = plant(originals, Path(scratch))
            table = pd.concat([originals, planted])
            sets = longleaf_sets(table, Path(scratch))
            others = set().union(*sets) - set(planted["path"]) - set(planted["original"])
            shares = found(sets, planted), from_fingerprints(table, len(originals))
            table_row(name, len(originals), *shares, found(cleanvision_sets(table), planted), len(others))

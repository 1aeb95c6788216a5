"""How many planted copies and versions are found, within a collection and from fingerprints.

With cleanvision installed (pip install cleanvision), it searches for the copies too.
"""

import contextlib
import importlib.util
import io
import sys
import time

import cv2
import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageOps

from benchmarks.common import COLLECTIONS, data, table_head, table_row
from longleaf.collection import read_collection, read_photos, related_sets
from longleaf.collection.copies.fingerprints import TrainingFingerprints, recognise
from longleaf.collection.scan import scan

PER_KIND = 60
MOST_FALSE_COPIES = 0.01  # of PlantVillage, whose different leaves all lie on one background
BILINEAR = Image.Resampling.BILINEAR
rng = np.random.default_rng(7)


def cropped(image):
    left, top, right, bottom = (rng.uniform(0, 0.05, 4) * [*image.size, *image.size]).round().astype(int).tolist()
    return image.crop((left, top, image.width - right, image.height - bottom))


def turned(image, **options):
    return image.rotate(rng.uniform(-30, 30), BILINEAR, **options)


def sheared(image):
    across, down = np.tan(np.radians(rng.uniform(-15, 15, 2)))
    matrix = (1, across, -across * image.height / 2, down, 1, -down * image.width / 2)
    return image.transform(image.size, Image.Transform.AFFINE, matrix, BILINEAR)


def slanted(image):
    return image.transform(image.size, Image.Transform.AFFINE, (1, rng.uniform(-0.2, 0.2), 0, 0, 1, 0), BILINEAR)


def speckled(image):
    pixels, chance = np.array(image), rng.random(image.size[::-1])
    pixels[chance < 0.025], pixels[chance > 0.975] = 0, 255
    return Image.fromarray(pixels)


def part(image, left, top, width, height):
    return image.crop(tuple(np.array([left, top, left + width, top + height]) * [*image.size, *image.size]))


def off_centre(image):
    side = rng.uniform(0.5, 0.9)
    return part(image, *rng.uniform(0, 1 - side, 2), side, side)


def squeezed(image):
    sides = rng.uniform(0.6, 0.9, 2)
    return ImageOps.mirror(part(image, *rng.uniform(0, 1 - sides), *sides)).resize((224, 224))


def cut_out(image, fill):
    pixels = np.array(image)
    greenness = cv2.GaussianBlur(pixels @ [-1.0, 2, -1], (0, 0), 1.5).clip(0, 255).astype(np.uint8)
    pixels[cv2.threshold(greenness, 0, 1, cv2.THRESH_OTSU)[1] == 0] = fill
    return Image.fromarray(pixels)


# Each kind's edits take turns.
KINDS = {
    "Copies": [
        lambda image: image,  # only recompressed, as all of them are
        lambda image: image.resize((image.width // 3, image.height // 3)),
        lambda image: rng.choice([ImageOps.mirror, ImageOps.flip])(image),
        lambda image: image.rotate(rng.choice([90, 270]), expand=True),
        lambda image: ImageEnhance.Brightness(image).enhance(rng.uniform(1.1, 1.3)),
        cropped,
    ],
    "Turned": [turned, lambda image: turned(image, fillcolor="white"), lambda image: turned(image, expand=True)],
    "Sheared": [sheared],
    "Slanted": [slanted],
    "Noisy": [speckled, lambda image: speckled(turned(ImageOps.mirror(image)))],
    "Cropped": [off_centre, squeezed],
    "Grey": [ImageOps.grayscale],
    "Cut out": [lambda image: cut_out(image, 0), lambda image: cut_out(image, 255)],
    "Tiles": [lambda image: part(image, 0.45, 0, 0.55, 1)],
}


def plant(paths, folder):
    """The planted photos, each with its kind and the row of its original. A tile's original becomes its neighbour."""
    planted = []
    for number, original in enumerate(rng.choice(len(paths), PER_KIND * len(KINDS), replace=False)):
        kind, path = list(KINDS)[number // PER_KIND], str(folder / f"{number}.jpg")
        edit = KINDS[kind][number % len(KINDS[kind])]
        edit(Image.open(paths[original]).convert("RGB")).save(path, quality=int(rng.integers(40, 90)))
        if kind == "Tiles":
            neighbour = part(Image.open(paths[original]).convert("RGB"), 0, 0, 0.55, 1)
            paths[original] = str(folder / f"{number}-left.jpg")
            neighbour.save(paths[original])
        planted.append({"path": path, "kind": kind, "original": original, "row": len(paths) + number})
    return pd.DataFrame(planted)


def found_by_cleanvision(paths, planted):
    if not importlib.util.find_spec("cleanvision"):
        return None
    from cleanvision import Imagelab

    with contextlib.redirect_stdout(io.StringIO()):
        lab = Imagelab(filepaths=[*paths, *planted["path"]])
        lab.find_issues({"exact_duplicates": {}, "near_duplicates": {}})
    sets = [set(found) for kind in ("exact_duplicates", "near_duplicates") for found in lab.info[kind]["sets"]]
    pairs = [{row.path, paths[row.original]} for row in planted.itertuples()]
    return float(np.mean([any(pair <= found for found in sets) for pair in pairs]))


def shares_found(scanned, planted, originals):
    """For each kind: within the collection, and from the fingerprints of the originals."""
    sets, rows = related_sets(scanned.collection, scanned.links), planted["row"].to_numpy()
    pairs = recognise(scanned.thumbnails, rows, TrainingFingerprints.of(scanned.thumbnails, originals)).pairs()
    found = pd.DataFrame(
        {
            "within": sets[rows] == sets[planted["original"]],
            "fingerprints": pd.MultiIndex.from_frame(planted[["row", "original"]]).isin(pairs.tolist()),
        }
    )
    return [f"{within:.2f}, {known:.2f}" for within, known in found.groupby(planted["kind"], sort=False).mean().values]


def as_it_is(collection):
    """The photos in a set of copies and in one of versions, the largest set, and the cost of the whole scan."""
    started = time.process_time()
    links = scan(collection).links
    milliseconds = 1000 * (time.process_time() - started) / len(collection)
    in_a_set = (pd.Series(sets).duplicated(keep=False).sum() for sets in (links.copies, links.versions))
    return len(collection), *in_a_set, np.bincount(links.versions).max(), f"{milliseconds:.1f}"


def main(scratch, collections=COLLECTIONS):
    table_head("Collection", *KINDS, "Copies, by cleanvision")
    for name in collections:
        paths = read_collection(data(name)).to_frame()["path"].tolist()
        planted, originals = plant(paths, scratch), np.arange(len(paths))
        scanned = scan(read_photos([*paths, *planted["path"]]))
        rival = found_by_cleanvision(paths, planted[planted["kind"] == "Copies"])
        table_row(name, *shares_found(scanned, planted, originals), rival)
    table_head("Collection", "Photos", "In a set of copies", "In a set of versions", "Largest set", "CPU ms a photo")
    for name in collections:
        photos, copies, *rest = as_it_is(read_collection(data(name)))
        table_row(name, photos, copies, *rest)
        if name == "plantvillage" and copies > MOST_FALSE_COPIES * photos:
            sys.exit("Different leaves on one background were taken for copies.")

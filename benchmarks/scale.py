"""Time and peak memory at PlantCLEF's size and at a tenth of it, on generated photos in 10,000 classes."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import TINY, command, table_head, table_row

PHOTOS = 434_251
CLASSES = 10_000
SIDE = 24


def draw_class(folder, label, count):
    """A class is a pattern of colours. Its photos add a grain of their own, so that they are not copies."""
    pattern = np.random.default_rng(label).integers(0, 140, (3, 3, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    grains = np.random.default_rng([label, *folder.name.encode()]).integers(0, 116, (count, SIDE, SIDE, 1), np.uint8)
    (folder / str(label)).mkdir(parents=True)
    for number, grain in enumerate(grains):
        Image.fromarray(pattern + grain).save(folder / str(label) / f"{number}.jpg")


def draw(folder, sizes):
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(draw_class, folder), range(len(sizes)), sizes, chunksize=50))


def main(_):
    table_head("Photos", "Command", "Seconds", "Peak MB")
    shares = np.arange(1, CLASSES + 1) ** -0.7
    for photos in (PHOTOS // 10, PHOTOS):
        with tempfile.TemporaryDirectory() as scratch:
            train, test, run = (Path(scratch) / name for name in ("data", "test", "run"))
            draw(train, 1 + np.random.default_rng(0).multinomial(photos - CLASSES, shares / shares.sum()))
            draw(test, [1] * (photos // 50))
            for arguments in (
                ["plan", train, "--strategy", "ymuft", "--epochs", 1000],
                ["train", train, "--out", run, *TINY, "--image-size", 32, "--set", "batch_size=256"],
                ["evaluate", run, test, "--out", run / "test"],
            ):
                done = command(*arguments)
                table_row(photos, arguments[0], round(done.seconds), done.peak_mb)

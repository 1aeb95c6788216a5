"""Time and peak memory of the search for copies and versions, on generated thumbnails.

Of these, 1% are shifted copies in another orientation, 1% are turned by up to 30 degrees, and 1% are tiles that
overlap another by a fifth. The keypoints are random: they cost time, and match nothing.
"""

import resource
import time

import numpy as np
from scipy.fft import idctn
from scipy.ndimage import rotate

from benchmarks.common import table_head, table_row
from longleaf.collection.copies.augmented import version_sets
from longleaf.collection.copies.overlaps import overlap_sets
from longleaf.collection.copies.similarity import copy_sets
from longleaf.collection.copies.thumbnails import SIDE, Thumbnails

WIDER = SIDE + 2


def generate(photos, rng):
    """Like photos, these have most of their energy at low frequencies, so that many have similar outlines."""
    thumbnails, frequencies = Thumbnails(photos), np.hypot(*np.indices((WIDER, WIDER))) + 1
    for values in (thumbnails.digests, thumbnails.keypoints, thumbnails.silhouettes):
        values[:] = rng.integers(1, 256, values.shape, np.uint8)
    thumbnails.tints[:] = 110
    for start in range(0, photos, 1000):
        fields = idctn(rng.normal(size=(1000, WIDER, WIDER)) / frequencies**1.6, axes=(1, 2))
        greys = (128 + 40 * fields / fields.std((1, 2), keepdims=True)).clip(0, 255)
        thumbnails.greys[start : start + 1000] = greys[:, 1:-1, 1:-1]
        thumbnails.greys[start + 1 : start + 1000 : 100] = np.rot90(greys[::100, 2:, :-2], axes=(1, 2))
    for row in range(2, photos, 100):
        thumbnails.greys[row + 1] = rotate(thumbnails.greys[row], rng.uniform(-30, 30), reshape=False, order=1)
    thumbnails.greys[5::100] = np.pad(thumbnails.greys[4::100, -10:], [(0, 0), (0, SIDE - 10), (0, 0)], "reflect")
    return thumbnails


def main(_, photos=(20_000, 200_000)):
    table_head("Photos", "CPU seconds", "Peak MB", "Copies found", "Turned found", "Tiles found", "False sets")
    for count in photos:
        thumbnails, rows = generate(count, np.random.default_rng(0)), np.arange(count)
        started = time.process_time()
        sets = overlap_sets(thumbnails, rows, version_sets(thumbnails, rows, copy_sets(thumbnails, rows)))
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        found = np.array([sets[first::100] == sets[first + 1 :: 100] for first in (0, 2, 4)])
        table_row(count, f"{seconds:.1f}", peak, *found.mean(1).tolist(), count - len(set(sets)) - found.sum())

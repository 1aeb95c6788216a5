"""Time and peak memory of the search for copies and augmented versions, on generated thumbnails.

Of these, 1% are shifted copies in another orientation, and 1% are turned by up to 30 degrees.
"""

import resource
import time

import numpy as np
from common import table_head, table_row
from scipy.fft import idctn
from scipy.ndimage import rotate

from longleaf.collection.copies.augmented import version_sets
from longleaf.collection.copies.likeness import SIDE
from longleaf.collection.copies.sets import copy_sets
from longleaf.collection.copies.thumbnails import Thumbnails

WIDER = SIDE + 2


def generate(photos, rng):
    """Like photos, these have most of their energy at low frequencies, so that many have similar outlines."""
    thumbnails, frequencies = Thumbnails.empty(photos), np.hypot(*np.indices((WIDER, WIDER))) + 1
    thumbnails.digests[:] = rng.integers(0, 256, thumbnails.digests.shape)
    thumbnails.tints[:] = 110
    for start in range(0, photos, 1000):
        fields = idctn(rng.normal(size=(1000, WIDER, WIDER)) / frequencies**1.6, axes=(1, 2))
        greys = (128 + 40 * fields / fields.std((1, 2), keepdims=True)).clip(0, 255)
        thumbnails.greys[start : start + 1000] = greys[:, 1:-1, 1:-1]
        thumbnails.greys[start + 1 : start + 1000 : 100] = np.rot90(greys[::100, 2:, :-2], axes=(1, 2))
    for row in range(2, photos, 100):
        thumbnails.greys[row + 1] = rotate(thumbnails.greys[row], rng.uniform(-30, 30), reshape=False, order=1)
    return thumbnails


table_head("Photos", "CPU seconds", "Peak MB", "Copies found", "Turned found", "False sets")
for photos in (20_000, 200_000):
    thumbnails, rows = generate(photos, np.random.default_rng(0)), np.arange(photos)
    started = time.process_time()
    sets = version_sets(thumbnails, rows, copy_sets(thumbnails, rows))
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    copies, turned = sets[::100] == sets[1::100], sets[2::100] == sets[3::100]
    false_sets = photos - len(set(sets)) - copies.sum() - turned.sum()
    table_row(photos, f"{seconds:.1f}", peak, float(copies.mean()), float(turned.mean()), false_sets)

"""Time and peak memory of the search for copies, on generated thumbnails of which 1% are shifted, turned copies."""

import resource
import time

import numpy as np
from common import table_head, table_row
from scipy.fft import idctn

from longleaf.collection.copies.likeness import SIDE
from longleaf.collection.copies.sets import copy_sets
from longleaf.collection.copies.thumbnails import Thumbnails

WIDER = SIDE + 2


def generate(photos, rng):
    """Like photos, these have most of their energy at low frequencies, so that many have similar outlines."""
    looks, frequencies = Thumbnails.empty(photos), np.hypot(*np.indices((WIDER, WIDER))) + 1
    looks.digests[:] = rng.integers(0, 256, looks.digests.shape)
    looks.tints[:] = 110
    for start in range(0, photos, 1000):
        fields = idctn(rng.normal(size=(1000, WIDER, WIDER)) / frequencies**1.6, axes=(1, 2))
        greys = (128 + 40 * fields / fields.std((1, 2), keepdims=True)).clip(0, 255)
        looks.greys[start : start + 1000] = greys[:, 1:-1, 1:-1]
        looks.greys[start + 1 : start + 1000 : 100] = np.rot90(greys[::100, 2:, :-2], axes=(1, 2))
    return looks


table_head("Photos", "Seconds", "Peak MB", "Copies found", "False sets")
for photos in (20_000, 200_000):
    looks = generate(photos, np.random.default_rng(0))
    started = time.perf_counter()
    sets = copy_sets(looks, np.arange(photos))
    seconds, hits = time.perf_counter() - started, sets[::100] == sets[1::100]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    table_row(photos, f"{seconds:.1f}", peak, float(hits.mean()), photos - len(set(sets)) - hits.sum())

"""Recognising one run's photos among another's, where both are only fingerprints."""

import numpy as np

from longleaf.collection.copies import likeness
from longleaf.collection.copies.bursts import burst_sets
from longleaf.collection.copies.fingerprints import Matches, TrainingFingerprints, _sharing
from longleaf.collection.copies.neighbours import nearest_in
from longleaf.collection.copies.thumbnails import chunks, digest_keys

_COPY = 0.95


def recognise_stored(new: TrainingFingerprints, known: TrainingFingerprints) -> Matches:
    """Without pixels to align, it finds resized and recompressed copies and bursts, but no turned or cropped ones."""
    rows = np.flatnonzero(new.digests.any(1))
    same_files = _sharing(rows, digest_keys(new.digests[rows]), digest_keys(known.digests))
    rows = np.setdiff1d(rows, same_files[:, 0])
    outlines = np.concatenate([likeness.guess_outlines(part) for part in chunks(known.fingerprints)])
    copies = [same_files[:0]]
    for part in chunks(rows):
        query, item, _ = nearest_in(likeness.guess_outlines(new.fingerprints[part]), outlines, count=4)
        differing = np.unpackbits(new.fingerprints[part[query], :-2] ^ known.fingerprints[item, :-2], axis=1).mean(1)
        alike = (np.cos(np.pi * differing) >= _COPY) & likeness.same_tint(new.tints[part[query]], known.tints[item])
        copies.append(np.column_stack([part[query], item])[alike])
    bursts = burst_sets(np.append(new.cameras[rows], known.cameras), np.append(new.times[rows], known.times))
    burst_mates = _sharing(rows, bursts[: len(rows)], bursts[len(rows) :])
    return Matches(same_files, np.concatenate(copies), same_files[:0], burst_mates)

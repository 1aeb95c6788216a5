"""Adding new photos to those of a run. Where both have a photo, the newer label stands."""

from dataclasses import dataclass, replace

import numpy as np

from longleaf.collection import Collection, Links, PixelCache
from longleaf.collection.copies.fingerprints import Matches, TrainingFingerprints, recognise
from longleaf.collection.copies.sets import linked_sets
from longleaf.collection.scan import Scan
from longleaf.collection.splits.relatives import joined
from longleaf.collection.table import one_of
from longleaf.encoding import Embedder
from longleaf.training.embed import embed_rows
from longleaf.training.embedded import EmbeddedPhotos

CORRECTED = "a copy has a newer label"


@dataclass(frozen=True)
class Merged:
    photos: EmbeddedPhotos
    added: int
    corrected: int


def merge(old: EmbeddedPhotos, scanned: Scan, cache: PixelCache, embedder: Embedder) -> Merged:
    new, first = scanned.collection, len(old.collection)
    matches = recognise(scanned.thumbnails, np.flatnonzero(new.usable), old.fingerprints)
    again, before = matches.same_files.T  # the same file in the new collection and in the old
    was_used = old.collection.usable[before]
    is_known = np.isin(np.arange(len(new)), again[was_used])
    embeddings = embed_rows(embedder, cache, new.usable & ~is_known)
    embeddings[again[was_used]] = old.embeddings[before[was_used]]
    tuned_on = np.isin(np.arange(len(new)), again[old.tuned_on[before]])

    new = replace(new, source_numbers=new.source_numbers + old.collection.source_numbers.max() + 1)
    new = _inheriting(new, old.collection, again, before)
    copies, originals = matches.copies.T
    outdated = originals[(new.labels[copies] != old.collection.labels[originals])]
    fingerprints = TrainingFingerprints.of(scanned.thumbnails, np.arange(len(new)))
    both = EmbeddedPhotos(
        encoder=old.encoder,
        collection=Collection.concatenate([old.collection.drop(outdated, CORRECTED), new]),
        links=_linked(old, new, scanned.links, matches),
        embeddings=np.concatenate([old.embeddings, embeddings]),
        fingerprints=TrainingFingerprints.concatenate([old.fingerprints, fingerprints]),
        tuned_on=np.concatenate([old.tuned_on, tuned_on]),
    )
    # A file that could not be used, and is now listed again, need not be reported twice.
    listed_again = ~old.collection.usable & ~old.tuned_on & one_of(old.collection.paths, new.paths)
    replaced = np.isin(np.arange(first), before) | listed_again
    relabelled = again[was_used & (new.labels[again] != old.collection.labels[before])]
    return Merged(
        photos=both.take(np.concatenate([~replaced, np.ones(len(new), bool)])) if replaced.any() else both,
        added=int((new.usable & ~is_known).sum()),
        corrected=len(np.unique(relabelled)),
    )


def _inheriting(new: Collection, old: Collection, again: np.ndarray, before: np.ndarray) -> Collection:
    """What a table of corrections does not say of a photo stays as it was."""
    arrays = {}
    same_label = new.labels[again] == old.labels[before]
    keeps_split = old.usable[before] & (same_label | old.held_by_user[before])
    wherever = np.ones(len(again), bool)
    inherited = {"observations": wherever, "groups": wherever, "sites": wherever, "splits": keeps_split}
    for name, allowed in (inherited | {"genus": same_label, "family": same_label}).items():
        arrays[name] = getattr(new, name).copy()
        blank = allowed & (arrays[name][again] == "")
        arrays[name][again[blank]] = getattr(old, name)[before[blank]]
    held, sources = new.held_by_longleaf.copy(), new.source_numbers.copy()
    unsplit = keeps_split & (new.splits[again] == "")
    held[again[unsplit]] = old.held_by_longleaf[before[unsplit]]
    sources[again] = old.source_numbers[before]
    return replace(new, **arrays, held_by_longleaf=held, source_numbers=sources)


def _linked(old: EmbeddedPhotos, new: Collection, links: Links, matches: Matches) -> Links:
    first = len(old.collection)

    def together(within_old: np.ndarray, within_new: np.ndarray, *across: np.ndarray) -> np.ndarray:
        pairs = np.concatenate(across)
        within = np.concatenate([within_old, within_new + within_old.max() + 1])
        return joined(within, linked_sets(len(within), first + pairs[:, 0], pairs[:, 1]))

    frames = matches.burst_mates
    frames = frames[new.labels[frames[:, 0]] == old.collection.labels[frames[:, 1]]]
    # The old row of a file that is listed again goes, so its ties must pass to the new one.
    same = matches.same_files
    return Links(
        copies=together(old.links.copies, links.copies, same, matches.copies),
        versions=together(old.links.versions, links.versions, same, matches.versions),
        bursts=together(old.links.bursts, links.bursts, same, frames),
    )

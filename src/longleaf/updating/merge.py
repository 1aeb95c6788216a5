"""Adding the photos and decisions of further sources to those of a run."""

from dataclasses import replace

import numpy as np

from longleaf.collection import Collection, Links, PixelCache
from longleaf.collection.copies.fingerprints import Matches, TrainingFingerprints, recognise
from longleaf.collection.copies.sets import linked_sets
from longleaf.collection.decisions.repeats import Unapplied
from longleaf.collection.decisions.settle import Settled, settle
from longleaf.collection.decisions.statements import Listing, photo_ids
from longleaf.collection.scan import scan
from longleaf.collection.splits.relatives import joined
from longleaf.collection.table import one_of
from longleaf.collection.tables.locate import NO_SUCH_FILE
from longleaf.encoding import Embedder
from longleaf.training.embed import embed_rows
from longleaf.training.embedded import EmbeddedPhotos


def add_listing(
    old: EmbeddedPhotos, listing: Listing, embedder: Embedder, *, as_new: bool
) -> tuple[EmbeddedPhotos, list[Unapplied]]:
    """Only photos that the run lacks and will use are embedded."""
    cache = PixelCache(listing.collection.paths.tolist(), embedder.encoder.spec.views, embedder.store)
    scanned = scan(listing.to_scan, cache)
    readable, digests = scanned.collection.usable, scanned.thumbnails.digests
    new = replace(
        old,
        collection=scanned.collection,
        links=scanned.links,
        embeddings=old.embeddings[:0],
        fingerprints=TrainingFingerprints.of(scanned.thumbnails, np.arange(len(readable))),
        tuned_on=np.zeros(len(readable), bool),
    )
    both = side_by_side(old, new, recognise(scanned.thumbnails, np.flatnonzero(readable), old.fingerprints))
    ids = listing.photos(digests, dict(zip(old.collection.paths, old.ids, strict=True)))
    settled = settle(old.ledger, both.collection, np.concatenate([old.ids, ids]), both.links, listing, as_new=as_new)

    lacking = set(both.ids[settled.rows][settled.collection.usable]) - set(old.ids[old.embeddings.any(1)])
    embeddings = embed_rows(embedder, cache, one_of(photo_ids(digests), lacking))
    return as_settled(both, settled, np.concatenate([old.embeddings, embeddings])), settled.unapplied


def side_by_side(old: EmbeddedPhotos, new: EmbeddedPhotos, matches: Matches) -> EmbeddedPhotos:
    """The rows of both, linked where they are related. The embeddings are left to `as_settled`."""
    sources = new.collection.source_numbers + old.collection.source_numbers.max() + 1
    return replace(
        old,
        collection=Collection.concatenate([old.collection, replace(new.collection, source_numbers=sources)]),
        links=_linked(old, new, matches),
        embeddings=np.zeros((len(old.collection) + len(new.collection), 0), np.float32),
        fingerprints=TrainingFingerprints.concatenate([old.fingerprints, new.fingerprints]),
        tuned_on=np.concatenate([old.tuned_on, new.tuned_on]),
    )


def as_settled(both: EmbeddedPhotos, settled: Settled, embeddings: np.ndarray) -> EmbeddedPhotos:
    """The rows that stay. Each takes its embedding from any row of the same file that has one."""
    embedded = np.flatnonzero(embeddings.any(1))[::-1]
    row_of = dict(zip(both.ids[embedded], embedded.tolist(), strict=True))
    ids = both.ids[settled.rows]
    rows = np.array([row_of.get(photo, row) for photo, row in zip(ids, settled.rows.tolist(), strict=True)], int)
    return replace(
        both.take(settled.rows),
        collection=settled.collection.drop(~one_of(ids, row_of), NO_SUCH_FILE),
        embeddings=embeddings[rows],
        tuned_on=one_of(ids, both.ids[both.tuned_on]),
        ledger=settled.ledger,
    )


def _linked(old: EmbeddedPhotos, new: EmbeddedPhotos, matches: Matches) -> Links:
    first = len(old.collection)

    def together(within_old: np.ndarray, within_new: np.ndarray, *across: np.ndarray) -> np.ndarray:
        pairs = np.concatenate(across)
        within = np.concatenate([within_old, within_new + within_old.max() + 1])
        return joined(within, linked_sets(len(within), first + pairs[:, 0], pairs[:, 1]))

    frames = matches.burst_mates
    frames = frames[new.collection.labels[frames[:, 0]] == old.collection.labels[frames[:, 1]]]
    # The new row of a file that is listed again goes, so its ties must pass to the old one.
    same = matches.same_files
    return Links(
        copies=together(old.links.copies, new.links.copies, same, matches.copies),
        versions=together(old.links.versions, new.links.versions, same, matches.versions),
        bursts=together(old.links.bursts, new.links.bursts, same, frames),
    )

"""The photos of `--unlabelled`: a sample of them, without any that is a named photo or a relative of one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from longleaf.collection import Collection, Columns, Data, Split, read_photos
from longleaf.collection.copies.fingerprints import TrainingFingerprints
from longleaf.collection.readers.cells import as_ids, plain_key
from longleaf.collection.readers.columns import names_role
from longleaf.collection.readers.read import as_sources
from longleaf.collection.scan import drop_seen, scan
from longleaf.collection.splits.relatives import related_sets, without_spelling
from longleaf.collection.table import one_of, text_array
from longleaf.encoding import EmbeddingEngine
from longleaf.errors import counted
from longleaf.estimators.cross_validation import Folds, Refit
from longleaf.estimators.self_training import SelfTraining
from longleaf.training.embed import embed_rows
from longleaf.training.refit.embedded import EmbeddedPhotos

MOST_PHOTOS = 4000


@dataclass(frozen=True, kw_only=True)
class Unlabelled:
    embeddings: np.ndarray
    fingerprints: TrainingFingerprints
    tied_to: np.ndarray  # for each, a named row of its group or site, or -1
    given: int

    def self_trained(self, refit: Refit, folds: Folds) -> tuple[Refit, str]:
        """What fits with these photos too, and a sentence for the summary."""
        usable = f"{len(self.embeddings):,} of {counted(self.given, 'unlabelled photo')}"
        if not len(self.embeddings):
            return refit, "The unlabelled photos are all unreadable, or are named photos or their relatives."
        self_training = SelfTraining.of(refit, folds, self.embeddings, self.tied_to)
        if not (guessed := int((self_training.guesses(folds, folds.targets >= 0) >= 0).sum())):
            return refit, f"Looked at {usable}, and none was clearly of a known class. Name a few more of each."
        return (
            self_training,
            f"Looked at {usable}, and learned from guesses at {guessed:,}. No guess is scored or kept.",
        )


def read_unlabelled(photos: Data | Iterable[Data], columns: Columns) -> Collection | None:
    """With their groups, which other readers of unlabelled photos leave among the user's own columns."""
    if not (sources := as_sources(photos)):
        return None
    pile, chosen = read_photos(sources, columns), columns.group_column
    for header, cells in pile.own_columns.items():
        if names_role(header, "group") if chosen is None else plain_key(header) == plain_key(chosen):
            return replace(pile, groups=text_array(as_ids(cells.tolist())))
    return pile


def embed_unlabelled(
    pile: Collection | None, named: EmbeddedPhotos, split: Split, embedder: EmbeddingEngine
) -> Unlabelled | None:
    if pile is None:
        return None
    collection, known = split.collection, np.flatnonzero(named.fingerprints.digests.any(1))
    is_labelled = one_of(pile.paths, collection.paths[known]) | shares(pile.observations, collection.observations)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(pile.usable & ~is_labelled))[:MOST_PHOTOS]
    sample = pile.take(np.sort(rows))
    scanned = scan(sample, embedder.encoder.spec.views, embedder.store)
    # A photo of a named photo's group stays, and is only left out of the fits that leave out that group.
    related = related_sets(replace(scanned.collection, groups=np.full(len(sample), "", object)), scanned.links)
    kept = drop_seen(scanned, related, [named.fingerprints.take(known)]).usable
    return Unlabelled(
        embeddings=embed_rows(embedder, scanned.pixels, kept)[kept],
        fingerprints=TrainingFingerprints.of(scanned.thumbnails, np.flatnonzero(kept)),
        tied_to=_ties(sample.take(kept), split),
        given=len(pile),
    )


def shares(names: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A mask of the observations or groups that are among the others."""
    return one_of(without_spelling(names), set(without_spelling(others)) - {""})


def _ties(sample: Collection, split: Split) -> np.ndarray:
    """A site counts only if the split kept it whole."""
    tied_to, usable = np.full(len(sample), -1), np.flatnonzero(split.collection.usable)
    for column in ("sites", "groups"):
        row_of: dict[str, int] = {}
        for row, name in zip(usable.tolist(), without_spelling(getattr(split.collection, column)[usable]), strict=True):
            first = row_of.setdefault(name, row)
            if not name or split.groups[first] != split.groups[row]:
                row_of[name] = -1
        found = np.array([row_of.get(name, -1) for name in without_spelling(getattr(sample, column))], int)
        tied_to = np.where(found >= 0, found, tied_to)
    return tied_to

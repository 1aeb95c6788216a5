"""The trials of a comparison: the splits and seeds on which every arm is trained."""

import hashlib
import json
import os
from dataclasses import dataclass, replace

import numpy as np
import torch

from longleaf.collection import Collection, Links, Split, deal_folds, related_sets, split_collection
from longleaf.collection.splits.sites import group_by_site
from longleaf.errors import InputError
from longleaf.progress import remark
from longleaf.recipes import Recipe
from longleaf.version import __version__


@dataclass(frozen=True)
class Trial:
    name: str
    seed: int
    split: Split

    @property
    def training_labels(self) -> np.ndarray:
        return self.split.training_targets


def make_trials(
    collection: Collection, links: Links, recipe: Recipe, *, folds: int | None, seeds: int, test_share: float
) -> list[Trial]:
    """Without `folds`, all seeds share one split: the table's own test photos, or else `test_share` of each class."""

    def split(sided: Collection, test_share: float) -> Split:
        result = split_collection(sided, links, val_share=recipe.val_share, test_share=test_share, seed=recipe.seed)
        if not result.collection.in_split("test").any():
            why = result.collection.why_dropped() or "there are too few unrelated photos for it"
            raise InputError(f"No photo is left for the test: {why}.")
        return result

    if folds:
        rows, unsplit = np.flatnonzero(collection.usable), collection.with_split(collection.usable, "")
        related = related_sets(collection, links)
        by_site, _ = group_by_site(unsplit, related, share=1 / folds, seed=recipe.seed)
        fold_of = deal_folds(collection.labels[rows], by_site[rows], folds, recipe.seed)
        if fold_of.max() < folds - 1 and not np.array_equal(by_site, related):
            remark(f"The column '{collection.site_column}' names too few sites for {folds} folds, so they ignore it.")
            unsplit = replace(unsplit, sites=np.full(len(unsplit), "", object))
            fold_of = deal_folds(collection.labels[rows], related[rows], folds, recipe.seed)
        splits = {f"fold-{n + 1}-": split(unsplit.with_split(rows[fold_of == n], "test"), 0) for n in range(folds)}
    else:
        splits = {"": split(collection, test_share)}
    numbers = range(recipe.seed, recipe.seed + seeds)
    return [Trial(f"{prefix}seed-{seed}", seed, rows) for seed in numbers for prefix, rows in splits.items()]


def run_key(recipe: Recipe, trial: Trial, digests: np.ndarray) -> str:
    """A digest of all that a run's result depends on, so that only the very same run is ever reused."""
    digest = hashlib.sha256(json.dumps([__version__, recipe.result_settings()]).encode())
    photos = trial.split.collection
    rows = zip(photos.paths, photos.labels, photos.splits, trial.split.held_by_user.tolist(), strict=True)
    digest.update(json.dumps(list(rows)).encode())
    digest.update(digests.tobytes())
    if os.path.isfile(recipe.weights):
        digest.update(str(os.stat(recipe.weights).st_mtime_ns).encode())
    # A user's own function may have been edited under the same name, so go by what it does.
    if not isinstance(recipe.strategy, str):
        for indices in recipe.schedule(trial.training_labels):
            digest.update(indices.tobytes())
    if not isinstance(recipe.loss, str):
        counts = torch.from_numpy(np.bincount(trial.training_labels)).float()
        logits = torch.randn(64, len(counts), generator=torch.Generator().manual_seed(0))
        digest.update(
            f"{recipe.loss(logits, torch.arange(64) % len(counts), counts / counts.sum()).mean():.5g}".encode()
        )
    return digest.hexdigest()[:10]

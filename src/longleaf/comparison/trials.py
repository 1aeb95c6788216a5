"""The trials of a comparison: the splits and seeds on which every arm is trained."""

import hashlib
import json
import os
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from longleaf.collection import assign_splits
from longleaf.collection.copies.sets import Looks
from longleaf.collection.splits.split import deal_folds, training_targets
from longleaf.collection.table import reasons
from longleaf.errors import InputError
from longleaf.recipes import Recipe
from longleaf.version import __version__


@dataclass(frozen=True)
class Trial:
    name: str
    seed: int
    table: pd.DataFrame

    @property
    def training_labels(self) -> np.ndarray:
        return training_targets(self.table)


def make_trials(
    table: pd.DataFrame, recipe: Recipe, *, folds: int | None, seeds: int, test_share: float
) -> list[Trial]:
    """Without `folds`, all seeds share one split: the table's own test photos, or else `test_share` of each class."""

    def split(given: pd.DataFrame, test_share: float) -> pd.DataFrame:
        result = assign_splits(given, val_share=recipe.val_share, test_share=test_share, seed=recipe.seed)
        if not (result["split"] == "test").any():
            why = reasons(result) or "there are too few unrelated photos for it"
            raise InputError(f"No photo is left for the test: {why}.")
        return result

    if folds:
        fold_of = deal_folds(table, folds, recipe.seed)
        sides = (
            np.where(table["reason"] != "", "dropped", np.where(fold_of == fold, "test", "")) for fold in range(folds)
        )
        splits = {f"fold-{n}-": split(table.assign(split=side.astype(object)), 0) for n, side in enumerate(sides, 1)}
    else:
        splits = {"": split(table, test_share)}
    numbers = range(recipe.seed, recipe.seed + seeds)
    return [Trial(f"{prefix}seed-{seed}", seed, rows) for seed in numbers for prefix, rows in splits.items()]


def run_key(recipe: Recipe, trial: Trial, looks: Looks) -> str:
    """A digest of all that a run's result depends on, so that only the very same run is ever reused."""
    digest = hashlib.sha256(json.dumps([__version__, recipe.result_settings()]).encode())
    digest.update(json.dumps(trial.table[["path", "label", "split", "given"]].to_numpy().tolist()).encode())
    digest.update(looks.digests.tobytes())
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

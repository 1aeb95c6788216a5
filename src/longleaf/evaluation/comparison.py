"""The trials of a comparison, which are the splits and seeds that all arms share, and the summary of their runs."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import torch

from longleaf.collection import Collection, Links, Split, deal_folds, related_sets, split_collection
from longleaf.collection.splits.sites import group_by_site
from longleaf.errors import InputError
from longleaf.evaluation.paired import METRICS, Outcome, paired_differences
from longleaf.evaluation.results import Difference
from longleaf.progress import remark
from longleaf.recipes import Recipe
from longleaf.version import __version__

CONVERGED = 0.95  # of the first arm's best validation macro-F1


@dataclass(frozen=True)
class Trial:
    name: str
    seed: int
    split: Split


def make_trials(
    collection: Collection, links: Links, recipe: Recipe, *, folds: int | None, seeds: int, test_share: float
) -> list[Trial]:
    """A trial for each seed and fold. Without `folds`, the test photos are the table's own, or else `test_share`."""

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
        for indices in recipe.schedule(trial.split.training_targets):
            digest.update(indices.tobytes())
    if not isinstance(recipe.loss, str):
        counts = torch.from_numpy(np.bincount(trial.split.training_targets)).float()
        logits = torch.randn(64, len(counts), generator=torch.Generator().manual_seed(0))
        loss = recipe.loss(logits, torch.arange(64) % len(counts), counts / counts.sum()).mean()
        digest.update(f"{loss:.5g}".encode())
    return digest.hexdigest()[:10]


class ArmSummary(TypedDict):
    """Means over the trials. A score is None where no class has a photo for it."""

    macro_f1: float
    accuracy: float
    macro_precision: float
    macro_recall: float
    few_f1: float | None
    medium_f1: float | None
    many_f1: float | None
    photos_seen: float
    steps: float
    training_seconds: float
    validation_seconds: float
    macro_f1_runs: list[float]
    photos_to_converge: float | None
    class_f1: dict[str, float | None]
    against_first: NotRequired[dict[str, Difference | None]]


class Summary(TypedDict):
    trials: list[str]
    arms: dict[str, ArmSummary]


@dataclass(frozen=True)
class Result:
    """One finished run."""

    folder: Path
    trial: Trial
    metrics: dict[str, Any]
    outcome: Outcome

    def figures(self) -> dict[str, Any]:
        """Its row of results.csv."""
        metrics = self.metrics
        return {
            **{name: metrics[name] for name in ("macro_f1", "accuracy", "macro_precision", "macro_recall")},
            **{f"{band}_f1": metrics["bands"][band]["macro_f1"] for band in ("few", "medium", "many")},
            **{name: metrics[name] for name in ("photos_seen", "steps")},
            **{f"{part}_seconds": metrics["seconds"][part] for part in ("training", "validation")},
        }


def summarise(results: dict[str, list[Result]]) -> Summary:
    """Each arm's means over the trials, and how it differs from the first arm."""
    baseline = next(iter(results.values()))
    split, sizes = baseline[0].trial.split, baseline[0].metrics["per_class"]
    counts = np.array([sizes[name]["train_photos"] for name in split.collection.class_sizes("train")])
    target = CONVERGED * max((point["macro_f1"] or 0 for point in mean_curve(baseline)), default=0)
    first_outcomes = [run.outcome for run in baseline]
    arms: dict[str, Any] = {}
    for name, runs in results.items():
        figures = [run.figures() for run in runs]
        converged = (point for point in mean_curve(runs) if point["macro_f1"] and point["macro_f1"] >= target)
        arms[name] = {key: _mean(row[key] for row in figures) for key in figures[0]} | {
            "macro_f1_runs": [row["macro_f1"] for row in figures],
            "photos_to_converge": next((point["photos_seen"] for point in converged), None),
            "class_f1": {label: _mean(run.metrics["per_class"][label]["f1"] for run in runs) for label in sizes},
        }
        if runs is not baseline:
            differences = paired_differences(first_outcomes, [run.outcome for run in runs], counts, split.groups)
            arms[name]["against_first"] = {metric: differences.get(metric) for metric in METRICS}
    return {"trials": [run.trial.name for run in baseline], "arms": arms}


def mean_curve(runs: list[Result]) -> list[dict[str, Any]]:
    """The mean of the runs' learning curves, as far as the shortest goes: folds differ by a few photos."""
    curves = (run.metrics["curve"] for run in runs)
    return [{key: _mean(point[key] for point in points) for key in points[0]} for points in zip(*curves, strict=False)]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None

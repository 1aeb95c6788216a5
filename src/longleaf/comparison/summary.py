"""What the runs of a comparison add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from longleaf.comparison.trials import Trial
from longleaf.evaluation.paired import METRICS, Outcome, paired_differences
from longleaf.evaluation.results import Difference

CONVERGED = 0.95  # of the first arm's best validation macro-F1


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
        scores = {name: self.metrics[name] for name in ("macro_f1", "accuracy", "macro_precision", "macro_recall")}
        bands = {f"{band}_f1": self.metrics["bands"][band]["macro_f1"] for band in ("few", "medium", "many")}
        cost = {name: self.metrics[name] for name in ("photos_seen", "steps")}
        return (
            scores
            | bands
            | cost
            | {f"{part}_seconds": self.metrics["seconds"][part] for part in ("training", "validation")}
        )


def summarise(results: dict[str, list[Result]]) -> Summary:
    """Each arm's means over the trials, and how it differs from the first arm."""
    baseline = next(iter(results.values()))
    split, sizes = baseline[0].trial.split, baseline[0].metrics["per_class"]
    counts = np.array([sizes[name]["train_photos"] for name in split.collection.class_sizes("train")])
    target = CONVERGED * max((point["macro_f1"] or 0 for point in mean_curve(baseline)), default=0)
    arms: dict[str, Any] = {}
    for name, runs in results.items():
        figures = [run.figures() for run in runs]
        reached = (
            point["photos_seen"] for point in mean_curve(runs) if point["macro_f1"] and point["macro_f1"] >= target
        )
        arms[name] = {key: mean(row[key] for row in figures) for key in figures[0]} | {
            "macro_f1_runs": [row["macro_f1"] for row in figures],
            "photos_to_converge": next(reached, None),
            "class_f1": {label: mean(run.metrics["per_class"][label]["f1"] for run in runs) for label in sizes},
        }
        if runs is not baseline:
            differences = paired_differences(
                [run.outcome for run in baseline], [run.outcome for run in runs], counts, split.groups
            )
            arms[name]["against_first"] = {metric: differences.get(metric) for metric in METRICS}
    return {"trials": [run.trial.name for run in baseline], "arms": arms}


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def mean_curve(runs: list[Result]) -> list[dict[str, Any]]:
    """Point by point, as far as the shortest curve goes: folds differ by a few photos."""
    curves = (run.metrics["curve"] for run in runs)
    return [{key: mean(point[key] for point in points) for key in points[0]} for points in zip(*curves, strict=False)]

"""A grade, a growth stage or a measurement: labels that have an order."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.grades import grade_values, levels_of, nearest_level
from longleaf.collection.table import GRADE
from longleaf.estimators.indicators import IndicatorCalibration
from longleaf.evaluation.unseen import Scored
from longleaf.kinds.grade import grade_scores
from longleaf.kinds.grade.grade_rule import MOST_COARSE, GradeRule
from longleaf.kinds.indicator_kind import IndicatorKind
from longleaf.report.run_report import comparison_lines, pictured_confusions, write_run_report

_MOST_GRADES = 40  # a measurement is learned as so many of its values, which lie equally many photos apart


class Grade(IndicatorKind):
    name = GRADE
    calibration_type = IndicatorCalibration
    yardsticks: tuple[str, ...] = ("mean_error",)
    answer_rule = GradeRule
    scores = staticmethod(grade_scores.scores)
    headline = staticmethod(grade_scores.headline)

    def train_counts(self, collection: Collection) -> dict[str, int]:
        labels = collection.labels[collection.usable]
        values = grade_values(labels, collection.order)
        levels, label_at = levels_of(values, _MOST_GRADES), dict(zip(values.tolist(), labels, strict=True))
        counts = np.bincount(nearest_level(values, levels))
        return {label_at[level]: count for level, count in zip(levels.tolist(), counts.tolist(), strict=True)}

    def targets(self, collection: Collection, classes: Sequence[str]) -> np.ndarray:
        """A grade that the model lacks is scored all the same, or the worst leaves would never count against it."""
        values, levels = (grade_values(labels, collection.order) for labels in (collection.labels, classes))
        return np.where(np.isnan(values), -1, nearest_level(values, levels))

    def indicators(self, collection: Collection, classes: Sequence[str]) -> np.ndarray:
        return self.targets(collection, classes)[:, None] > np.arange(len(classes) - 1)

    def labels_for(self, indicators: np.ndarray, classes: Sequence[str]) -> Iterator[str]:
        return (classes[place] for place in indicators.sum(1))

    def agreement(self, truth: Collection, answers: np.ndarray) -> tuple[np.ndarray, str]:
        """Nobody hits a measurement exactly, so on a fine scale an answer may be off by a tenth of the range."""
        values, given = (grade_values(labels, truth.order) for labels in (truth.labels, answers))
        if len(set(values)) <= MOST_COARSE:
            return values == given, "the very grade"
        leeway = float(f"{np.ptp(np.quantile(values, (0.05, 0.95))) / 10:.2g}")
        return np.abs(values - given) <= leeway, f"a value within {leeway:g} of yours"

    def summary(self, metrics: Mapping[str, Any]) -> Iterator[str]:
        yield from grade_scores.summary(metrics)
        yield from comparison_lines(metrics, grade_scores.TITLES)

    def write_report(self, path: Path, scored: Scored, *, title: str, note: str = "") -> None:
        metrics = scored.metrics
        write_run_report(
            path,
            "grade/templates/grades.html",
            scored,
            title=title,
            note=note,
            titles=grade_scores.TITLES,
            sentences=list(grade_scores.in_words(metrics)) if metrics["support"] else [],
            confusions=list(pictured_confusions(scored)),
        )

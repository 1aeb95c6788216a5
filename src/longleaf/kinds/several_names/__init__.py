"""Several names a photo, or none: a probability and a threshold for each name."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.label_lists import label_of, names_of
from longleaf.collection.table import SEVERAL_NAMES, mask_of
from longleaf.errors import InputError
from longleaf.evaluation.unseen import Scored
from longleaf.kinds.indicator_kind import Answered, IndicatorKind
from longleaf.kinds.several_names import list_scores
from longleaf.kinds.several_names.list_rule import OK_RIGHT, ListCalibration, ListRule, shown_names
from longleaf.recipes import Recipe
from longleaf.report.run_report import class_advice, comparison_lines, pictured_confusions, write_run_report

MOST_NAMES = 2_000


class SeveralNames(IndicatorKind):
    name = SEVERAL_NAMES
    calibration_type = ListCalibration
    yardsticks: tuple[str, ...] = ("recall", "false_alarms")
    answer_rule = ListRule
    scores = staticmethod(list_scores.scores)
    headline = staticmethod(list_scores.headline)

    def train_counts(self, collection: Collection) -> dict[str, int]:
        counts = Counter(collection.take(collection.usable).names())
        if len(counts) > MOST_NAMES:
            raise InputError(f"A model of several names knows at most {MOST_NAMES:,}, and there are {len(counts):,}.")
        return {name: counts[name] for name in collection.class_names()}

    def targets(self, collection: Collection, classes: Sequence[str]) -> np.ndarray:
        known = set(classes)
        return mask_of(collection.labels, lambda label: label and known.issuperset(names_of(label))) - 1

    def indicators(self, collection: Collection, classes: Sequence[str]) -> np.ndarray:
        return shown_names(collection.labels, classes)

    def labels_for(self, indicators: np.ndarray, classes: Sequence[str]) -> Iterator[str]:
        return (label_of(itertools.compress(classes, row)) for row in indicators)

    def agreement(self, truth: Collection, answers: np.ndarray) -> tuple[np.ndarray, str]:
        return truth.labels == answers, "the whole list of names"

    def calibrate(self, out_of_fold: Answered, rows: np.ndarray, recipe: Recipe) -> ListCalibration:
        held = out_of_fold.held.within(rows)
        return ListCalibration.fit(held, out_of_fold.indicators[held.rows])

    def summary(self, metrics: Mapping[str, Any]) -> Iterator[str]:
        yield from list_scores.summary(metrics)
        yield from comparison_lines(metrics, list_scores.TITLES)

    def write_report(self, path: Path, scored: Scored, *, title: str, note: str = "") -> None:
        write_run_report(
            path,
            "several_names/templates/lists.html",
            scored,
            title=title,
            note=note,
            titles=list_scores.TITLES,
            ok_right=OK_RIGHT,
            confusions=list(pictured_confusions(scored)),
            **class_advice(scored.metrics.get("per_class", {})),
        )

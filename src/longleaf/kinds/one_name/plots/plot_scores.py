"""`evaluate --tiles`: lists of species are scored as those of several names are, and by each photo's F1."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.label_lists import NO_NAMES, names_of
from longleaf.collection.table import mask_of
from longleaf.errors import counted
from longleaf.evaluation.class_verdicts import advice_lines
from longleaf.evaluation.metrics import resampled_interval, wilson
from longleaf.evaluation.unseen import Scored
from longleaf.kinds.indicator_kind import Checked, Weighted
from longleaf.kinds.several_names import SeveralNames, list_scores
from longleaf.kinds.several_names.list_rule import shown_names
from longleaf.model.predictor import TILED
from longleaf.report.run_report import class_advice, comparison_lines, pictured_confusions, write_run_report

TITLES = {"list_f1": "F1 of each list", "list_precision": "Names right", "list_recall": "Species found"}


class Plots(SeveralNames):
    """Only `evaluate` uses it. An untrained species is counted apart, and its plot is still scored."""

    yardsticks: tuple[str, ...] = ()

    def targets(self, collection: Collection, classes: Sequence[str]) -> np.ndarray:
        known = set(classes)
        return mask_of(collection.labels, lambda label: label == NO_NAMES or known.intersection(names_of(label))) - 1

    @staticmethod
    def headline(checked: Checked) -> dict[str, Weighted]:
        """F1 is the mean over photos, as in PlantCLEF. The other two are shares of all names."""
        classes = list(checked.model.train_counts)
        shown = shown_names(checked.truth.labels, classes)
        given = shown_names([verdict.label for verdict in checked.verdicts], classes)
        hits, species, names = (shown & given).sum(1), shown.sum(1), given.sum(1)
        f1 = np.where(species + names, 2 * hits / np.maximum(1, species + names), 1)
        return {
            "list_f1": lambda weights: float(np.average(f1, weights=weights)),
            "list_precision": lambda weights: float(weights @ hits / (weights @ names)) if names.any() else 1.0,
            "list_recall": lambda weights: float(weights @ hits / (weights @ species)) if species.any() else 1.0,
        }

    @staticmethod
    def scores(checked: Checked) -> dict[str, Any]:
        untrained = Counter(name for name in checked.truth.names() if name not in checked.model.train_counts)
        truth = checked.truth.relabelled(dict.fromkeys(untrained, ""))
        scores = list_scores.scores(Checked(truth, checked.verdicts, checked.groups, checked.model))
        del scores["trust"]  # no list is `ok`
        for name, score in Plots.headline(checked).items():
            scores[name] = score(np.ones(len(truth)))
            interval = resampled_interval(score, checked.groups)
            if interval[0] == interval[1]:  # a bootstrap is sure of a few photos that are all right
                interval = wilson(scores[name], len(set(checked.groups)))
            scores[f"{name}_interval"] = interval
        return scores | {"kind": TILED, "untrained_names": dict(untrained.most_common())}

    def summary(self, metrics: Mapping[str, Any]) -> Iterator[str]:
        yield f"On {counted(metrics['support'], 'unseen ' + metrics['unit'])}, with 95% intervals:"
        for key, title in TITLES.items():
            low, high = metrics[f"{key}_interval"]
            yield f"  {title:<15}  {metrics[key]:.1%}  ({low:.1%} to {high:.1%})"
        yield from advice_lines(metrics["per_class"])
        yield from comparison_lines(metrics, TITLES)

    def write_report(self, path: Path, scored: Scored, *, title: str, note: str = "") -> None:
        write_run_report(
            path,
            "one_name/plots/templates/plots.html",
            scored,
            title=title,
            note=note,
            titles=TITLES,
            confusions=list(pictured_confusions(scored)),
            **class_advice(scored.metrics["per_class"]),
        )

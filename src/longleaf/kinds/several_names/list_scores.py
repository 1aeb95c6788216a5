"""The scores of lists of names: for each name, for whole lists, and for how far `ok` can be trusted."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from longleaf.collection.label_lists import names_of
from longleaf.errors import counted
from longleaf.evaluation.class_verdicts import advice_lines
from longleaf.evaluation.metrics import class_scores, resampled_interval, wilson
from longleaf.kinds.indicator_kind import Checked, Weighted
from longleaf.kinds.several_names.list_rule import shown_names

TITLES = {"macro_f1": "Macro-F1", "accuracy": "Exactly right"}
_BINS = 10


def headline(checked: Checked) -> dict[str, Weighted]:
    """Macro-F1 is over the names that some photo shows; or, where none shows any, whether none was given."""
    shown, given = _shown_and_given(checked)
    measured, right = shown.any(0), checked.truth.labels == [verdict.label for verdict in checked.verdicts]
    hits, either = (shown & given)[:, measured], (shown.astype(np.float32) + given)[:, measured]

    def accuracy(weights: np.ndarray) -> float:
        return float(np.average(right, weights=weights))

    def macro_f1(weights: np.ndarray) -> float:
        return float((2 * (weights @ hits) / (weights @ either)).mean())

    return {"macro_f1": macro_f1 if measured.any() else accuracy, "accuracy": accuracy}


def scores(checked: Checked) -> dict[str, Any]:
    (shown, _), groups, labels = _shown_and_given(checked), checked.groups, checked.truth.labels
    answers = np.array([verdict.label for verdict in checked.verdicts], object)
    per_class = class_scores([*map(names_of, labels)], [*map(names_of, answers)], groups, checked.model.train_counts)
    unrelated = np.array([row["unrelated"] for row in per_class.values() if row["support"]] or [len(set(groups))])
    trials = {"macro_f1": len(unrelated) ** 2 / (1 / unrelated).sum(), "accuracy": len(set(groups))}
    result: dict[str, Any] = {"classes_measured": int(shown.any(0).sum()), "per_class": per_class}
    for name, score in headline(checked).items():
        result[name] = score(np.ones(len(labels)))
        # A bootstrap is sure of a name whose two photos are both right. Wilson's interval is not, so take the wider.
        lows, highs = zip(resampled_interval(score, groups), wilson(result[name], trials[name]), strict=True)
        result[f"{name}_interval"] = min(lows), max(highs)

    statuses = np.array([verdict.status for verdict in checked.verdicts], object)
    mistakes = Counter(zip(labels[labels != answers], answers[labels != answers], strict=True)).most_common(20)
    result["confusions"] = [
        {"label": label, "predicted": answer, "count": count} for (label, answer), count in mistakes
    ]
    chances = np.array([verdict.probabilities for verdict in checked.verdicts])
    bins = (chances * _BINS).astype(int).clip(max=_BINS - 1).ravel()
    result["trust"] = {
        "statuses": {
            status: {"support": int(has.sum()), "share": has.mean(), "accuracy": (labels == answers)[has].mean()}
            for status in ("ok", "unsure", "unknown")
            if (has := statuses == status).any()
        },
        "calibration_error": float(np.abs(np.bincount(bins, (chances - shown).ravel())).sum() / shown.size),
    }
    return result


def summary(metrics: Mapping[str, Any]) -> Iterator[str]:
    yield f"On {counted(metrics['support'], 'unseen ' + metrics.get('unit', 'photo'))}, with 95% intervals:"
    for key, title in TITLES.items():
        low, high = metrics[f"{key}_interval"]
        yield f"  {title:<13}  {metrics[key]:.1%}  ({low:.1%} to {high:.1%})"
    if ok := metrics["trust"]["statuses"].get("ok"):
        yield f"{ok['share']:.0%} of answers are ok, and the whole list is right for {ok['accuracy']:.1%} of those."
    yield from advice_lines(metrics["per_class"])


def _shown_and_given(checked: Checked) -> tuple[np.ndarray, np.ndarray]:
    classes = list(checked.model.train_counts)
    answers = [verdict.label for verdict in checked.verdicts]
    return shown_names(checked.truth.labels, classes), shown_names(answers, classes)

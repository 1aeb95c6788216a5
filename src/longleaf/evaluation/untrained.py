"""Photos of a class that the model never learned. No answer to them is right, so they count against its names."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from longleaf.collection.label_lists import names_of
from longleaf.collection.table import LISTS
from longleaf.evaluation.metrics import class_scores
from longleaf.evaluation.results import Untrained
from longleaf.evaluation.unseen import UnseenPhotos
from longleaf.model.answers import Verdict
from longleaf.model.predictor import Predictor

_MOST_ANSWERS = 3


def with_untrained(
    scores: dict[str, Any], predictor: Predictor, photos: UnseenPhotos, rows: list[int], labels: np.ndarray
) -> dict[str, Any]:
    """The scores with those photos counted in `per_class` and in the statuses. The overall ones stay without them.

    `rows` are the first of each answer that `scores` count, and `labels` hold those answers by row.
    """
    if not photos.untrained.any():
        return scores
    verdicts = {together[0].row: verdict for together, verdict in photos.verdicts(predictor, photos.untrained)}
    by_label = defaultdict(list)
    for row, verdict in verdicts.items():
        by_label[photos.collection.labels[row]].append(verdict)
    commonest_first = sorted(by_label, key=lambda label: -len(by_label[label]))
    scores = scores | {"untrained": {label: _summed(by_label[label]) for label in commonest_first}}

    if "per_class" in scores:
        names = names_of if photos.collection.kind in LISTS else lambda label: [label]
        answers = [names(label) for label in labels[rows]]
        answers += [[] if verdict.status == "unknown" else names(verdict.label) for verdict in verdicts.values()]
        rows = [*rows, *verdicts]
        truths = [names(label) for label in photos.collection.labels[rows]]
        scores["per_class"] = class_scores(truths, answers, photos.groups[rows], predictor.members[0].train_counts)
    if trust := scores.get("trust"):
        wrong: Counter[str] = Counter(verdict.status for verdict in verdicts.values())
        scores["trust"] = trust | {"statuses": _with_wrong_answers(trust["statuses"], wrong)}
    return scores


def _summed(verdicts: list[Verdict]) -> Untrained:
    called = Counter(verdict.label for verdict in verdicts if verdict.status != "unknown")
    return Untrained(
        support=len(verdicts),
        statuses=dict(Counter(verdict.status for verdict in verdicts)),
        called=dict(called.most_common(_MOST_ANSWERS)),
    )


def _with_wrong_answers(statuses: Mapping[str, dict[str, float]], wrong: Mapping[str, int]) -> dict[str, Any]:
    """A status has a `support`, its `share` of all, and some shares of its answers that are good in some way."""
    empty = dict.fromkeys(next(iter(statuses.values())), 0)
    total, result = sum(row["support"] for row in statuses.values()) + sum(wrong.values()), {}
    for status in {**statuses, **wrong}:
        row = statuses.get(status, empty)
        support = row["support"] + wrong.get(status, 0)
        diluted = {key: share * row["support"] / support for key, share in row.items()}
        result[status] = diluted | {"support": support, "share": support / total}
    return result

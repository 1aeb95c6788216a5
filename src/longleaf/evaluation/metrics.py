"""Scores and their intervals.

Nothing here holds a table of classes by classes. A bootstrap through scikit-learn's scores takes 100 times as long.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from longleaf.errors import InputError
from longleaf.evaluation.class_tally import ClassTally, tally_classes
from longleaf.evaluation.class_verdicts import class_verdict
from longleaf.evaluation.results import ClassScores, Found, MustFindScores, RankScores, Scores, Summary, TaxonScores

MANY_ABOVE, FEW_BELOW = 100, 20
RECALL = 0.95
RESAMPLES = 500
_MOST_MIX_UPS = 3
_Z = 1.959964  # 95%


def per_class(
    targets: np.ndarray, predictions: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precision, recall and F1 of each class, with 0 where there is nothing to divide by."""
    weights = np.ones(len(targets)) if weights is None else weights
    hits = np.bincount(targets, weights * (targets == predictions), classes)
    actual, predicted = np.bincount(targets, weights, classes), np.bincount(predictions, weights, classes)
    precision, recall, f1 = (
        hits / np.maximum(total, 1e-300) for total in (predicted, actual, (actual + predicted) / 2)
    )
    return precision, recall, f1


def macro_f1(targets: np.ndarray, predictions: np.ndarray, classes: int) -> float:
    """The mean F1 of the classes that have a photo."""
    return float(per_class(targets, predictions, classes)[2][np.unique(targets)].mean())


def band_masks(train_counts: np.ndarray) -> dict[str, np.ndarray]:
    """The classes with many, medium and few training photos."""
    many, few = train_counts > MANY_ABOVE, train_counts < FEW_BELOW
    return {"many": many, "medium": ~many & ~few, "few": few}


def resampled_weights(groups: np.ndarray) -> Iterator[np.ndarray]:
    """A Bayesian bootstrap. Photos of one group move together, and no draw loses a rare class altogether."""
    numbers, rng = np.unique(groups, return_inverse=True)[1], np.random.default_rng(0)
    for _ in range(RESAMPLES):
        yield rng.exponential(size=numbers.max() + 1)[numbers]


def resampled_interval(score: Callable[[np.ndarray], float], groups: np.ndarray) -> tuple[float, float]:
    """A 95% interval for a score that takes a weight for each photo."""
    low, high = np.quantile(list(map(score, resampled_weights(groups))), [0.025, 0.975]).tolist()
    return low, high


def wilson(share: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% interval. Unlike SciPy's, it takes an effective number of trials, which need not be whole."""
    centre = share + _Z**2 / (2 * trials)
    spread = _Z * np.sqrt(share * (1 - share) / trials + _Z**2 / (4 * trials**2))
    low, high = (float(np.clip((centre + side * spread) / (1 + _Z**2 / trials), 0, 1)) for side in (-1, 1))
    return min(low, share), max(high, share)


def fewest_to_show(share: float) -> int:
    """How many unrelated photos, all right, put the whole interval at or above `share`.

    >>> fewest_to_show(0.8), wilson(1, 15)[0] < 0.8 < wilson(1, 16)[0]
    (16, True)
    """
    return math.ceil(_Z**2 * share / (1 - share))


def score(
    targets: np.ndarray, predictions: np.ndarray, train_counts: Mapping[str, int], groups: np.ndarray | None = None
) -> Scores:
    """Every score of a report. Classes are positions in `train_counts`, and related photos share a group."""
    names, counts = list(train_counts), np.array(list(train_counts.values()))
    groups = np.arange(len(targets)) if groups is None else groups
    independent = np.bincount(np.unique(np.stack([targets, groups]), axis=1)[0], minlength=len(names))
    measured = independent > 0
    precision, recall, _ = per_class(targets, predictions, len(names))
    masks = {"all": measured} | {band: mask & measured for band, mask in band_masks(counts).items()}
    summaries = _summaries(
        targets, predictions, {name: mask for name, mask in masks.items() if mask.any()}, groups, independent
    )

    def mean(values: np.ndarray) -> float | None:
        return float(values[measured].mean()) if measured.any() else None

    truths, answers = ([[names[place]] for place in places.tolist()] for places in (targets, predictions))
    mistakes = Counter(zip(targets[targets != predictions], predictions[targets != predictions], strict=True))
    macro_precision, macro_recall = mean(precision), mean(recall)
    return {
        **summaries.get("all", _NOT_MEASURED),
        "macro_precision": macro_precision,
        "macro_recall": macro_recall,
        "harmonic_f1": _harmonic(macro_precision, macro_recall),
        "bands": {
            band: {"classes": int(mask.sum()), **summaries.get(band, _NOT_MEASURED)}
            for band, mask in band_masks(counts).items()
        },
        "per_class": class_scores(truths, answers, groups, train_counts),
        "confusions": [
            {"label": names[actual], "predicted": names[predicted], "count": count}
            for (actual, predicted), count in mistakes.most_common(20)
        ],
    }


def class_scores(
    truths: Sequence[Sequence[str]],
    answers: Sequence[Sequence[str]],
    groups: np.ndarray,
    train_counts: Mapping[str, int],
) -> dict[str, ClassScores]:
    """The scores of each class, from the names that each photo shows and those that it was given."""
    tallies, unrelated_share = tally_classes(truths, answers, groups), len(set(groups)) / max(len(groups), 1)

    def of_class(tally: ClassTally, train_photos: int) -> ClassScores:
        support, given, others = len(tally.shown_in), len(tally.given_in), len(truths) - len(tally.shown_in)
        recall, precision = tally.hits / max(support, 1), tally.hits / max(given, 1)
        false_alarms, unrelated = (given - tally.hits) / max(others, 1), len(set(tally.shown_in))
        recall_interval = wilson(recall, unrelated) if support else None
        # Among photos of one class alone, its name cannot be wrong.
        precision_interval = wilson(precision, len(set(tally.given_in))) if support and given and others else None
        return ClassScores(
            train_photos=train_photos,
            support=support,
            unrelated=unrelated,
            given=given,
            others=others,
            precision=precision if support else None,
            recall=recall if support else None,
            false_alarms=false_alarms if others else None,
            f1=2 * tally.hits / (support + given) if support else None,
            recall_interval=recall_interval,
            precision_interval=precision_interval,
            false_alarms_interval=wilson(false_alarms, others * unrelated_share) if others else None,
            taken_for=dict(tally.taken_for.most_common(_MOST_MIX_UPS)),
            given_to=dict(tally.given_to.most_common(_MOST_MIX_UPS)),
            verdict=class_verdict(recall_interval, precision_interval, others),
        )

    return {name: of_class(tallies[name], count) for name, count in train_counts.items()}


def checked_recall(recall: float | None) -> float:
    """The share of wanted photos that `--must-find` is to flag."""
    if recall is not None and not 0.5 <= recall < 1:
        raise InputError(f"--recall is a share from 0.5 to below 1, such as 0.95, not {recall:g}.")
    return recall or RECALL


def must_find_scores(wanted: Mapping[str, np.ndarray], flagged: np.ndarray, recall: float, note: str) -> MustFindScores:
    """From masks over the answers: of those that truly show each wanted class, and of those that were flagged."""

    def share(mask: np.ndarray) -> float | None:
        return float(mask.mean()) if len(mask) else None

    def found(mask: np.ndarray) -> Found:
        count, hits = int(mask.sum()), int(flagged[mask].sum())
        interval = wilson(hits / count, count) if count else None
        return Found(support=count, missed=count - hits, found=share(flagged[mask]), found_interval=interval)

    shows_any = np.any(list(wanted.values()), 0)
    return MustFindScores(
        wanted_recall=recall,
        **found(shows_any),
        per_class={name: found(mask) for name, mask in wanted.items()},
        flagged=share(flagged),
        cleared=share(~flagged[~shows_any]),
        note=note,
    )


_NOT_MEASURED = Summary(
    support=0, classes_measured=0, accuracy=None, accuracy_interval=None, macro_f1=None, macro_f1_interval=None
)


def accuracy_and_f1(
    targets: np.ndarray, predictions: np.ndarray, masks: list[np.ndarray], weights: np.ndarray
) -> np.ndarray:
    """Accuracy and macro-F1 within each mask over the classes: masks by 2."""
    f1 = per_class(targets, predictions, len(masks[0]), weights)[2]
    photos = np.bincount(targets, weights, len(masks[0]))
    right = np.bincount(targets, weights * (targets == predictions), len(masks[0]))
    return np.array([[right[mask].sum() / photos[mask].sum(), f1[mask].mean()] for mask in masks])


def _summaries(
    targets: np.ndarray,
    predictions: np.ndarray,
    masks: dict[str, np.ndarray],
    groups: np.ndarray,
    independent: np.ndarray,
) -> dict[str, Summary]:
    if not masks:
        return {}
    chosen = list(masks.values())
    points = accuracy_and_f1(targets, predictions, chosen, np.ones(len(targets)))
    draws = [accuracy_and_f1(targets, predictions, chosen, weights) for weights in resampled_weights(groups)]
    lows, highs = np.quantile(draws, [0.025, 0.975], axis=0)
    summaries = {}
    for row, (name, mask) in enumerate(masks.items()):
        summary: dict[str, Any] = {"support": int(mask[targets].sum()), "classes_measured": int(mask.sum())}
        # A bootstrap is sure of a class whose two photos are both right. Wilson's interval is not, so take the wider.
        trials = (independent[mask].sum(), mask.sum() ** 2 / (1 / independent[mask]).sum())
        for column, metric in enumerate(("accuracy", "macro_f1")):
            summary[metric] = float(points[row, column])
            low, high = wilson(summary[metric], trials[column])
            summary[f"{metric}_interval"] = (min(low, float(lows[row, column])), max(high, float(highs[row, column])))
        summaries[name] = cast(Summary, summary)
    return summaries


def _harmonic(precision: float | None, recall: float | None) -> float | None:
    """F1 as the YMufT paper defines it, though its tables fit `macro_f1`."""
    if precision is None or recall is None:
        return None
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def rank_scores(ranks: np.ndarray) -> RankScores:
    """PlantCLEF's scores, from the rank of the true class. Infinity stands for no answer, or a rank past 100.

    >>> rank_scores(np.array([1, 2, 4, np.inf]))
    {'top1': 0.25, 'top3': 0.5, 'top5': 0.75, 'mrr': 0.4375}
    """
    top1, top3, top5 = (float((ranks <= k).mean()) for k in (1, 3, 5))
    return RankScores(top1=top1, top3=top3, top5=top5, mrr=float((1 / ranks).mean()))


def taxon_scores(
    targets: np.ndarray, predictions: np.ndarray, classes: Sequence[str], taxonomy: Mapping[str, Mapping[str, str]]
) -> dict[str, TaxonScores]:
    """How often the answer is of the right genus and family, among the photos whose class has one."""
    scores: dict[str, TaxonScores] = {}
    for rank, names in taxonomy.items():
        taxa, taxon_of = np.unique([names.get(name, "") for name in classes], return_inverse=True)
        named = taxa[taxon_of[targets]] != ""
        actual, predicted = taxon_of[targets[named]], taxon_of[predictions[named]]
        if len(actual):
            accuracy = float((actual == predicted).mean())
            scores[rank] = {
                "support": len(actual),
                "accuracy": accuracy,
                "macro_f1": macro_f1(actual, predicted, len(taxa)),
            }
    return scores

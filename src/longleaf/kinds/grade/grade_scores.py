"""The scores of grades and measurements: agreement, error and bias, in figures and in words."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from longleaf.collection.grades import grade_values, levels_of, nearest_level
from longleaf.errors import counted
from longleaf.evaluation.metrics import resampled_interval, wilson
from longleaf.kinds.grade.grade_rule import MOST_COARSE, reach_of
from longleaf.kinds.indicator_kind import Checked, Weighted

TITLES = {"kappa": "Weighted kappa", "mean_error": "Mean error"}
# The bands of Landis and Koch (1977), each from its lowest kappa.
_AGREEMENT = {0.8: "almost perfect", 0.6: "substantial", 0.4: "moderate", 0.2: "fair", -np.inf: "poor"}
_BANDS_OF_A_FINE_SCALE = 6
_NOTABLE_SHARE = 0.25  # of the usual step between grades: a smaller bias is not put into words


def headline(checked: Checked) -> dict[str, Weighted]:
    """Kappa has quadratic weights on the grades' own values. That is also Lin's concordance of two measurements."""
    truth, given = _values(checked)

    def kappa(weights: np.ndarray) -> float:
        means = [np.average(values, weights=weights) for values in (truth, given)]
        by_chance = np.average((truth - means[0]) ** 2 + (given - means[1]) ** 2, weights=weights)
        by_chance += (means[0] - means[1]) ** 2
        errors = np.average((truth - given) ** 2, weights=weights)
        return float(1 - errors / by_chance) if errors else 1.0

    return {"kappa": kappa, "mean_error": lambda weights: float(np.average(np.abs(truth - given), weights=weights))}


def scores(checked: Checked) -> dict[str, Any]:
    model, groups, verdicts, (truth, given) = checked.model, checked.groups, checked.verdicts, _values(checked)
    classes = list(model.train_counts)
    levels = grade_values(classes, model.order)
    places, answers = nearest_level(truth, levels), nearest_level(given, levels)
    expected = np.array([verdict.probabilities @ levels for verdict in verdicts])
    is_near, statuses = np.abs(places - answers) <= reach_of(len(levels)), np.array([one.status for one in verdicts])

    result: dict[str, Any] = {"grades": classes, "is_fine": len(levels) > MOST_COARSE, "order": list(model.order)}
    biases = {"bias": given - truth, "expected_bias": expected - truth}
    means = {name: lambda weights, e=errors: float(np.average(e, weights=weights)) for name, errors in biases.items()}
    for name, score in (headline(checked) | means).items():
        result |= {name: score(np.ones(len(truth))), f"{name}_interval": resampled_interval(score, groups)}
    for name, hits in {"accuracy": places == answers, "within_one": np.abs(places - answers) <= 1}.items():
        result |= {name: float(hits.mean()), f"{name}_interval": wilson(float(hits.mean()), len(set(groups)))}
    result["error_of_nine_tenths"] = float(np.quantile(np.abs(truth - given), 0.9))
    result["usual_step"] = float(np.median(np.diff(levels)) * reach_of(len(levels)))

    bands = levels_of(levels, _BANDS_OF_A_FINE_SCALE) if result["is_fine"] else levels
    band_of_class, band_of_photo = nearest_level(levels, bands), nearest_level(levels[places], bands)
    result["per_grade"] = {}
    for band in range(len(bands)):
        members, has = np.flatnonzero(band_of_class == band), band_of_photo == band
        name = " to ".join(dict.fromkeys(classes[place] for place in members[[0, -1]]))
        result["per_grade"][name] = {
            "train_photos": sum(model.train_counts[classes[place]] for place in members),
            "support": int(has.sum()),
            "answers": np.bincount(band_of_class[answers[has]], minlength=len(bands)).tolist(),
            "bias": float((given - truth)[has].mean()) if has.any() else None,
            **(_mean_error(np.abs(given - truth)[has], groups[has], result["usual_step"]) if has.any() else {}),
        }
    worst = np.argsort(-np.abs(truth - given), kind="stable")[: np.count_nonzero(places != answers)]
    mistakes = list(Counter((checked.truth.labels[row], verdicts[row].label) for row in worst).items())[:20]
    result["confusions"] = [
        {"label": label, "predicted": answer, "count": count} for (label, answer), count in mistakes
    ]
    result["trust"] = {
        "coverage": float(np.mean([place in one.candidates for place, one in zip(places, verdicts, strict=True)])),
        "list_length": float(np.mean([len(one.candidates) for one in verdicts])),
        "statuses": {
            status: {"support": int(has.sum()), "share": has.mean(), "near": is_near[has].mean()}
            for status in ("ok", "unsure", "unknown")
            if (has := statuses == status).any()
        },
    }
    return result


def summary(metrics: Mapping[str, Any]) -> Iterator[str]:
    yield f"On {counted(metrics['support'], 'unseen ' + metrics.get('unit', 'photo'))}, with 95% intervals:"
    for key, title in TITLES.items():
        yield "  {:<14}  {:.2f}  ({:.2f} to {:.2f})".format(title, metrics[key], *metrics[f"{key}_interval"])
    yield from in_words(metrics)


def in_words(metrics: Mapping[str, Any]) -> Iterator[str]:
    """Sentences on the agreement, the size of errors, and any bias."""
    ends = (round(end, 2) for end in metrics["kappa_interval"])  # as they are shown
    low, high = (next(word for least, word in _AGREEMENT.items() if end >= least) for end in ends)
    yield f"The model's agreement with the labels is {' to '.join(dict.fromkeys([low, high]))}."
    if metrics["is_fine"]:
        yield f"Nine answers in ten are off by {metrics['error_of_nine_tenths']:.3g} or less."
    else:
        yield "It gives the very grade for {accuracy:.0%}, and is within one for {within_one:.0%}.".format(**metrics)
    if np.prod(metrics["bias_interval"]) > 0:
        yield f"On average it grades {_off_by(metrics['bias'])}."
    else:
        yield "On average it grades neither too high nor too low."
    for name, row in metrics["per_grade"].items():
        if row["support"] >= 3 and abs(row["bias"]) >= _NOTABLE_SHARE * metrics["usual_step"]:
            yield f"Photos of grade {name} come out {_off_by(row['bias'])}."


def _mean_error(errors: np.ndarray, groups: np.ndarray, step: float) -> dict[str, Any]:
    """A bootstrap is sure of a few photos that are all right, so the interval allows for unseen errors of one step."""
    mean, (low, high) = (
        float(errors.mean()),
        resampled_interval(lambda weights: weights @ errors / weights.sum(), groups),
    )
    unseen = step * wilson(0, len(set(groups)))[1]
    return {"mean_error": mean, "mean_error_interval": (max(0, min(low, mean - unseen)), max(high, mean + unseen))}


def _off_by(bias: float) -> str:
    return f"{abs(bias):.2g} too {'high' if bias > 0 else 'low'}"


def _values(checked: Checked) -> tuple[np.ndarray, np.ndarray]:
    order = checked.model.order
    return grade_values(checked.truth.labels, order), grade_values((one.label for one in checked.verdicts), order)

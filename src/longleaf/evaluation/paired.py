"""Is one way of training better than another, or is the difference noise?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import t as student

from longleaf.evaluation.metrics import band_masks, per_class, resampled_weights

METRICS = ("macro_f1", "accuracy", "few_f1")


@dataclass(frozen=True)
class Outcome:
    """The answers of one run, for the test photos at `rows` of the collection."""

    rows: np.ndarray
    truth: np.ndarray
    guess: np.ndarray

    def scores(self, few: np.ndarray, weights: np.ndarray) -> list[float]:
        weights = weights[self.rows]
        f1 = per_class(self.truth, self.guess, len(few), weights)[2]
        measured = np.bincount(self.truth, minlength=len(few)) > 0
        few_f1 = f1[measured & few].mean() if (measured & few).any() else np.nan
        return [f1[measured].mean(), np.average(self.truth == self.guess, weights=weights), few_f1]


def paired_differences(
    first: list[Outcome], second: list[Outcome], train_counts: np.ndarray, units: np.ndarray
) -> dict[str, dict[str, Any]]:
    """The mean of `second` minus `first` over trials that share split and seed, with a 95% interval.

    Two things could have come out otherwise: the runs, which the spread over trials measures, and the test photos,
    which a bootstrap measures with the same weights for both sides. The interval adds both variances.
    """
    few = band_masks(train_counts)["few"]

    def differences(weights: np.ndarray) -> np.ndarray:
        return np.array(
            [np.subtract(b.scores(few, weights), a.scores(few, weights)) for a, b in zip(first, second, strict=True)]
        )

    observed = differences(np.ones(len(units)))
    resampled = np.array([differences(weights) for weights in resampled_weights(units)])
    result = {}
    for column, metric in enumerate(METRICS):
        trials = np.flatnonzero(~np.isnan(observed[:, column]))
        if len(trials):
            values = observed[trials, column]
            mean, margin = float(values.mean()), _margin(values, resampled[:, trials, column].mean(1).var(ddof=1))
            verdict = "noise" if abs(mean) <= margin else "better" if mean > 0 else "worse"
            result[metric] = {"difference": mean, "interval": (mean - margin, mean + margin), "verdict": verdict}
    return result


def _margin(differences: np.ndarray, photo_variance: float) -> float:
    trials = len(differences)
    run_variance = differences.var(ddof=1) / trials if trials > 1 else 0.0
    variance = run_variance + photo_variance
    # Welch and Satterthwaite: a variance from three runs is itself unsure, the bootstrap's hardly.
    freedom = (trials - 1) * (variance / run_variance) ** 2 if run_variance > 1e-20 else np.inf
    return float(student.ppf(0.975, freedom) * np.sqrt(variance))

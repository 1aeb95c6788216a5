"""Fitting a model's limits on photos that it has not learned from. Every class weighs the same throughout."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import optimize, special, stats
from torch import Tensor, nn

from longleaf.evaluation.trust import Outcome, outcome
from longleaf.inference.judge import Judge, effective_count
from longleaf.models import Calibration, Familiarity
from longleaf.training.moments import Labelled
from longleaf.training.photos import even_sample

KEPT_KNOWN = 0.95
_DIRECTIONS, _COVARIANCE_PHOTOS = 64, 8192
_MOST_PHOTOS, _MOST_LOGITS = 10_000, 2**24
_FEWEST_FOR_UNKNOWN, _FOLDS = 4, 5


@dataclass(frozen=True)
class HeldOut:
    """What a model makes of some photos, or of a sample of them that is as even over the classes as can be."""

    logits: np.ndarray
    distances: np.ndarray
    targets: np.ndarray
    rows: np.ndarray  # in the photo table

    @classmethod
    @torch.no_grad()
    def of(
        cls, layer: nn.Linear, familiarity: Familiarity, features: Tensor, targets: np.ndarray, rows: np.ndarray
    ) -> "HeldOut":
        chosen = even_sample(targets, min(_MOST_PHOTOS, _MOST_LOGITS // len(layer.bias)))
        inputs = features[chosen]
        return cls(layer(inputs).cpu().numpy(), familiarity(inputs).cpu().numpy(), targets[chosen], rows[chosen])

    def part(self, chosen: np.ndarray) -> "HeldOut":
        return HeldOut(*(values[chosen] for values in vars(self).values()))

    def outcomes(self, calibration: Calibration, judge: Judge) -> list[Outcome]:
        strangeness = self.distances / (calibration.unknown_above or 1)
        return [
            outcome(int(truth), judge.verdict(logits / calibration.temperature, float(strange)), judge)
            for logits, strange, truth in zip(self.logits, strangeness, self.targets, strict=True)
        ]

    def folds(self, units: np.ndarray) -> list[tuple["HeldOut", "HeldOut"]]:
        """Pairs of photos to calibrate on and others to check that with. Related photos stay together."""
        fold = np.unique(units[self.rows], return_inverse=True)[1] % _FOLDS
        return [(self.part(fold != number), self.part(fold == number)) for number in np.unique(fold)]


@torch.no_grad()
def fit_familiarity(photos: Labelled) -> Familiarity:
    centre, scale, (means, counts) = photos.centre, photos.scale, photos.means_and_counts
    sample = np.random.default_rng(0).permutation(len(photos.targets))[:_COVARIANCE_PHOTOS]
    residuals = ((photos.features[sample] - means[photos.targets[sample]]) * scale).cpu()
    kept = max(1, min(_DIRECTIONS, min(residuals.shape) // 4))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        _, singular, directions = torch.svd_lowrank(residuals, kept)
    rest = ((residuals.square().sum() - singular.square().sum()) / max(1, residuals.shape[1] - kept)).clamp_min(1e-6)
    damping = 1 - (rest / (singular.square() + rest)).sqrt()
    familiarity = Familiarity(
        centre=centre, scale=scale, directions=directions, damping=damping, means=means, slack=1 + 1 / counts
    ).to(means.device)
    familiarity.means = familiarity.whitened(means)
    return familiarity


def calibrate(held: HeldOut, lean: np.ndarray, *, measured_share: float, digests: np.ndarray) -> Calibration:
    weights, even = 1 / np.bincount(held.targets)[held.targets], held.logits - lean
    temperature = fit_temperature(even, held.targets, weights) if len(weights) else 1.0
    truth_scores = (
        special.log_softmax(even / temperature, 1)[np.arange(len(even)), held.targets] if len(even) else weights
    )
    order = np.argsort(truth_scores)
    return Calibration(
        temperature=temperature,
        unknown_above=unknown_limit(held.distances, weights),
        measured_share=measured_share,
        lean=lean,
        truth_scores=truth_scores[order],
        truth_weights=weights[order],
        digests=digests,
    )


def fit_temperature(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """Were all photos right, the best temperature would be 0. As in Platt scaling, one more is taken to be wrong."""
    rows, rivals = np.arange(len(targets)), logits.copy()
    rivals[rows, targets] = -np.inf
    doubt = 1 / (effective_count(weights) + 2)
    aimed_at = (1 - doubt) * logits[rows, targets] + doubt * rivals.max(1)

    def loss(log_temperature: float) -> float:
        sharpness = float(np.exp(-log_temperature))
        totals = torch.logsumexp(torch.from_numpy(logits) * sharpness, 1).numpy()
        return float(np.average(totals - aimed_at * sharpness, weights=weights))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-4, 4), options={"xatol": 1e-3}).x))


def unknown_limit(distances: np.ndarray, weights: np.ndarray) -> float | None:
    """The distance that keeps 95% of new known photos, both of all photos and in the mean over the classes."""
    if len(distances) < _FEWEST_FOR_UNKNOWN:
        return None
    limits = []
    for counted in (weights, np.ones(len(weights))):
        if (level := KEPT_KNOWN * (1 + 1 / effective_count(counted))) <= 1:
            limits.append(np.quantile(distances, level, weights=counted, method="inverted_cdf"))
        else:  # too few to read the limit off, so predict it as if distances were log-normal
            logs, count = np.log(distances), len(distances)
            reach = stats.t.ppf(KEPT_KNOWN, count - 1) * logs.std(ddof=1) * np.sqrt(1 + 1 / count)
            limits.append(max(distances.max(), np.exp(logs.mean() + reach)))
    return float(max(limits))

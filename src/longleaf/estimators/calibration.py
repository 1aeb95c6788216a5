"""A model's limits, fitted on photos that it had not learned from. Every class weighs the same throughout."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import special
from scipy.optimize import brentq, minimize_scalar
from scipy.special import betainc
from torch import Tensor

from longleaf.estimators.cross_validation import HeldOut, Strangers, evidence, usual_evidence
from longleaf.estimators.sampling import effective_count, weighted_quantile

_COLDEST, _HOTTEST = -5.0, 4.0  # natural logarithms of a temperature over the logits' spread
COVERAGE = 0.9
KEPT_KNOWN = 0.95
OK_UP_TO = 0.5  # the strangeness of a photo whose evidence is at the threshold
_FEWEST_FOR_UNKNOWN = 4
# The threshold of evidence keeps this share of right answers, unless that lets through more strangers than the most.
# It is never stricter than it takes to let through the fewest, nor so strict as to doubt most right answers.
_KEPT_RIGHT, _FEWEST_STRANGERS_OK, _MOST_STRANGERS_OK = 0.78, 0.05, 0.22
_LEAST_KEPT_RIGHT = 0.6
_TOP_CLASSES = 16
_FEWEST_ANSWERS = 20
_MOST_USUAL_UNKNOWN = 0.2  # the limit leaves 5% of all photos unknown, but a batch may be of one hard class
_LEAST_USUAL_FAMILIAR = 0.3  # of the clear right answers: half of the fewest that a calibration lets through
_FALSE_ALARMS = 0.001


def fit_temperature(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The temperature at which the answers' mean probability is the share that is right (Clarté et al. 2023).

    A loss would be ruled by the few wrong answers that were sure, often mislabelled, and make every answer timid.
    """
    right = np.average(logits.argmax(1) == targets, weights=weights) * (1 - _doubt(weights))
    from_best, spread = logits - logits.max(1, keepdims=True), _spread(logits)

    def excess(power: float) -> float:
        return float(np.average(np.exp(-_log_totals(from_best, spread * math.exp(power))), weights=weights) - right)

    if excess(_COLDEST) <= 0:  # only where classes tie
        return spread * math.exp(_COLDEST)
    power = _HOTTEST if excess(_HOTTEST) >= 0 else brentq(excess, _COLDEST, _HOTTEST, xtol=1e-3)
    return spread * math.exp(power)


def least_loss(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The cross-entropy at the temperature that suits it, by which heads can be compared."""
    doubt, rows, rivals = _doubt(weights), np.arange(len(targets)), logits.copy()
    rivals[rows, targets] = -np.inf
    aimed_at = (1 - doubt) * logits[rows, targets] + doubt * rivals.max(1)
    spread = _spread(logits)

    def loss(power: float) -> float:
        temperature = spread * math.exp(power)
        return float(np.average(_log_totals(logits, temperature) - aimed_at / temperature, weights=weights))

    return float(minimize_scalar(loss, bounds=(_COLDEST, _HOTTEST), options={"xatol": 1e-3}).fun)


def _doubt(weights: np.ndarray) -> float:
    """As in Platt scaling."""
    return 1 / (effective_count(weights) + 2)


def _log_totals(logits: np.ndarray, temperature: float) -> np.ndarray:
    return torch.logsumexp(torch.from_numpy(logits) / temperature, 1).numpy()


def _spread(logits: np.ndarray) -> float:
    return float(logits.std(1).mean()) + 1e-6


def _empty(*shape: int) -> np.ndarray:
    return np.zeros((0, *shape), np.float32)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    temperature: float
    unknown_above: float | None  # a distance from `Novelty`; None where too few photos were held out to set it
    least_evidence: float | None = None  # that an answer needs to be `ok`
    strangers_ok: float | None = None  # the share of left-out classes' photos that reached it
    measured_share: float  # of the classes, those with a held-out photo
    # The rest have a row for each held-out photo, from the lowest probability of its own class to the highest.
    truth_scores: np.ndarray  # that log-probability
    truth_weights: np.ndarray  # so that every class weighs the same
    targets: np.ndarray = field(default_factory=_empty)
    top_classes: np.ndarray = field(default_factory=lambda: _empty(0))  # its likeliest few
    top_scores: np.ndarray = field(default_factory=lambda: _empty(0))  # their log-probabilities

    @classmethod
    def fit(cls, held: HeldOut, strangers: Strangers | None = None) -> "Calibration":
        """`strangers` are from `meet_strangers`. Without them there is no estimate of how many pass as `ok`."""
        if not len(held):
            return cls(
                temperature=1, unknown_above=None, measured_share=0, truth_scores=_empty(), truth_weights=_empty()
            )
        weights = held.even_weights
        temperature = fit_temperature(held.logits, held.targets, weights)
        scores = (torch.from_numpy(held.logits) / temperature).log_softmax(1)
        truth_scores = scores.numpy()[np.arange(len(held)), held.targets]
        top = scores.topk(min(_TOP_CLASSES, scores.shape[1]))
        order = np.argsort(truth_scores)
        limit = unknown_limit(held.distances, weights)
        least_evidence, strangers_ok = None, None
        if limit:
            clear = _clear(top.values.numpy(), truth_scores, weights) & (held.distances <= limit)
            least_evidence, strangers_ok = _least_evidence(held, clear, strangers)
        return cls(
            temperature=temperature,
            unknown_above=limit,
            least_evidence=least_evidence,
            strangers_ok=strangers_ok,
            measured_share=len(np.unique(held.targets)) / scores.shape[1],
            truth_scores=truth_scores[order],
            truth_weights=weights[order],
            targets=held.targets[order],
            top_classes=top.indices.numpy().astype(np.int32)[order],
            top_scores=top.values.numpy()[order],
        )

    @property
    def ok_up_to(self) -> float:
        """The highest strangeness of an `ok` answer."""
        return 1.0 if self.least_evidence is None else OK_UP_TO

    def strangeness(self, even_logits: Tensor, distances: Tensor, ruled_out: Tensor | float = 0) -> Tensor:
        """Above 1, the distance as a multiple of its limit. Below, it rises from 0 to 1 as the evidence falls."""
        if self.unknown_above is None:
            return 0 * distances
        far = distances / self.unknown_above
        if self.least_evidence is None:
            return far
        doubt = 1 / (1 + evidence(even_logits, distances, ruled_out) / self.least_evidence)
        return torch.where(far > 1, far, doubt)


def unknown_limit(distances: np.ndarray, weights: np.ndarray) -> float | None:
    """The distance that keeps 95% of new known photos, both of all photos and in the mean over the classes."""
    if len(distances) < _FEWEST_FOR_UNKNOWN:
        return None
    limits = []
    for counted in (weights, np.ones(len(weights))):
        if (level := KEPT_KNOWN * (1 + 1 / effective_count(counted))) <= 1:
            limits.append(weighted_quantile(distances, level, counted))
        else:  # too few to read the limit off, so predict it as if distances were log-normal
            logs, count = np.log(distances), len(distances)
            reach = special.stdtrit(count - 1, KEPT_KNOWN) * logs.std(ddof=1) * np.sqrt(1 + 1 / count)
            limits.append(max(distances.max(), np.exp(logs.mean() + reach)))
    return float(max(limits))


def _clear(top_scores: np.ndarray, truth_scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A mask of the photos that have one candidate, at the usual coverage."""
    threshold = weighted_quantile(truth_scores, 1 - COVERAGE, weights)
    return (top_scores[:, 0] >= np.log(0.5)) & (top_scores[:, 1] < threshold)


def _least_evidence(held: HeldOut, clear: np.ndarray, strangers: Strangers | None) -> tuple[float | None, float | None]:
    """The threshold, and the share of strangers that pass it. Only the `clear` photos can be `ok` at all."""
    right, evidence = held.right, held.evidence
    if not right.any():
        return None, None

    def keeping(share: float, values: np.ndarray) -> float:
        """The threshold that keeps this share of right answers, both of all and in the mean over the classes."""
        counts = (held.even_weights[right], held.weights[right])
        return max(min(weighted_quantile(values[right], 1 - share, weights) for weights in counts), 1e-30)

    if strangers is None:
        return keeping(_KEPT_RIGHT, evidence), None
    strange = strangers.evidence * usual_evidence(held)
    lowest = weighted_quantile(strange, 1 - _MOST_STRANGERS_OK, strangers.weights)
    highest = weighted_quantile(strange, 1 - _FEWEST_STRANGERS_OK, strangers.weights)
    # Where strangers lie far below every known photo, the next one may well lie nearer than these did.
    highest = max(highest, keeping(KEPT_KNOWN, evidence))
    threshold = float(np.clip(keeping(_KEPT_RIGHT, evidence * clear), lowest, highest))
    threshold = max(min(threshold, keeping(_LEAST_KEPT_RIGHT, evidence)), 1e-30)
    return threshold, float(np.average(strange >= threshold, weights=strangers.weights))


def is_shifted(strangeness: np.ndarray, calibration: Calibration) -> bool:
    """From the strangeness of each answer: whether far too many are unknown, or too strange to be `ok`.

    A model of varied photos calls few unknown even in another kind of country, but it then doubts nearly all.
    """
    if len(strangeness) < _FEWEST_ANSWERS or calibration.unknown_above is None:
        return False
    clearly_right = np.average(calibration.truth_scores > np.log(0.5), weights=calibration.truth_weights)
    most_doubted = 1 - _LEAST_USUAL_FAMILIAR * float(clearly_right)
    return _exceeds(strangeness > 1, _MOST_USUAL_UNKNOWN) or _exceeds(strangeness > calibration.ok_up_to, most_doubted)


def _exceeds(mask: np.ndarray, share: float) -> bool:
    """A one-sided binomial test."""
    count = int(mask.sum())
    return count > 0 and bool(betainc(count, len(mask) - count + 1, share) < _FALSE_ALARMS)

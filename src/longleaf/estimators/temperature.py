"""The one number that logits are divided by. Were all photos right it would be 0, so one more is taken to be wrong."""

import math

import numpy as np
import torch
from scipy.optimize import brentq, minimize_scalar

from longleaf.estimators.sampling import effective_count

_COLDEST, _HOTTEST = -5.0, 4.0  # natural logarithms of a temperature over the logits' spread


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

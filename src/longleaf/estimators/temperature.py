"""The one number that logits are divided by. Were all photos right it would be 0, so one more is taken to be wrong."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize_scalar

from longleaf.estimators.sampling import effective_count


def fit_temperature(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The temperature at which an answer's probability best tells whether it is right.

    Cross-entropy would also ask how unlikely the truth of a wrong answer is. A few mislabelled photos of rare classes
    then make every answer timid.
    """
    doubt, rows, answers = _doubt(weights), np.arange(len(targets)), logits.argmax(1)
    aimed_at = np.where(answers == targets, 1 - doubt, 0)
    rivals = logits - logits[rows, answers][:, None]
    rivals[rows, answers] = -np.inf

    def loss(temperature: float) -> float:
        odds_against = _log_totals(rivals, temperature)
        return float(np.average(np.logaddexp(0, odds_against) - (1 - aimed_at) * odds_against, weights=weights))

    return _least(loss, logits)[0]


def least_loss(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The cross-entropy at the temperature that suits it, by which heads can be compared."""
    doubt, rows, rivals = _doubt(weights), np.arange(len(targets)), logits.copy()
    rivals[rows, targets] = -np.inf
    aimed_at = (1 - doubt) * logits[rows, targets] + doubt * rivals.max(1)

    def loss(temperature: float) -> float:
        return float(np.average(_log_totals(logits, temperature) - aimed_at / temperature, weights=weights))

    return _least(loss, logits)[1]


def _doubt(weights: np.ndarray) -> float:
    """As in Platt scaling."""
    return 1 / (effective_count(weights) + 2)


def _log_totals(logits: np.ndarray, temperature: float) -> np.ndarray:
    return torch.logsumexp(torch.from_numpy(logits) / temperature, 1).numpy()


def _least(loss: Callable[[float], float], logits: np.ndarray) -> tuple[float, float]:
    spread = float(logits.std(1).mean()) + 1e-6
    best = minimize_scalar(lambda power: loss(spread * float(np.exp(power))), bounds=(-5, 4), options={"xatol": 1e-3})
    return spread * float(np.exp(best.x)), float(best.fun)

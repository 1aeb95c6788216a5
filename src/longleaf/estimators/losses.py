"""Losses. Each takes logits, target classes and `prior`, each class's share of the photos that the schedule shows."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from longleaf.errors import DivergedError

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


def prior_of(seen_per_class: np.ndarray) -> Tensor:
    """A class that is never shown counts as barely seen, so that its logarithm stays finite."""
    seen = np.where(seen_per_class > 0, seen_per_class, seen_per_class[seen_per_class > 0].min() / 2)
    return torch.tensor(seen / seen.sum(), dtype=torch.float32)


def check_finite(loss: Tensor) -> float:
    if not math.isfinite(value := loss.item()):
        raise DivergedError(
            "The loss is not a number any more. Lower learning_rate, or set clip_norm = 1, in the recipe."
        )
    return value


def cross_entropy(logits: Tensor, targets: Tensor, prior: Tensor) -> Tensor:
    return functional.cross_entropy(logits, targets)


def logit_adjusted(logits: Tensor, targets: Tensor, prior: Tensor, *, tau: float = 1.0) -> Tensor:
    """Menon et al. 2021. The prior explains the imbalance, so the logits come out as for even classes."""
    return functional.cross_entropy(logits + tau * prior.log(), targets)


def class_weighted(logits: Tensor, targets: Tensor, prior: Tensor) -> Tensor:
    """Every class weighs the same over the run. PyTorch's `weight` would rescale each batch and undo part of that."""
    return (functional.cross_entropy(logits, targets, reduction="none") / (len(prior) * prior[targets])).mean()


def focal(logits: Tensor, targets: Tensor, prior: Tensor, *, gamma: float = 2.0) -> Tensor:
    """Lin et al. 2017: photos that are already right count less."""
    losses = functional.cross_entropy(logits, targets, reduction="none")
    return ((1 - (-losses).exp()).clamp_min(1e-12) ** gamma * losses).mean()

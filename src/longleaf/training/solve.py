"""Solving a class layer on fixed features. The problem is convex, so there is no rate or epoch count to get wrong."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.training.losses import Loss, check_finite, prior_of

_ROUNDS, _STEPS_A_ROUND = 10, 6
_LOGITS_AT_ONCE = 2**24


def solve_class_layer(
    layer: nn.Linear,
    features: Tensor,
    targets: np.ndarray,
    *,
    loss: Loss,
    penalty: float,
    class_weights: np.ndarray | None = None,
    after_round: Callable[[int, float], object] | None = None,
) -> None:
    """Set `layer` to minimise the loss plus `penalty` times half its squared weights, on standardised features.

    `class_weights` is how often each photo of a class would be drawn. `after_round` gets the number of photos
    evaluated so far and the loss.
    """
    photos, device = len(features), features.device
    counts = np.bincount(targets, minlength=layer.out_features)
    class_weights = np.ones(len(counts)) if class_weights is None else class_weights
    prior = prior_of(class_weights * counts).to(device)
    shares = class_weights[targets] / class_weights[targets].sum()
    # A loss gives one mean for its batch, so a batch may hold only photos that weigh the same.
    batches = [
        (rows, share * len(rows))
        for share in np.unique(shares[shares > 0])
        for rows in torch.from_numpy(np.flatnonzero(shares == share))
        .to(device)
        .split(_LOGITS_AT_ONCE // max(layer.weight.shape))
    ]
    centre, spread = features.mean(0), features.std(0, correction=0)
    # The factor 10 brings the weights to the scale of the biases, which L-BFGS needs to converge quickly.
    scale = 10 / (spread + 0.01 * spread.mean() + 1e-12) / features.shape[1] ** 0.5
    inputs, labels = (features - centre).mul_(scale), torch.from_numpy(targets).to(device)
    weight, bias = (torch.zeros_like(tensor).requires_grad_() for tensor in (layer.weight, layer.bias))
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=_STEPS_A_ROUND, history_size=10, line_search_fn="strong_wolfe"
    )
    losses: list[float] = []

    def objective() -> Tensor:
        optimiser.zero_grad()
        shrinkage = 100 * penalty / photos * weight.square().sum() / 2
        shrinkage.backward()
        total = torch.zeros((), device=device)
        for rows, share in batches:
            part = share * loss(torch.addmm(bias, inputs[rows], weight.T), labels[rows], prior).mean()
            part.backward()
            total += part.detach()
        losses.append(check_finite(total))
        return total + shrinkage.detach()

    for _ in range(_ROUNDS):
        optimiser.step(objective)
        with torch.no_grad():
            layer.weight.copy_(weight * scale)
            layer.bias.copy_(bias - layer.weight @ centre)
        if after_round:
            after_round(len(losses) * photos, losses[-1])

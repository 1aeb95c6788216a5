"""Solving a class layer on fixed features. The problem is convex, so there is no rate or epoch count to get wrong."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.inference.device import has_bf16, mixed_precision
from longleaf.progress import bar
from longleaf.training.checkpoint import Checkpoint
from longleaf.training.losses import Loss, check_finite, prior_of
from longleaf.training.moments import VALUES_AT_ONCE, Labelled

_ROUNDS, _STEPS_A_ROUND = 10, 6
# Photos times classes times features. L-BFGS reads all photos some 70 times, which up to here takes seconds.
MOST_WORK_FOR_LBFGS = 10**10
_BATCH, _EPOCHS, _FEWEST_STEPS, _RATE = 1024, 3, 300, 0.01


def solve_class_layer(
    layer: nn.Linear,
    photos: Labelled,
    *,
    loss: Loss,
    penalty: float,
    class_weights: np.ndarray | None = None,
    after_round: Callable[[int, float], object] | None = None,
    every_round: bool = False,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Set `layer` to minimise the loss plus `penalty` times half its squared weights, on standardised features.

    `class_weights` is how often each photo of a class would be drawn. `after_round` gets the number of photos
    evaluated so far and the loss: after the last round, or after `every_round`.
    """
    problem = _Problem(layer, photos, loss, penalty, class_weights)
    small = len(photos.features) * layer.weight.numel() <= MOST_WORK_FOR_LBFGS
    rounds = _by_lbfgs(problem) if small else _by_batches(problem, checkpoint)
    for seen, value in rounds if every_round else list(rounds)[-1:]:
        with torch.no_grad():
            layer.weight.copy_(problem.weight * problem.scale)
            layer.bias.copy_(problem.bias - layer.weight @ problem.centre)
        if after_round:
            after_round(seen, value)


class _Problem:
    def __init__(
        self, layer: nn.Linear, photos: Labelled, loss: Loss, penalty: float, class_weights: np.ndarray | None
    ) -> None:
        features, targets, self.centre = photos.features, photos.targets, photos.centre
        self.features, self.labels, self._loss = features, torch.from_numpy(targets).to(features.device), loss
        counts = np.bincount(targets, minlength=layer.out_features)
        class_weights = np.ones(len(counts)) if class_weights is None else class_weights
        self._prior = prior_of(class_weights * counts).to(features.device)
        self.shares = class_weights[targets] / class_weights[targets].sum()
        # The factor 10 brings the weights to the scale of the biases, which L-BFGS needs to converge quickly.
        self.scale, self.penalty = 10 * photos.scale / features.shape[1] ** 0.5, 100 * penalty / len(features)
        self.weight, self.bias = (torch.zeros_like(tensor).requires_grad_() for tensor in (layer.weight, layer.bias))

    def inputs(self, rows: np.ndarray) -> Tensor:
        return self.features[rows].sub_(self.centre).mul_(self.scale)

    def loss(self, inputs: Tensor, rows: np.ndarray) -> Tensor:
        return self._loss(inputs @ self.weight.T + self.bias, self.labels[rows], self._prior).mean()


def _by_lbfgs(problem: _Problem) -> Iterator[tuple[int, float]]:
    # A loss gives one mean for its batch, so a batch may hold only photos that weigh the same.
    batches, most = [], max(1, VALUES_AT_ONCE // max(problem.weight.shape))
    for share in np.unique(problem.shares[problem.shares > 0]):
        alike = np.flatnonzero(problem.shares == share)
        batches += [(rows, share * len(rows)) for rows in np.array_split(alike, -(-len(alike) // most))]
    optimiser = torch.optim.LBFGS(
        [problem.weight, problem.bias], max_iter=_STEPS_A_ROUND, history_size=10, line_search_fn="strong_wolfe"
    )
    losses: list[float] = []

    def objective() -> Tensor:
        optimiser.zero_grad()
        shrinkage = problem.penalty * problem.weight.square().sum() / 2
        shrinkage.backward()
        total = torch.zeros_like(shrinkage)
        for rows, share in batches:
            part = share * problem.loss(problem.inputs(rows), rows)
            part.backward()
            total += part.detach()
        losses.append(check_finite(total))
        return total + shrinkage.detach()

    for _ in range(_ROUNDS):
        optimiser.step(objective)
        yield len(losses) * len(problem.features), losses[-1]


def _by_batches(problem: _Problem, checkpoint: Checkpoint | None) -> Iterator[tuple[int, float]]:
    """A few epochs of Adam, for collections on which L-BFGS would take longer than the features did."""
    photos, weights = len(problem.features), [problem.weight, problem.bias]
    steps, name = max(_FEWEST_STEPS, _EPOCHS * photos // _BATCH), f"Solving {photos}"
    optimiser, bounds = torch.optim.Adam(weights, weight_decay=problem.penalty), np.cumsum(problem.shares)
    done, value = 0, math.nan
    device = problem.features.device
    if checkpoint and (state := checkpoint.load(name)):
        optimiser.load_state_dict(state["optimiser"])
        done, value = state["done"], state["loss"]
        for tensor, saved in zip(weights, state["weights"], strict=True):
            tensor.data.copy_(saved)
    with bar("Solving the class layer", steps, done=done) as advance:
        for step in range(done, steps):
            rows = np.searchsorted(bounds, np.random.default_rng(step).random(_BATCH) * bounds[-1])
            optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
            optimiser.zero_grad()
            with mixed_precision(device) if has_bf16(device) else nullcontext():  # float16 would lose small gradients
                loss = problem.loss(problem.inputs(rows), rows)
            loss.backward()
            optimiser.step()
            value = check_finite(loss)
            advance(1)
            if checkpoint and checkpoint.due():
                progress = {"done": step + 1, "loss": value}
                checkpoint.save(name, progress | {"weights": weights, "optimiser": optimiser.state_dict()})
    yield steps * _BATCH, value

"""A head that minimises any loss, a user's own too. The problem is convex, so it has no rate or epochs to get wrong."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from longleaf.estimators.discriminant import Discriminant
from longleaf.estimators.head import LinearHead
from longleaf.estimators.losses import Loss, check_finite, logit_adjusted, prior_of
from longleaf.estimators.sampling import even_sample
from longleaf.estimators.scatter import Moments, Scaling

# Photos times classes times columns. L-BFGS reads all photos some 70 times, which up to here takes seconds.
MOST_WORK_FOR_LBFGS = 10**10
_LBFGS_STEPS = 60
_VALUES_AT_ONCE = 2**24
_BATCH = 1024
_EPOCHS = 3
_FEWEST_STEPS = 300
_RATE = 0.01
_MARGIN = 2.0  # over the root of a class's size: a solved layer fits a few photos too tightly, and misses new ones
_PROBES = 512


@dataclass(frozen=True, kw_only=True)
class Objective:
    loss: Loss = logit_adjusted
    penalty: float = 0.02  # on half the squared weights, for standardised embeddings
    prior_learned: float = 0.0  # the share of the photos' log prior that this loss leaves in the logits
    even_prior: bool = True  # whether to take that out afterwards


class Logistic(LinearHead):
    """Multinomial logistic regression under any loss, with `discriminant_share` of a `Discriminant` blended in.

    `shown` is how often each class would be drawn, in any unit; without it, as often as it has photos.
    """

    def __init__(
        self,
        scaling: Scaling | None = None,
        *,
        objective: Objective | None = None,
        shown: np.ndarray | None = None,
        discriminant_share: float = 0.0,
        device: torch.device | str = "cpu",
    ) -> None:
        super().__init__(scaling)
        self.objective, self.shown, self.device = objective or Objective(), shown, device
        self.discriminant_share = discriminant_share

    def fit(self, embeddings: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> Self:
        moments = Moments.of(embeddings, targets, weights, self.scaling)
        problem = _Problem(embeddings, targets, moments, self)
        if len(problem.rows) * problem.weight.numel() <= MOST_WORK_FOR_LBFGS:
            _by_lbfgs(problem)
        else:
            _by_batches(problem)

        learned = self.objective.prior_learned * problem.prior.log().cpu().numpy()
        weight = (problem.weight * problem.scale).detach().cpu().numpy()
        bias = problem.bias.detach().cpu().numpy() - weight @ moments.centre - learned
        if share := self.discriminant_share:
            other = Discriminant(moments.scaling).fit(embeddings, targets, weights)
            bias += _MARGIN / np.sqrt(moments.counts)
            probes = embeddings[even_sample(targets, _PROBES)]
            ratio = (probes @ weight.T + bias).std(1).mean() / max(other.decision_function(probes).std(1).mean(), 1e-12)
            weight = (1 - share) * weight + share * ratio * other.weight.numpy()
            bias = (1 - share) * bias + share * ratio * other.bias.numpy()
        log_prior = np.zeros_like(learned) if self.objective.even_prior else learned
        return self.keep(weight, bias + log_prior, log_prior)


class _Problem:
    """The weights that are sought, and the loss that they give on a batch."""

    def __init__(self, embeddings: np.ndarray, targets: np.ndarray, moments: Moments, head: Logistic) -> None:
        self.rows, scaling = np.flatnonzero(targets >= 0), moments.scaling
        self.embeddings, self.targets, self._loss = embeddings, targets, head.objective.loss
        labels, weights = targets[self.rows], moments.weights[self.rows]
        shown = np.bincount(labels) if head.shown is None else head.shown
        self.prior = prior_of(shown).to(head.device)
        self.shares = weights / np.bincount(labels, weights)[labels] * (shown / shown.sum())[labels]
        # The factor 10 brings the weights to the scale of the biases, which L-BFGS needs to converge quickly.
        self.scale = torch.tensor(10 * scaling.scale / scaling.width**0.5, device=head.device)
        self.centre = torch.tensor(moments.centre, device=head.device)
        self.penalty = 100 * head.objective.penalty / len(self.rows)
        self.weight = torch.zeros(moments.means.shape, device=head.device, requires_grad=True)
        self.bias = torch.zeros(len(moments.means), device=head.device, requires_grad=True)

    def batch(self, places: np.ndarray) -> tuple[Tensor, Tensor]:
        rows, device = self.rows[places], self.bias.device
        inputs = torch.from_numpy(self.embeddings[rows]).to(device).sub_(self.centre).mul_(self.scale)
        return inputs, torch.from_numpy(self.targets[rows]).to(device)

    def loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        return self._loss(inputs @ self.weight.T + self.bias, targets, self.prior).mean()


def _by_lbfgs(problem: _Problem) -> None:
    # A loss gives one mean for its batch, so a batch may hold only photos that weigh the same.
    batches, most = [], max(1, _VALUES_AT_ONCE // max(problem.weight.shape))
    shares = problem.shares.astype(np.float32)
    for share in np.unique(shares[shares > 0]):
        alike = np.flatnonzero(shares == share)
        parts = np.array_split(alike, -(-len(alike) // most))
        batches += [(problem.batch(places), float(share) * len(places)) for places in parts]
    optimiser = torch.optim.LBFGS(
        [problem.weight, problem.bias], max_iter=_LBFGS_STEPS, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimiser.zero_grad()
        shrinkage = problem.penalty * problem.weight.square().sum() / 2
        total = sum((share * problem.loss(*batch) for batch, share in batches), shrinkage)
        check_finite(total)
        total.backward()
        return total.detach()

    optimiser.step(objective)


@torch.enable_grad()
def _by_batches(problem: _Problem) -> None:
    """A few epochs of Adam, for collections on which L-BFGS would take longer than the embeddings did."""
    steps = max(_FEWEST_STEPS, _EPOCHS * len(problem.rows) // _BATCH)
    optimiser = torch.optim.Adam([problem.weight, problem.bias], weight_decay=problem.penalty)
    bounds = np.cumsum(problem.shares)
    for step in range(steps):
        places = np.searchsorted(bounds, np.random.default_rng(step).random(_BATCH) * bounds[-1])
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        optimiser.zero_grad()
        loss = problem.loss(*problem.batch(places))
        check_finite(loss)
        loss.backward()
        optimiser.step()

"""Learning what is where from a few points, in a fraction of a second.

Points say nothing of how common a class is, so a fit to them alone paints rare classes far too large. Unmarked pixels
mend that: they give the classes' shares, and then their own likeliest classes to learn from.

A person clicks where the map is wrong, which is on odd pixels. So the penalty is strong, and the logits come out timid.
The shares therefore take just one step of the EM algorithm of Saerens et al. (2002), since more would run away.
"""

from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

COLOURS = 9  # the last columns of a pixel
_PATCH_WEIGHT, _COLOUR_WEIGHT = 0.5, 2.0
_PENALTY_A_POINT, _MOST_PENALTY = 5.0, 0.025
_LEAST_SHARE = 1e-3
_ROUNDS, _UNMARKED_WEIGHT = 4, 5.0
_SHARPENING = 3.0  # of the logits, for the guesses and for the answers


class PointClassifier:
    """A logistic regression on a pixel's patch embedding and its colours."""

    weight: Tensor  # classes by columns
    bias: Tensor

    def fit(
        self, points: Tensor, targets: Tensor, unmarked: Tensor, classes: int, weights: Tensor | None = None
    ) -> Self:
        """`points` and `unmarked`, which is an even sample of the photos, are pixels by columns.

        `weights` say how much each point counts among its classmates. A class without points is never answered.
        """
        present, targets = targets.unique(return_inverse=True)
        centre, scale = torch.zeros(points.shape[1]), torch.full((points.shape[1],), _PATCH_WEIGHT)
        colours = torch.cat([points, unmarked[: len(points)]])[:, -COLOURS:]
        centre[-COLOURS:], scale[-COLOURS:] = colours.mean(0), _COLOUR_WEIGHT / (colours.std(0) + 1e-3)
        pixels = functional.pad((torch.cat([points, unmarked]) - centre) * scale, (0, 1), value=1)
        marked, others = pixels.split([len(points), len(unmarked)])

        shares = functional.one_hot(targets).T * (1.0 if weights is None else weights)
        shares = shares / shares.sum(1, keepdim=True) / len(present)
        penalty = min(_PENALTY_A_POINT / len(points), _MOST_PENALTY)
        layer = _solved(torch.zeros(len(present), pixels.shape[1]), marked, shares, penalty, steps=30)
        layer[:, -1] += ((layer @ others.T).softmax(0).mean(1) + _LEAST_SHARE).log()
        for _ in range(_ROUNDS):
            guesses = (_SHARPENING * layer @ others.T).softmax(0) * _UNMARKED_WEIGHT / len(others)
            layer = _solved(layer, pixels, torch.cat([shares, guesses], 1), penalty, steps=10)

        self.weight, self.bias = torch.zeros(classes, len(scale)), torch.full((classes,), -1e4)
        self.weight[present] = _SHARPENING * layer[:, :-1] * scale
        self.bias[present] = _SHARPENING * layer[:, -1] - self.weight[present] @ centre
        return self

    def decision_function(self, patches: Tensor, colours: Tensor) -> Tensor:
        """Logits, classes by height by width. `patches` are rows by columns by channels, and `colours` come first."""
        coarse = (patches.float() @ self.weight[:, :-COLOURS].T + self.bias).permute(2, 0, 1)
        by_colour = (self.weight[:, -COLOURS:] @ colours.flatten(1)).unflatten(1, colours.shape[1:])
        return functional.interpolate(coarse[None].contiguous(), colours.shape[1:], mode="bilinear")[0] + by_colour


def _solved(layer: Tensor, pixels: Tensor, shares: Tensor, penalty: float, steps: int) -> Tensor:
    """`shares` are classes by pixels: how much each pixel counts for each class. The last column is the bias."""
    layer, totals = layer.clone(), shares.sum(0)
    penalties = functional.pad(torch.full((layer.shape[1] - 1,), penalty), (0, 1))

    def loss() -> Tensor:
        log_chances = (layer @ pixels.T).log_softmax(0)
        layer.grad = (log_chances.exp() * totals - shares) @ pixels + 2 * penalties * layer
        return (penalties * layer.square()).sum() - (log_chances * shares).sum()

    torch.optim.LBFGS([layer], max_iter=steps, line_search_fn="strong_wolfe").step(loss)
    return layer

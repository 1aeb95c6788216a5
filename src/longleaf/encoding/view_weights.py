"""How much each view of a long photo counts in its embedding."""

import torch
from torch import Tensor
from torch.nn import functional

_CELLS = 16  # a side: coarse enough that grain and noise average out
_COLOUR_WEIGHT = 8


def view_weights(pixels: Tensor) -> Tensor:
    """Shares that add up to 1, for one photo's views. A plant varies in colour, where soil, sky and paper hardly do."""
    red, green, blue = functional.avg_pool2d(pixels, max(1, pixels.shape[-1] // _CELLS)).flatten(2).unbind(1)
    light = _variance((red + green + blue) / 3)
    colour = _variance(red - green) + _variance((red + green) / 2 - blue)
    weights = (light + _COLOUR_WEIGHT * colour + 1).square()
    return weights / weights.sum()


def _variance(cells: Tensor) -> Tensor:
    return torch.square(cells - cells.mean(1, keepdim=True)).mean(1)

"""The fast guided filter of He and Sun (2015), which moves a map's edges to those of its photo and removes specks."""

import torch
from torch import Tensor
from torch.nn import functional

_BLOCK, _WINDOW = 4, 3  # a side: of a block in cells, and of a window in blocks. A wider one erases small plants
_RIDGE = 0.03  # in variances of a colour. A fainter edge is smoothed over


def guided(maps: Tensor, colours: Tensor) -> Tensor:
    """In each window, a map becomes its linear regression on the colours. Both are channels by height by width."""
    colours = (colours - colours.mean((1, 2), keepdim=True)) / (colours.std((1, 2), keepdim=True) + 1e-3)
    terms = torch.cat([colours, torch.ones_like(colours[:1])])
    ridge = torch.diag(torch.tensor([_RIDGE] * len(colours) + [0]))
    inverses = torch.linalg.inv(torch.stack([_means(terms * term) for term in terms]).permute(2, 3, 0, 1) + ridge)

    def fitted(one: Tensor) -> Tensor:
        slopes = _around(torch.einsum("hwij,jhw->ihw", inverses, _means(terms * one)))
        return (functional.interpolate(slopes[None].contiguous(), one.shape, mode="bilinear")[0] * terms).sum(0)

    return torch.stack(list(map(fitted, maps)))


def _means(cells: Tensor) -> Tensor:
    return _around(functional.avg_pool2d(cells, _BLOCK))


def _around(blocks: Tensor) -> Tensor:
    return functional.avg_pool2d(blocks, _WINDOW, 1, _WINDOW // 2, count_include_pad=False)

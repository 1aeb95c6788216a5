"""Second-order pooling: which features come together in the patches of a photo.

A mean says that a leaf has some brown and some veins. The covariance says that the brown lies on the veins.
"""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

AXES = 96  # 64 gain less, and 128 no more
_SHARPNESS = 8  # two patches count as alike where their cosine is within about an eighth of 1
_ROOT_STEPS = 7  # fewer leave the small variances too small
_JITTER = 1e-6


class PatchCovariance(nn.Module):
    """The square root of the patches' covariance along a few `axes`, as in iSQRT-COV (Li et al. 2018).

    A patch counts for less, the more others are like it, so that a lesion is not drowned by the rest of its leaf.
    Nothing is learned from a user's photos, so every score of the class layer stays a fair one.
    """

    axes: Tensor  # channels by axes
    upper: Tensor  # the places of a triangle in the flattened matrix, which is symmetric

    def __init__(self, channels: int, axes: int) -> None:
        super().__init__()
        rows, columns = torch.triu_indices(axes, axes)
        self.register_buffer("axes", torch.zeros(channels, axes))
        self.register_buffer("upper", rows * axes + columns, persistent=False)

    @property
    def width(self) -> int:
        return len(self.upper)

    def forward(self, patches: Tensor) -> Tensor:
        """Views by `width`, from views by patches by channels. The patches may be any number, in any order."""
        device = patches.device.type
        with torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext():
            points = patches.float() @ self.axes.float()
            shares = _rarity(points.detach())  # held fixed for a heat map, as attention is
            offsets = points - (shares * points).sum(1, keepdim=True)
            return _square_root((shares * offsets).mT @ offsets).flatten(1).index_select(1, self.upper)

    def take_strongest(self, gains: Tensor) -> None:
        """Take as axes the channels that the network's last norm amplifies most, since patches differ most in them."""
        strongest = gains.abs().argsort(descending=True, stable=True)[: self.axes.shape[1]]
        self.axes = torch.eye(len(gains))[:, strongest].contiguous()


def _rarity(points: Tensor) -> Tensor:
    """Weights that add up to 1 in each view. A group of like patches weighs as the square root of its size."""
    directions = functional.normalize(points, dim=2)
    alike = (_SHARPNESS * (directions @ directions.mT - 1)).exp().sum(2, keepdim=True)
    weights = alike.rsqrt()
    return weights / weights.sum(1, keepdim=True)


def _square_root(matrices: Tensor) -> Tensor:
    """By the Newton-Schulz iteration. It takes only products, which ONNX has and a GPU is quick at."""
    identity = torch.eye(matrices.shape[1], device=matrices.device)
    traces = (matrices * identity).sum((1, 2), keepdim=True) + _JITTER
    root, inverse = matrices / traces, identity
    for _ in range(_ROOT_STEPS):
        step = 1.5 * identity - 0.5 * inverse @ root
        root, inverse = root @ step, step @ inverse
    return root * traces.sqrt()

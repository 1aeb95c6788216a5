"""Correlations between channels: what the non-local block does between positions, with the two axes swapped."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_FIRST_SHARPNESS = 8.0  # a correlation lies within ±1, over which a softmax would be nearly even


class ChannelBlock(nn.Module):
    """Lets every channel draw on those that rise and fall with it across the photo. A new block is the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.theta, self.phi, self.g = (nn.Conv2d(channels, channels // 2, 1) for _ in range(3))
        self.sharpness = nn.Parameter(torch.tensor(_FIRST_SHARPNESS))
        self.project = nn.Conv2d(channels // 2, channels, 1)
        for parameter in self.project.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = (embed(x).flatten(2) for embed in (self.theta, self.phi, self.g))
        correlations = _standardised(query) @ _standardised(key).mT
        mixed = (self.sharpness * correlations).softmax(2) @ value
        return x + self.project(mixed.unflatten(2, x.shape[2:]))


def _standardised(channels: Tensor) -> Tensor:
    return functional.normalize(channels - channels.mean(2, keepdim=True), dim=2, eps=1e-4)

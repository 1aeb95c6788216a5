"""The non-local block (Wang et al. 2018, embedded Gaussian)."""

from collections import OrderedDict

import torch
from timm.models.densenet import DenseNet
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import scaled_dot_product_attention

from longleaf.errors import InputError

_FIRST_SHARPNESS = 8.0  # a correlation lies within ±1, over which a softmax would be nearly even


class NonLocalBlock(nn.Module):
    """Lets every position of a feature map draw on all the others. A new block is the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.theta, self.phi, self.g = (nn.Conv2d(channels, channels // 2, 1) for _ in range(3))
        self.project = nn.Conv2d(channels // 2, channels, 1)
        for parameter in self.project.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        # As one head of attention, since ONNX export wants that axis.
        query, key, value = (embed(x).flatten(2).mT[:, None] for embed in (self.theta, self.phi, self.g))
        mixed = scaled_dot_product_attention(query, key, value, scale=1.0)[:, 0]
        return x + self.project(mixed.transpose(1, 2).unflatten(2, x.shape[2:]))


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


ADDED_BLOCKS: dict[str, type[nn.Module]] = {"non_local": NonLocalBlock, "channel_block": ChannelBlock}  # by setting


def add_block(backbone: nn.Module, setting: str) -> None:
    """Put a block between a DenseNet's third dense block and the transition that follows."""
    if not isinstance(backbone, DenseNet):
        raise InputError(f"{setting} needs a DenseNet backbone, such as densenet121 or densenet201.")
    layers = list(backbone.features.named_children())
    place = [name for name, _ in layers].index("transition3")
    channels = backbone.get_parameter("features.transition3.conv.weight").shape[1]
    layers.insert(place, (setting, ADDED_BLOCKS[setting](channels)))
    backbone.features = nn.Sequential(OrderedDict(layers))

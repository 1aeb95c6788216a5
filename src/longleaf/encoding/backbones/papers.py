"""The papers' networks that timm lacks: NASNet-A Mobile, and blocks of attention for a DenseNet."""

from collections import OrderedDict

import torch
from timm.models.densenet import DenseNet
from timm.models.nasnet import CellStem0, CellStem1, FirstCell, NormalCell, ReductionCell0, ReductionCell1
from torch import Tensor, nn
from torch.nn import functional

from longleaf.errors import InputError

_STEM_WIDTH = 32
_FILTERS = 44
_CELLS_PER_STACK = 4
_FIRST_SHARPNESS = 8.0  # a correlation lies within ±1, over which a softmax would be nearly even


class NASNetMobile(nn.Module):
    """NASNet-A Mobile (4 @ 1056), put together from the cells of timm's NASNet-A Large."""

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Conv2d(3, _STEM_WIDTH, 3, stride=2, bias=False)
        self.conv0 = nn.Sequential(stem, nn.BatchNorm2d(_STEM_WIDTH, eps=0.001))
        self.cell_stem_0 = CellStem0(_STEM_WIDTH, _FILTERS // 4, pad_type="same")
        self.cell_stem_1 = CellStem1(_STEM_WIDTH, _FILTERS // 2, pad_type="same")
        self.cells = nn.ModuleList()
        before, last = _FILTERS, 2 * _FILTERS  # channels of the two latest outputs, which every cell takes
        for stack, reduction in enumerate((None, ReductionCell0, ReductionCell1)):
            filters = _FILTERS * 2**stack
            if reduction:
                self.cells.append(reduction(before, filters, last, filters, pad_type="same"))
                before, last = last, 4 * filters
            for place in range(_CELLS_PER_STACK):
                cell, left = (NormalCell, filters) if place else (FirstCell, filters // 2)
                self.cells.append(cell(before, left, last, filters, pad_type="same"))
                before, last = last, 6 * filters

    def forward_features(self, x: Tensor) -> Tensor:
        stem = self.conv0(x)
        before = self.cell_stem_0(stem)
        last = self.cell_stem_1(stem, before)
        for cell in self.cells:
            before, last = last, cell(last, before)
        return last.relu()

    def forward_head(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))


class NonLocalBlock(nn.Module):
    """Lets every position of a feature map attend to all the others (Wang et al. 2018). It starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.theta, self.phi, self.g = (nn.Conv2d(channels, channels // 2, 1) for _ in range(3))
        self.project = nn.Conv2d(channels // 2, channels, 1)
        for parameter in self.project.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.attend(*(embed(x).flatten(2) for embed in (self.theta, self.phi, self.g)))
        return x + self.project(mixed.unflatten(2, x.shape[2:]))

    def attend(self, *parts: Tensor) -> Tensor:
        query, key, value = (part.mT[:, None] for part in parts)  # one head, since ONNX export wants that axis
        return functional.scaled_dot_product_attention(query, key, value, scale=1.0)[:, 0].mT


class ChannelBlock(NonLocalBlock):
    """Lets every channel attend to those that it correlates with across the photo."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.sharpness = nn.Parameter(torch.tensor(_FIRST_SHARPNESS))

    def attend(self, *parts: Tensor) -> Tensor:
        query, key, value = parts
        return (self.sharpness * (_standardised(query) @ _standardised(key).mT)).softmax(2) @ value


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


def _standardised(channels: Tensor) -> Tensor:
    return functional.normalize(channels - channels.mean(2, keepdim=True), dim=2, eps=1e-4)

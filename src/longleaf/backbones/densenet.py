"""The place of the added blocks in a DenseNet."""

from collections import OrderedDict

from timm.models.densenet import DenseNet
from torch import nn

from longleaf.backbones.channel_block import ChannelBlock
from longleaf.backbones.non_local import NonLocalBlock
from longleaf.errors import InputError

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

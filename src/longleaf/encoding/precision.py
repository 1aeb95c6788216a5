"""The precision in which an encoder answers, and a copy of it that is quick in that."""

import copy
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from longleaf.backbones.build import is_plain_transformer
from longleaf.encoding.cpu_kernels import PackedLinear, can_pack
from longleaf.encoding.device import compute_dtype, mixed_precision
from longleaf.encoding.encoder import Encoder


def precision_of(backbone: nn.Module, device: torch.device) -> str:
    """A transformer sums its blocks in full precision. In other networks rounding piles up and changes answers."""
    dtype = compute_dtype(device) if is_plain_transformer(backbone) else torch.float32
    return str(dtype).removeprefix("torch.")


def answering_precision(backbone: nn.Module, device: torch.device) -> AbstractContextManager[object]:
    return nullcontext() if precision_of(backbone, device) == "float32" else mixed_precision(device)


class Runner:
    """Calls an encoder that will not change any more. It has no gradient."""

    def __init__(self, encoder: Encoder, device: torch.device) -> None:
        self._device, self._encoder = device, encoder
        if is_plain_transformer(encoder.backbone) and can_pack(device):
            self._encoder = _with_packed_layers(encoder, compute_dtype(device))

    def __call__(self, pixels: Tensor) -> Tensor:
        with answering_precision(self._encoder.backbone, self._device):
            features = self._encoder.features(pixels)
        return self._encoder.neck(features.float())


def _with_packed_layers(encoder: Encoder, dtype: torch.dtype) -> Encoder:
    blocks = [*encoder.backbone.blocks, *encoder.frozen_blocks]
    layers = (layer for block in blocks for layer in block.modules() if type(layer) is nn.Linear)
    # What `deepcopy` finds in its memo, it takes in place of a copy.
    memo: dict[int, object] = {id(parameter): parameter for parameter in encoder.parameters()}
    memo |= {id(layer): PackedLinear(layer, dtype) for layer in layers}
    return copy.deepcopy(encoder, memo)

"""The precision in which an encoder answers, and a copy of it that is quick in that."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import torch
from torch import Tensor, nn

from longleaf.encoding.backbones.build import is_plain_transformer
from longleaf.encoding.cpu_kernels import (
    IntegerLinear,
    PackedLinear,
    can_pack,
    release_freed_memory,
    reuse_large_blocks,
)
from longleaf.encoding.device import compute_dtype, has_matrix_unit, mixed_precision
from longleaf.encoding.encoder import Encoder

# In a narrower network, rounding the inputs to integers costs more than the products save.
_NARROWEST_AGAINST_FLOAT32, _NARROWEST_AGAINST_BFLOAT16 = 384, 768
_MOST_LAYER_ERROR = 0.06  # DINOv2's layers have up to 0.04
_PROBE_SIZE, _PROBE_GRAINS = 112, (3, 9, 40)


def precision_of(encoder: Encoder, device: torch.device) -> torch.dtype:
    """A transformer sums its blocks in full precision. In other networks rounding piles up and changes answers."""
    if not is_plain_transformer(encoder.backbone):
        return torch.float32
    dtype = compute_dtype(device)
    if not (encoder.spec.integers and can_pack(device)) or (dtype == torch.bfloat16 and has_matrix_unit()):
        return dtype
    narrowest = _NARROWEST_AGAINST_BFLOAT16 if dtype == torch.bfloat16 else _NARROWEST_AGAINST_FLOAT32
    return torch.int8 if encoder.backbone.embed_dim >= narrowest else dtype


def answering_precision(backbone: nn.Module, device: torch.device) -> AbstractContextManager[object]:
    return mixed_precision(device) if is_plain_transformer(backbone) else nullcontext()


class Runner:
    """Calls an encoder that will not change any more. It has no gradient."""

    def __init__(self, encoder: Encoder, device: torch.device) -> None:
        self._device, self._encoder = device, encoder
        if is_plain_transformer(encoder.backbone) and can_pack(device):
            release_freed_memory()
            blocks = [*encoder.backbone.blocks, *encoder.frozen_blocks]
            self._encoder = _with_layers(encoder, _quick_layers(encoder, blocks, precision_of(encoder, device)))
            release_freed_memory()
            reuse_large_blocks()

    def __call__(self, pixels: Tensor) -> Tensor:
        with answering_precision(self._encoder.backbone, self._device):
            features = self._encoder.features(pixels)
        return self._encoder.neck(features.float())


@contextmanager
def quick_trunk(encoder: Encoder, device: torch.device) -> Iterator[None]:
    """For tuning. If the encoder will answer in integers, its frozen blocks use them within this context."""
    if precision_of(encoder, device) != torch.int8:
        yield
        return
    trunk = [block for block in encoder.backbone.blocks if not any(p.requires_grad for p in block.parameters())]
    quick = _quick_layers(encoder, trunk, torch.int8)
    places = {name: layer for name, layer in encoder.named_modules() if layer in quick}
    for name, layer in places.items():
        encoder.set_submodule(name, quick.pop(layer))
        layer.half()  # while it waits, which keeps `accurate` under 4 GB
    release_freed_memory()
    try:
        yield
    finally:
        release_freed_memory()
        for name, layer in places.items():
            encoder.set_submodule(name, layer.float())


@torch.no_grad()
def _quick_layers(encoder: Encoder, blocks: list[nn.Module], dtype: torch.dtype) -> dict[nn.Module, nn.Module]:
    layers = [layer for block in blocks for layer in block.modules() if type(layer) is nn.Linear]
    if dtype != torch.int8:
        return {layer: PackedLinear(layer, dtype) for layer in layers}
    quick: dict[nn.Module, nn.Module] = {layer: IntegerLinear(layer) for layer in layers}

    def check(layer: nn.Linear, inputs: tuple[Tensor], exact: Tensor) -> None:
        errors = (quick[layer](inputs[0]) - exact).norm(dim=-1) / exact.norm(dim=-1)
        if errors.mean() > _MOST_LAYER_ERROR:
            quick[layer] = PackedLinear(layer, torch.float32)

    # Some networks have a layer whose inputs hold huge values in every token. One made-up picture finds it.
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(check))
        encoder.features(_probe())
    return quick


def _probe() -> Tensor:
    generator = torch.Generator().manual_seed(0)
    grains = [torch.rand(1, 3, cells, cells, generator=generator) for cells in _PROBE_GRAINS]
    return 255 * torch.stack([nn.functional.interpolate(g, _PROBE_SIZE, mode="bilinear") for g in grains]).mean(0)


def _with_layers(encoder: Encoder, replacements: dict[nn.Module, nn.Module]) -> Encoder:
    # What `deepcopy` finds in its memo, it takes in place of a copy.
    memo: dict[int, object] = {id(parameter): parameter for parameter in encoder.parameters()}
    return copy.deepcopy(encoder, memo | {id(layer): quick for layer, quick in replacements.items()})

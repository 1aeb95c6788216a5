"""The precision in which an encoder answers, and a copy of it that is quick in that."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor, nn

from longleaf.encoding.backbones.build import is_plain_transformer
from longleaf.encoding.device import compute_dtype, has_matrix_unit, mixed_precision, one_thread
from longleaf.encoding.encoder import Encoder
from longleaf.encoding.integer_blocks import has_graph, integer_blocks
from longleaf.encoding.memory import release_freed_memory
from longleaf.storage.store import Store

_NARROWEST_IN_INTEGERS = 384  # the narrowest transformer whose accuracy in them was measured
_NARROWEST_STORED_AGAINST_BFLOAT16 = 768


def precision_of(encoder: Encoder, device: torch.device) -> torch.dtype:
    """A transformer sums its blocks in full precision. In other networks rounding piles up and changes answers."""
    backbone = encoder.backbone
    if not is_plain_transformer(backbone):
        return torch.float32
    dtype = compute_dtype(device)
    if device.type != "cpu" or (dtype == torch.bfloat16 and has_matrix_unit()):
        return dtype
    suits = encoder.spec.integers and backbone.embed_dim >= _NARROWEST_IN_INTEGERS and has_graph(backbone.blocks[0])
    return torch.int8 if suits and (encoder.spec.on_any_cpu or _used_integers(encoder, dtype)) else dtype


def answering_precision(backbone: nn.Module, device: torch.device) -> AbstractContextManager[object]:
    return mixed_precision(device) if is_plain_transformer(backbone) else nullcontext()


class Runner:
    """Calls an encoder that will not change any more, on as many threads as its maker has. It has no gradient."""

    def __init__(self, encoder: Encoder, device: torch.device, store: Store, fingerprint: str) -> None:
        self._device, self._encoder = device, encoder
        self._in_integers = precision_of(encoder, device) == torch.int8
        if self._in_integers:
            blocks = [*encoder.backbone.blocks, *encoder.frozen_blocks]
            quick = integer_blocks(encoder, blocks, store, fingerprint, torch.get_num_threads())
            # What `deepcopy` finds in its memo, it takes in place of a copy.
            memo: dict[int, object] = {id(parameter): parameter for parameter in encoder.parameters()}
            self._encoder = copy.deepcopy(encoder, memo | {id(block): quick[block] for block in quick})
        if device.type == "cpu":
            _tidy_memory()

    def __call__(self, pixels: Tensor) -> Tensor:
        if self._in_integers:  # rounding would magnify the last bits that differ with the batch and the threads
            with one_thread():
                return torch.cat([self._encoder(view) for view in pixels.split(1)])
        with answering_precision(self._encoder.backbone, self._device):
            features = self._encoder.features(pixels)
        return self._encoder.neck(features.float())

    def of_one_view(self, read: Callable[[Encoder, Tensor], Tensor], pixels: Tensor) -> Tensor:
        """`read` is a method of the encoder."""
        with one_thread() if self._in_integers else answering_precision(self._encoder.backbone, self._device):
            return read(self._encoder, pixels)[0].float()


@contextmanager
def quick_trunk(encoder: Encoder, device: torch.device) -> Iterator[None]:
    """For tuning. If the encoder will answer in integers, its frozen blocks use them within this context."""
    if precision_of(encoder, device) != torch.int8:
        yield
        return
    trunk = [block for block in encoder.backbone.blocks if not any(p.requires_grad for p in block.parameters())]
    quick = integer_blocks(encoder, trunk, Store(budget_gb=0), fingerprint="", threads=1)
    places = {name: block for name, block in encoder.named_modules() if block in quick}
    for name, block in places.items():
        encoder.set_submodule(name, quick.pop(block))
        block.half()  # while it waits, which keeps `accurate` under 4 GB
    _tidy_memory()
    try:
        yield
    finally:
        for name, block in places.items():
            encoder.set_submodule(name, block.float())
        _tidy_memory()


def _used_integers(encoder: Encoder, dtype: torch.dtype) -> bool:
    """Where a model without `on_any_cpu` was fitted in integers. Elsewhere their noise would cost it `ok` answers."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and (dtype == torch.float32 or encoder.backbone.embed_dim >= _NARROWEST_STORED_AGAINST_BFLOAT16)


def _tidy_memory() -> None:
    release_freed_memory()  # freed weights leave holes that later tensors seldom fit
    torch.empty(30 * 2**20, dtype=torch.uint8)  # once it has freed so large a block, glibc reuses smaller ones

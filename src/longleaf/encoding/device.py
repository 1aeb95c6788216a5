"""Choosing the device, and what suits it: precision, memory layout, batch size and threads."""

import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from longleaf.errors import InputError, first_line
from longleaf.parallel import usable_cpus
from longleaf.progress import remark

_HOW_TO_USE_THE_CARD = "https://pytorch.org/get-started has builds for other cards."
_BUILT_WITHOUT_CUDA = (
    "This computer seems to have an NVIDIA card, but this PyTorch was built without CUDA, so the CPU does the work. "
    "To use the card, uninstall torch and torchvision, and install them as https://pytorch.org/get-started says."
)
_SCORES_AT_ONCE = 2**20  # so that they stay in the cache from one product to the next
_FIRST_LOSS_SCALE = 2.0**12  # from PyTorch's 2**16, a short run would lose its first steps to overflow


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the first CUDA card that this PyTorch can run on, else MPS, else the CPU."""
    torch.set_num_threads(min(torch.get_num_threads(), usable_cpus()))
    name = name.strip().lower()
    if name == "auto":
        return _best_device()
    kind, _, number = name.partition(":")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if kind not in present or not (number or "0").isdecimal():
        raise InputError(f"Unknown device '{name}'. The choices are auto, cpu, cuda, cuda:N and mps.")
    if int(number or 0) >= present[kind]:
        raise InputError(f"This computer has no device '{name}' that PyTorch can use. Leave --device out.")
    if kind != "cuda":
        return torch.device(kind, int(number)) if number else torch.device(kind)
    card = int(number) if number else _cards()[0]
    if fault := _fault_of(card):
        raise InputError(f"This PyTorch cannot run on cuda:{card} ({fault}). {_HOW_TO_USE_THE_CARD}")
    return torch.device("cuda", card)


@cache
def _best_device() -> torch.device:
    for card in _cards() if torch.cuda.is_available() else ():
        if not (fault := _fault_of(card)):
            return torch.device("cuda", card)
        remark(f"Not using cuda:{card}, which this PyTorch cannot run on ({fault}). {_HOW_TO_USE_THE_CARD}")
    if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):  # that program comes with NVIDIA's driver
        remark(_BUILT_WITHOUT_CUDA)
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def _cards() -> list[int]:
    """Under torchrun a process tries its own card first, since trying one takes some of its memory."""
    own = os.environ.get("LOCAL_RANK")
    return sorted(range(torch.cuda.device_count()), key=lambda card: str(card) != own)


def _fault_of(card: int) -> str:
    """PyTorch also calls a card available that it was built without kernels for. Only running one tells."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=torch.device("cuda", card)).item()
    except RuntimeError as error:
        return first_line(error) or "unknown error"
    return ""


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware itself computes in bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    return torch.cpu._is_avx512_bf16_supported() or has_matrix_unit()


def has_matrix_unit() -> bool:
    """Whether the CPU has AMX, on which PyTorch's own bfloat16 is the quickest way."""
    return torch.cpu._is_amx_tile_supported()


def compute_dtype(device: torch.device) -> torch.dtype:
    """The fastest type to compute in. Cards before Ampere have float16, but no bfloat16."""
    if has_bf16(device):
        return torch.bfloat16
    return torch.float16 if device.type == "cuda" else torch.float32


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """Compute in `compute_dtype`. Gradients of what is computed here need `gradient_scaler`."""
    dtype = compute_dtype(device)
    plain_attention = dtype == torch.bfloat16 and device.type == "cpu" and not has_matrix_unit()
    with (
        nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype),
        PlainAttention() if plain_attention else nullcontext(),
    ):
        yield


class PlainAttention(TorchFunctionMode):
    """Attention as plain products. In bfloat16 on a CPU without AMX, PyTorch's fused one is five times as slow."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return (_attention if func is functional.scaled_dot_product_attention else func)(*args, **kwargs or {})


def _attention(query: Tensor, key: Tensor, value: Tensor, *more: Any, **options: Any) -> Tensor:
    heads_at_once = _SCORES_AT_ONCE // (query.shape[-2] * key.shape[-2])
    has_options = more or any(isinstance(option, Tensor) or option for option in options.values())
    if has_options or not heads_at_once or query.shape[:-2] != key.shape[:-2]:
        return functional.scaled_dot_product_attention(query, key, value, *more, **options)
    parts = (part.flatten(0, -3).split(heads_at_once) for part in (query * query.shape[-1] ** -0.5, key, value))
    mixed = [(queries @ keys.mT).softmax(-1) @ values for queries, keys, values in zip(*parts, strict=True)]
    return torch.cat(mixed).unflatten(0, query.shape[:-2])


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def gradient_scaler(device: torch.device) -> torch.amp.GradScaler:
    """Keeps small gradients from vanishing in float16. In other types it does nothing."""
    return torch.amp.GradScaler(device.type, _FIRST_LOSS_SCALE, enabled=compute_dtype(device) == torch.float16)


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels last is faster, but on MPS it gives batch norm wrong gradients."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def inference_batch_size(device: torch.device) -> int:
    """Small batches stay in a CPU's cache; a GPU needs large ones to be busy."""
    return 8 if device.type == "cpu" else 128


def copy_to(values: np.ndarray, device: torch.device) -> Tensor:
    """An array on a device. An ordinary copy to a card would wait for all the work that is queued there."""
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def to_device(pixels: np.ndarray, device: torch.device) -> Tensor:
    """Photos by height by width by 3 bytes, as the float batch that a network takes."""
    return copy_to(pixels, device).permute(0, 3, 1, 2).float().contiguous(memory_format=memory_format(device))

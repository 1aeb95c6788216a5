"""Choosing the device and the precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch

from longleaf.errors import InputError
from longleaf.inference.cpu_kernels import CpuKernels
from longleaf.models import Network
from longleaf.models.backbones import is_plain_transformer


def choose_device(name: str = "auto") -> torch.device:
    name = name.strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    kind, _, number = name.partition(":")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if kind not in present or not (number or "0").isdecimal():
        raise InputError(f"Unknown device '{name}'. The choices are auto, cpu, cuda, cuda:N and mps.")
    if int(number or 0) >= present[kind]:
        raise InputError(f"This computer has no device '{name}' that PyTorch can use. Leave --device out.")
    return torch.device(kind, int(number)) if number else torch.device(kind)


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware itself computes in bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    bf16 = has_bf16(device)
    own_kernels = bf16 and device.type == "cpu" and not torch.cpu._is_amx_tile_supported()
    with torch.autocast(device.type, torch.bfloat16, enabled=bf16), CpuKernels() if own_kernels else nullcontext():
        yield


def answering_precision(network: Network) -> AbstractContextManager[object]:
    """A transformer sums its blocks in full precision. In other networks rounding piles up and changes answers."""
    return mixed_precision(network.mean.device) if is_plain_transformer(network.backbone) else nullcontext()


def inference_batch_size(device: torch.device) -> int:
    """Small batches stay in a CPU's cache; a GPU needs large ones to be busy."""
    return 8 if device.type == "cpu" else 128


def to_device(pixels: np.ndarray, device: torch.device) -> torch.Tensor:
    """Photos by height by width by 3 bytes, as the channels-last float batch that a network takes."""
    batch = torch.from_numpy(pixels)
    if device.type == "cuda":  # from pinned memory, the copy runs beside the batch before it
        batch = batch.pin_memory().to(device, non_blocking=True)
    return batch.to(device).permute(0, 3, 1, 2).float()

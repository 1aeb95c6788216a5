"""Giving memory back to the system."""

import ctypes
import platform
import tempfile
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor


def release_freed_memory() -> None:
    """Give back what glibc would keep for later."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def page_out(weights: Sequence[Tensor]) -> None:
    """Move float32 weights into a nameless file, from which the system fetches them if they are read again."""
    with suppress(OSError), tempfile.TemporaryFile() as file:  # on a full disk they stay where they are
        for weight in weights:
            file.write(weight.detach().contiguous().numpy().data)
        file.flush()
        mapped, start = np.memmap(file, np.float32, "c"), 0
        for weight in weights:
            with torch.inference_mode(weight.is_inference()):  # a tensor must stay of the sort that it was made as
                weight.data = torch.from_numpy(mapped[start : start + weight.numel()].reshape(weight.shape))
            start += weight.numel()

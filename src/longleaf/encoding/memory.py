"""Hints to glibc, whose habits cost a network a tenth of its speed and a gigabyte. Elsewhere they do nothing."""

import ctypes
import platform

import torch


def reuse_large_blocks() -> None:
    """Once it has freed a block so large, glibc keeps such blocks. Until then each layer gets its memory afresh."""
    torch.empty(30 * 2**20, dtype=torch.uint8)


def release_freed_memory() -> None:
    """Freed weights leave holes that later tensors seldom fit."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

"""Several processes on one run, as torchrun starts them. With one process, everything here does nothing."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn

from longleaf.encoding.device import choose_device
from longleaf.progress import console

_joined: ContextVar[bool] = ContextVar("joined", default=False)


@contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """Work with the other processes, if there are any, and yield this one's device."""
    device = choose_device(device_name)
    if not is_one_of_several():
        yield device
        return
    device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}" if device.type == "cuda" else "cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if not distributed.is_initialized():  # it stays, since torchrun cannot start a second
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)
    patient_group()  # which all must make together
    token, was_quiet = _joined.set(True), console.quiet
    console.quiet = was_quiet or rank() > 0
    try:
        yield device
    finally:
        console.quiet = was_quiet
        _joined.reset(token)


@cache
def patient_group() -> Any:
    """The processes, as a group for messages that may be hours in coming."""
    return distributed.new_group(backend="gloo", timeout=timedelta(days=30))


def rank() -> int:
    return distributed.get_rank() if _joined.get() else 0


def count() -> int:
    return distributed.get_world_size() if _joined.get() else 1


def is_first() -> bool:
    """Whether this process is the one that writes. Unlike `rank`, it knows before the processes have joined."""
    return not is_one_of_several() or os.environ["RANK"] == "0"


def wait_for_all() -> None:
    if count() > 1:
        distributed.barrier()


def own_part(batch: np.ndarray) -> tuple[np.ndarray, float]:
    """This process's photos of a batch, and the weight that makes the mean over processes the batch's mean.

    A process that is left without a photo must still take the step, so it takes another's at no weight.
    """
    part = np.array_split(batch, count())[rank()]
    return part if len(part) else batch[:1], len(part) * count() / len(batch)


def gathered(own: Tensor, photos: int) -> Tensor:
    """The rows for a whole batch of so many photos, from each process's rows for its `own_part`."""
    if count() == 1:
        return own
    whole = own.new_zeros(photos, own.shape[1])
    places, weight = own_part(np.arange(photos))
    whole[places] = own * bool(weight)
    distributed.all_reduce(whole)
    return whole


def mean(value: Tensor) -> Tensor:
    if count() > 1:
        distributed.all_reduce(value := value / count())
    return value


def replicated(network: nn.Module) -> nn.Module:
    return nn.parallel.DistributedDataParallel(network, find_unused_parameters=True) if count() > 1 else network


def share_statistics(network: nn.Module) -> None:
    """Give every process the batch-norm statistics of the first, whose network is the one that is saved."""
    for buffer in network.buffers() if count() > 1 else ():
        distributed.broadcast(buffer, 0)


def is_one_of_several() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ

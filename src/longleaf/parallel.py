"""Mapping a function over items on several threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cpus() -> int:
    """The CPUs that this process may run on, which on a cluster are a few of the computer's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


# Pillow and hashlib release the GIL, so threads are enough. The cap bounds the memory of huge photos in flight.
WORKERS = min(16, usable_cpus())


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], *, ahead: int = 64, workers: int = WORKERS
) -> Iterator[Result]:
    """Like `Executor.map`, but at most `ahead` results wait for the reader, so that memory stays bounded."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

"""A limit on what all threads hold at once, so that many huge photos take no more memory than one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    def __init__(self, total: int) -> None:
        self._total = total
        self._free = total
        self._turn = threading.Lock()  # or a stream of small requests would keep a large one waiting
        self._changed = threading.Condition()

    @contextmanager
    def hold(self, amount: int) -> Iterator[None]:
        """Wait until `amount` is free. A request for more than the total runs alone."""
        amount = min(amount, self._total)
        with self._turn, self._changed:
            self._changed.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._changed:
                self._free += amount
                self._changed.notify()

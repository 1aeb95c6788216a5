"""Work that goes on beside the person's."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from longleaf.errors import first_line
from longleaf.progress import remark, shows_bars

Result = TypeVar("Result")


class Latest(Generic[Result]):
    """The last result of some work, which a thread does again whenever it is asked to.

    Requests that come during the work are met together. `rest` is the pause after it, as a multiple of its time.
    """

    def __init__(self, name: str, work: Callable[[], Result], *, rest: float = 0) -> None:
        self.result: Result | None = None
        self.failure = ""
        self.seconds = 0.0  # that the work last took
        self._name, self._work, self._rest = name, work, rest
        self._asked = self._met = 0
        self._stopped, self._changed = False, threading.Condition()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return self._met == self._asked

    def renew(self) -> None:
        with self._changed:
            self._asked += 1
            self._changed.notify_all()

    def within(self, seconds: float | None) -> Result | None:
        """The result that was last asked for, or if that takes longer, the one before."""
        with self._changed:
            self._changed.wait_for(lambda: self.is_current or self._stopped, seconds)
        return self.result

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self._thread.join()

    def _run(self) -> None:
        shows_bars.set(False)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: not self.is_current or self._stopped)
                if self._stopped:
                    return
                asked, began = self._asked, time.perf_counter()
            try:
                self.result, self.failure = self._work(), ""
            except Exception as error:  # naming can go on without it, and the page says what failed
                self.failure = f"{self._name} failed: {first_line(error) or type(error).__name__}"
                remark(self.failure)
            with self._changed:
                self._met, self.seconds = asked, time.perf_counter() - began
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._stopped, self._rest * self.seconds)

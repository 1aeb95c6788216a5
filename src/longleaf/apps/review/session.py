"""A review in progress: it saves decisions, and embeds and refits in the background.

All that must outlast it is in the file of labels.
"""

import threading
import time
from collections.abc import Callable, Container, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, Self, TypeVar

import numpy as np

from longleaf.apps.review.label_changes import UNDECIDED, Decision
from longleaf.apps.review.label_file import LabelFile
from longleaf.apps.review.pile import Names, Pile
from longleaf.apps.review.proposals import propose
from longleaf.apps.review.screens import Screen, next_screen, skipped_screen
from longleaf.apps.review.spot_checks import Estimator
from longleaf.collection.class_names import as_known_names, tidy_name
from longleaf.errors import first_line
from longleaf.progress import remark, shows_bars
from longleaf.storage.archives import is_file

Result = TypeVar("Result")
_WAIT_FOR_FIT = 0.45  # seconds; where a fit takes longer, a screen goes by the one before
_WAIT_FOR_FIRST_FIT = 5
_EXAMPLES = 6


class Session:
    """Its threads run from entering a `with` block to leaving it. Any thread may call its methods."""

    def __init__(self, pile: Pile, file: LabelFile) -> None:
        self.pile, self.file, estimator = pile, file, Estimator(pile, pile.embedder.store)
        self._lock, self._stop = threading.RLock(), threading.Event()
        self._names, self._names_at = Names.of(pile, file), (file.version, pile.waiting)
        self._fitted_on: Names | None = None
        self._estimated_on = np.zeros(0)  # targets
        named = self._names.places >= 0
        self.embedding = Latest("Embedding", lambda: pile.embed(named, self._stop), self._stop)
        self.proposals = Latest("The fit", lambda: propose(pile, self._names), self._stop)
        self.estimate = Latest("The estimate", lambda: estimator.estimate(self._names), self._stop, rest=2)

    def __enter__(self) -> Self:
        self.embedding.renew()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for work in (self.embedding, self.proposals, self.estimate):
            work.join()

    @property
    def failures(self) -> list[str]:
        return [work.failure for work in (self.embedding, self.proposals, self.estimate) if work.failure]

    def names(self) -> Names:
        """Each photo's state, as of the last `refresh`. A change of labels also renews the estimate."""
        with self._lock:
            if (now := (self.file.version, self.pile.waiting)) != self._names_at:
                self._names, self._names_at = Names.of(self.pile, self.file), now
            if not np.array_equal(self._names.targets, self._estimated_on):
                self._estimated_on = self._names.targets
                self.estimate.renew()
            return self._names

    def refresh(self) -> None:
        with self._lock:
            self.file.refresh()

    def screen(self) -> Screen:
        self._refit()
        patience = _WAIT_FOR_FIT if self.proposals.seconds < _WAIT_FOR_FIT else 0
        proposals = self.proposals.within(patience if self.proposals.result else _WAIT_FOR_FIRST_FIT)
        return next_screen(self.pile, self.names(), proposals)

    def skipped(self, after: int | None) -> Screen:
        return skipped_screen(self.pile, self.names(), after)

    def decision(self, row: int) -> Decision:
        """What the person last decided, even if an older copy of the file has undone it."""
        photo = self.pile.paths[row]
        return self.file.vanished().get(photo, self.file.of(photo))

    def decide(
        self, changes: Mapping[int, tuple[Decision, Decision]], offered: Container[int] = ()
    ) -> tuple[list[int], list[int]]:
        """Save each row's change from one decision to another. The names of the `offered` rows came from the page.

        Returns the rows that were not saved: those decided otherwise since, and those whose offered name is out of use.
        """
        with self._lock:
            self.file.refresh()
            names = self.names()
            spelling = as_known_names({tidy_name(new.label) for _, new in changes.values()}, names.classes)
            decisions, overtaken, outdated = {}, [], []
            for row, (old, new) in changes.items():
                label = names.now_called(new.label) if row in offered else spelling[tidy_name(new.label)]
                new = Decision(label, "" if label else new.aside)
                if not any(map(self.decision(row).means, (old, new, UNDECIDED))):
                    overtaken.append(row)
                elif row in offered and not label:
                    outdated.append(row)
                elif not self.file.of(self.pile.paths[row]).means(new):
                    decisions[self.pile.paths[row]] = new
            self._save(decisions)
            self._refit()
        return overtaken, outdated

    def vanished(self) -> int:
        with self._lock:
            return len(self.file.vanished())

    def settle_vanished(self, *, restoring: bool) -> None:
        """Restore the decisions that an older copy of the file has undone, or accept their loss."""
        with self._lock:
            self.file.refresh()
            if restoring:
                self._save(dict(self.file.vanished()))
            self.file.forget_vanished()

    def examples(self, label: str, like: int) -> list[int]:
        """Rows of photos to show for a class: those most similar to the row `like`, and then a spread of others."""
        names = self.names()
        number = names.classes.index(label) if label in names.classes else -2
        rows = np.setdiff1d(np.flatnonzero(names.targets == number), [like])
        rows = rows[np.argsort(-self.pile.similarity(like, rows))]
        near, rest = np.split(rows, [_EXAMPLES // 2])
        spread = rest[:: max(1, len(rest) // _EXAMPLES)]
        return [int(row) for row in (*near, *spread) if is_file(self.pile.paths[row])][:_EXAMPLES]

    def _save(self, decisions: Mapping[str, Decision]) -> None:
        if decisions:
            self.file.save(decisions, {photo: self.pile.cells(photo) for photo in decisions})

    def _refit(self) -> None:
        with self._lock:
            if (names := self.names()) is not self._fitted_on:
                self._fitted_on = names
                self.proposals.renew()


class Latest(Generic[Result]):
    """The last result of some work, which a thread repeats on request.

    Requests that come during the work are met together. `rest` is the pause after it, as a multiple of its time.
    """

    def __init__(self, name: str, work: Callable[[], Result], stop: threading.Event, *, rest: float = 0) -> None:
        self.result: Result | None = None
        self.failure = ""
        self.seconds = 0.0  # that the work last took
        self._name, self._work, self._stop, self._rest = name, work, stop, rest
        self._job: Future[None] | None = None
        self._thread = ThreadPoolExecutor(1, name, initializer=shows_bars.set, initargs=(False,))

    def renew(self) -> None:
        is_queued = self._job and not (self._job.running() or self._job.done())
        if not (is_queued or self._stop.is_set()):
            self._job = self._thread.submit(self._run)
            self._thread.submit(lambda: self._stop.wait(self._rest * self.seconds))

    def within(self, seconds: float | None) -> Result | None:
        """The result that was last asked for, or if that takes longer, the one before."""
        wait([self._job] if self._job else [], seconds)
        return self.result

    def join(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _run(self) -> None:
        began = time.perf_counter()
        try:
            self.result, self.failure = self._work(), ""
        except Exception as error:  # naming can go on without it, and the page says what failed
            self.failure = f"{self._name} failed: {first_line(error) or type(error).__name__}"
            remark(self.failure)
        self.seconds = time.perf_counter() - began

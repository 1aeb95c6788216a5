"""One review. All that must outlast it is in the file of labels."""

import threading
import time
from collections.abc import Callable, Container, Mapping
from typing import Generic, Self, TypeVar

import numpy as np

from longleaf.apps.review.label_changes import UNDECIDED, Decision
from longleaf.apps.review.label_file import LabelFile
from longleaf.apps.review.pile import Names, Pile
from longleaf.apps.review.proposals import Screen, next_screen, propose, skipped_screen
from longleaf.apps.review.spot_checks import Estimator
from longleaf.collection.class_names import as_known_names, tidy_name
from longleaf.errors import first_line
from longleaf.progress import remark, shows_bars
from longleaf.storage.archives import is_file
from longleaf.storage.store import Store

Result = TypeVar("Result")
_WAIT_FOR_FIT = 0.45  # seconds; where a fit takes longer, a screen goes by the one before
_WAIT_FOR_FIRST_FIT = 5
_EXAMPLES = 6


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


class Session:
    """Embeds, refits and estimates in threads of its own, from entering the block to leaving it."""

    def __init__(self, pile: Pile, file: LabelFile, store: Store) -> None:
        self.pile, self.file, self._estimator = pile, file, Estimator(pile, store)
        self._lock, self._stop = threading.RLock(), threading.Event()
        self._names = Names.of(pile, file)
        self._names_at, self._fitted_at, self._estimated_on = (file.version, pile.waiting), (-1, -1), np.zeros(0)

    def __enter__(self) -> Self:
        named = self._names.places >= 0
        self.embedding = Latest("Embedding", lambda: self.pile.embed(named, self._stop))
        self.proposals = Latest("The fit", lambda: propose(self.pile, self._names))
        self.estimate = Latest("The estimate", lambda: self._estimator.estimate(self._names), rest=2)
        self.embedding.renew()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for work in (self.embedding, self.proposals, self.estimate):
            work.stop()

    @property
    def failures(self) -> list[str]:
        return [work.failure for work in (self.embedding, self.proposals, self.estimate) if work.failure]

    def names(self) -> Names:
        """As the file and the embeddings were when they were last looked at."""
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
        wait = _WAIT_FOR_FIT if self.proposals.seconds < _WAIT_FOR_FIT else 0
        proposals = self.proposals.within(wait if self.proposals.result else _WAIT_FOR_FIRST_FIT)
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

        Gives the rows that were not saved: those decided otherwise since, and those whose offered name is out of use.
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
        with self._lock:
            self.file.refresh()
            if restoring:
                self._save(dict(self.file.vanished()))
            self.file.forget_vanished()

    def examples(self, label: str, like: int) -> list[int]:
        """Rows of a class whose photos are at hand: those most like one photo, and then a few others."""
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
            self.names()
            if self._fitted_at != self._names_at:
                self._fitted_at = self._names_at
                self.proposals.renew()

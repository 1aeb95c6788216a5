"""Telling a new decision from one that was read before.

People give the same decisions again and again: the whole folder with a few more photos, each day's notebook, a copy of
last week's table. Those must not undo a correction. But a person who changes a label back must be obeyed. So:

- A place that was read before, which is a path or the app's notebook, decides only what it has changed since. An older
  version of it decides nothing about the photos that a newer one has spoken of.
- Any other source does not decide what it has from an earlier source. It has something from one if it repeats most of
  that source; or if that is most of what it says, and most of that still stands.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from longleaf.collection.decisions.ledger import WITHDRAWN, Decision, Ledger, Names, Turn, as_names
from longleaf.collection.decisions.statements import Statements

OVERRULED = "read before, and overruled since"
CONFLICTING = "given several labels at once"
_TAKEN_BACK = "its name was taken back in the app"


class Unapplied(NamedTuple):
    """A label that was given to a photo, and that it does not get."""

    photo: str
    label: str
    source: str
    why: str


class _Earlier(NamedTuple):
    """What an earlier turn said of a photo."""

    turn: int
    place: str
    said: Names


def read_statements(
    ledger: Ledger, statements: Statements, copies: Mapping[str, Sequence[str]], *, as_new: bool = False
) -> tuple[Turn, list[Unapplied]]:
    """The turn that a source adds to a ledger. `copies` gives the other files that show a photo.

    With `as_new`, the source is taken at its word: nothing is a repeat, and no earlier rename or drop applies.
    """
    source, unapplied = statements.source, []
    repeats = _Repeats(Ledger() if as_new else ledger, statements, copies)
    decisions: dict[str, Decision] = {}
    for photo, said in statements.said.items():
        standing = ledger.standing.get(photo)
        new = {repeats.meaning(name) for name in repeats.new_names[photo]}
        labels = as_names(new - {WITHDRAWN})
        if standing and len(labels) > 1:
            unapplied += [Unapplied(photo, label, source.name, CONFLICTING) for label in labels]
        elif new:
            withdrawn = not labels and WITHDRAWN in said
            decisions[photo] = Decision(said, labels, f"withdrawn in {source.name}" if withdrawn else "")
        elif repeats.takes_back(photo):
            decisions[photo] = Decision(said, (), _TAKEN_BACK)
        else:
            unapplied += [Unapplied(photo, name, source.name, OVERRULED) for name in repeats.overruled(photo)]
        if photo not in decisions and repeats.is_news(photo):
            decisions[photo] = Decision(said)
    return Turn(source, decisions | outdated_copies(ledger, statements.said, decisions, copies)), unapplied


def outdated_copies(
    ledger: Ledger, listed: dict[str, Names], decisions: dict[str, Decision], copies: Mapping[str, Sequence[str]]
) -> dict[str, Decision]:
    """Decisions that withdraw the copies of a photo that was relabelled, or withdrawn by a source that omits them."""
    decided = {photo: made.labels for photo, made in decisions.items() if made.labels is not None}
    outdated = {}
    for photo, labels in decided.items():
        for copy in copies.get(photo, ()):
            said = listed.get(copy, ())
            standing = ledger.standing.get(copy)
            if standing and standing.labels not in ((), labels) and copy not in decided and (labels or not said):
                outdated[copy] = Decision(said, (), "a copy has a newer label" if labels else "a copy was withdrawn")
    return outdated


class _Repeats:
    """One source's statements, set against a ledger. A file that is new to it goes by what was said of its copies."""

    def __init__(self, ledger: Ledger, statements: Statements, copies: Mapping[str, Sequence[str]]) -> None:
        self._ledger, self._statements, self._copies = ledger, statements, copies
        self._source = statements.source
        self._borrowed_from = self._places_repeated()
        self._meanings = dict(ledger.retired)
        self.new_names = {photo: self._new_names(photo) for photo in statements.said}
        self._note_old_meanings()

    def meaning(self, name: str) -> str:
        """Today's name for a class of the source."""
        return self._meanings.get(name, name)

    def is_news(self, photo: str) -> bool:
        """Whether the place has changed what it says of a photo."""
        if not (own := self._own(photo)):
            return True
        said, last_version = self._statements.said[photo], self._ledger.turns[own[-1].turn].source.version
        if self._source.version == last_version:
            return all(earlier.said != said for earlier in own)
        return self._source.version > last_version and own[-1].said != said

    def takes_back(self, photo: str) -> bool:
        """Whether a notebook has lost the name that a photo has from it."""
        standing = self._ledger.standing.get(photo)
        if self._statements.said[photo] or not standing or not standing.labels:
            return False
        return self._ledger.turns[standing.turn].source.place == self._source.place and self.is_news(photo)

    def overruled(self, photo: str) -> list[str]:
        """Today's names of what the source says of a photo, if none of that stands."""
        meant = [self.meaning(name) for name in self._statements.said[photo]]
        return [] if any(self._stands(photo, name) for name in meant) else meant

    def _new_names(self, photo: str) -> list[str]:
        said = self._statements.said[photo]
        if own := self._own(photo):
            if not self.is_news(photo):
                return []
            changed = [name for name in said if not self._repeats(name, own[-1])]
            return changed or (list(said) if len(said) < len(own[-1].said) else [])  # a conflict was settled
        borrowed = [earlier for earlier in self._earlier(photo) if earlier.place in self._borrowed_from]
        return [name for name in said if not any(self._repeats(name, earlier) for earlier in borrowed)]

    def _places_repeated(self) -> set[str]:
        """The earlier sources that this one was copied from, by the module's second rule."""
        repeated: Counter[str] = Counter()
        standing: Counter[str] = Counter()
        for photo, said in self._statements.said.items():
            places = {old.place for old in self._earlier(photo) if any(self._repeats(name, old) for name in said)}
            repeated.update(places)
            if places and any(self._stands(photo, self._ledger.retired.get(name, name)) for name in said):
                standing.update(places)
        photos: dict[str, set[str]] = {place: set() for place in repeated}
        for number, turn in enumerate(self._ledger.turns):
            if (place := self._place(number)) in photos:
                photos[place].update(photo for photo, decision in turn.decisions.items() if decision.said)
        spoken_of = sum(map(bool, self._statements.said.values()))
        return {
            place
            for place, count in repeated.items()
            if 2 * count > len(photos[place]) or (2 * count > spoken_of and 2 * standing[place] > count)
        }

    def _note_old_meanings(self) -> None:
        """After two names are swapped, a source that keeps the old names for old photos uses them for new ones too."""
        first_used: dict[str, int] = {}
        for photo, said in self._statements.said.items():
            for name in set(said).difference(self.new_names[photo]):
                if turns := [old.turn for old in self._own(photo) or self._earlier(photo) if name in old.said]:
                    first_used[name] = min(turns[-1], first_used.get(name, turns[-1]))
        for name, turn in first_used.items():
            self._meanings.setdefault(name, self._ledger.names_since(name, turn)[-1])

    def _repeats(self, name: str, earlier: _Earlier) -> bool:
        """Whether a name is one that was said, or one that its class has had since."""
        retired = self._ledger.retired
        names = {later for old in earlier.said for later in self._ledger.names_since(old, earlier.turn)}
        return name in names or (name != WITHDRAWN and name in map(retired.get, earlier.said))

    def _stands(self, photo: str, label: str) -> bool:
        standing = (self._ledger.standing.get(file) for file in self._files(photo))
        return any(label in (one.labels or (WITHDRAWN,)) for one in standing if one)

    def _own(self, photo: str) -> list[_Earlier]:
        """What earlier versions of this source said, the latest last."""
        own = [earlier for earlier in self._earlier(photo) if earlier.place == self._source.place]
        return sorted(own, key=lambda earlier: (self._ledger.turns[earlier.turn].source.version, earlier.turn))

    def _earlier(self, photo: str) -> Iterator[_Earlier]:
        for file in self._files(photo):
            for number in self._ledger.turns_of.get(file, ()):
                turn = self._ledger.turns[number]
                said = turn.decisions[file].said
                if (said or turn.source.is_notebook) and number >= self._cited_turn(photo):
                    yield _Earlier(number, self._place(number), said)

    def _cited_turn(self, photo: str) -> int:
        turn = self._statements.cited_turns.get(photo, 0)
        return turn if turn in self._ledger.turns_of.get(photo, ()) else 0  # it may be another run's number

    def _files(self, photo: str) -> Sequence[str]:
        return (photo,) if photo in self._ledger.standing else (photo, *self._copies.get(photo, ()))

    def _place(self, turn: int) -> str:
        return self._ledger.turns[turn].source.place or f"turn {turn}"

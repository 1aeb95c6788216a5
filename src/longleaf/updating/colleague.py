"""Merging another run of the same encoder, whose photos need not be here."""

from dataclasses import replace

import numpy as np

from longleaf.collection.copies.fingerprints import recognise
from longleaf.collection.decisions.ledger import WITHDRAWN, Decision, Ledger, Source, Turn, as_names
from longleaf.collection.decisions.repeats import Unapplied, outdated_copies
from longleaf.collection.decisions.settle import Settled, TableRows, copies_by_photo
from longleaf.collection.names import as_known_names
from longleaf.training.embedded import EmbeddedPhotos
from longleaf.updating.merge import as_settled, side_by_side

CONFLICT = "the two runs disagree, and this one's label stays"


def add_run(ours: EmbeddedPhotos, theirs: EmbeddedPhotos, name: str) -> tuple[EmbeddedPhotos, list[Unapplied]]:
    """Where the runs differ on a photo, the decision that overruled the other stands. If neither did, ours does."""
    matches = recognise(theirs.fingerprints, np.flatnonzero(theirs.ids != ""), ours.fingerprints)
    both = side_by_side(ours, theirs, matches)
    ledger = _with_their_past(ours.ledger, theirs.ledger)
    source, copies = Source(name), copies_by_photo(both.ids, both.links)
    turn, conflicts = _their_labels(ledger, theirs.ledger, source, copies)
    ledger = ledger.after(turn)
    dropped = sorted({old for old, new in theirs.ledger.retired.items() if not new}.difference(ledger.names_used))
    ledger = ledger.after(Turn(source, renames=dict.fromkeys(dropped, WITHDRAWN)))

    rows = TableRows(both.collection, both.ids, both.links, len(ours.collection))
    rows.add(len(ours.collection) + np.flatnonzero(theirs.ids != ""), ledger, source)
    settled = Settled(ledger, rows.collection(ledger), rows.kept, conflicts)
    return as_settled(both, settled, np.concatenate([ours.embeddings, theirs.embeddings])), conflicts


def _with_their_past(ours: Ledger, theirs: Ledger) -> Ledger:
    """What their sources said is read before from now on. Their renames apply, unless we gave up the name first."""
    known = {_identity(turn) for turn in ours.turns}
    for turn in (turn for turn in theirs.turns if _identity(turn) not in known):
        # A path on their computer may be that of another table on ours.
        place = turn.source.place if turn.source.is_notebook else ""
        said = {photo: Decision(decision.said) for photo, decision in turn.decisions.items()}
        renames = {old: ours.retired.get(new, new) for old, new in turn.renames.items() if old not in ours.retired}
        renames = {old: new for old, new in renames.items() if new not in (WITHDRAWN, old)}
        ours = ours.after(Turn(replace(turn.source, place=place), said, renames))
    return ours


def _identity(turn: Turn) -> tuple[str, float, int]:
    return turn.source.name, turn.source.saved, len(turn.decisions)


def _their_labels(
    ours: Ledger, theirs: Ledger, source: Source, copies: dict[str, list[str]]
) -> tuple[Turn, list[Unapplied]]:
    spelled = as_known_names(theirs.classes, ours.names_used)
    decisions, conflicts = {}, []
    for photo, standing in theirs.standing.items():
        labels = as_names({ours.retired.get(spelled[label], spelled[label]) for label in standing.labels} - {WITHDRAWN})
        decision = Decision(standing.labels or (WITHDRAWN,), labels, standing.reason)
        file = next((file for file in (photo, *copies.get(photo, ())) if file in ours.standing), None)
        if file is None or ours.standing[file].labels == labels:
            if file != photo:
                decisions[photo] = decision
            continue
        they_knew = not _labels_held(theirs, photo).isdisjoint(_labels_held(ours, file, last=True))
        we_knew = not _labels_held(ours, file).isdisjoint(labels or (WITHDRAWN,))
        if they_knew and not we_knew:
            decisions[photo] = decision
        elif they_knew or not we_knew:
            conflicts += [Unapplied(file, label, source.name, CONFLICT) for label in labels or (WITHDRAWN,)]
    return Turn(source, decisions | outdated_copies(ours, {}, decisions, copies)), conflicts


def _labels_held(ledger: Ledger, photo: str, *, last: bool = False) -> set[str]:
    """Every label that a photo has had; or with `last`, each name of the one that it was given last."""
    held = set()
    for turn in [ledger.standing[photo].turn] if last else ledger.turns_of[photo]:
        if (labels := ledger.turns[turn].decisions[photo].labels) is not None:
            for label in labels or (WITHDRAWN,):
                held.update(ledger.names_since(label, turn))
    return held

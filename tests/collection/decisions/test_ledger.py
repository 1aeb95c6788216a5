"""The ledger on its own: photos are plain names, and no file is read."""

import itertools
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from longleaf.collection.decisions.ledger import WITHDRAWN, Ledger, Source, Turn
from longleaf.collection.decisions.repeats import OVERRULED, read_statements
from longleaf.collection.decisions.statements import Statements

CLOCK = itertools.count(1)


def says(place, labels, *, notebook=False, cited=None):
    """`labels` has `None` for a photo of a notebook that has no name."""
    said = {photo: () if label is None else (label,) for photo, label in labels.items()}
    return Statements(Source(place, place, next(CLOCK), len(labels), notebook), said, cited or {})


def reading(*steps, ledger=None, copies=None, as_new=False):
    ledger = ledger or Ledger()
    for step in steps:
        if isinstance(step, dict):
            ledger = ledger.after(Turn(Source("command"), renames=step))
        else:
            ledger = ledger.after(read_statements(ledger, step, copies or {}, as_new=as_new)[0])
    return ledger


def labels(ledger):
    return {photo: "+".join(standing.labels) for photo, standing in ledger.standing.items() if standing.labels}


FOLDER = {"p": "oak", "q": "oak", "r": "elm", "s": "elm"}


def test_a_correction_outlasts_the_folder_again_a_copy_of_it_and_most_of_it():
    corrected = reading(says("folder", FOLDER), says("fix", {"p": "elm"}))
    for place, again in (("folder", FOLDER), ("copy", FOLDER), ("part", {"p": "oak", "q": "oak", "r": "elm"})):
        turn, unapplied = read_statements(corrected, says(place, again | {"t": "oak"}), {})
        assert labels(corrected.after(turn)) == FOLDER | {"p": "elm", "t": "oak"}
        assert unapplied == [("p", "oak", place, OVERRULED)]


def test_a_person_may_change_their_mind():
    corrected = reading(says("folder", FOLDER), says("fix", {"p": "elm"}))
    assert labels(reading(says("second thoughts", {"p": "oak"}), ledger=corrected)) == FOLDER
    assert labels(reading(says("fix", {"p": "oak"}), says("fix", {"p": "elm"}), ledger=corrected))["p"] == "elm"
    assert labels(reading(says("split", FOLDER, cited={"p": 1}), ledger=corrected)) == FOLDER
    assert labels(reading(says("folder", FOLDER), ledger=corrected, as_new=True)) == FOLDER


def test_an_older_version_decides_nothing_that_a_newer_has():
    monday = says("phone", {"p": "oak", "q": None, "gone": "elm"}, notebook=True)
    tuesday = says("phone", {"p": "elm", "q": "oak"}, notebook=True)
    for order in ([monday, tuesday], [tuesday, monday], [monday, tuesday, monday]):
        assert labels(reading(*order)) == {"p": "elm", "q": "oak", "gone": "elm"}


def test_a_name_that_is_taken_back_goes_unless_the_desk_has_given_one():
    named = says("phone", {"p": "oak", "q": "oak"}, notebook=True)
    desk = says("desk", {"q": "elm"})
    assert labels(reading(named, desk, says("phone", {"p": None, "q": None}, notebook=True), named)) == {"q": "elm"}


def test_after_a_swap_an_old_folder_means_its_names_as_it_did():
    swapped = reading(says("folder", FOLDER), {"oak": "elm", "elm": "oak"})
    after = labels(reading(says("folder", FOLDER | {"t": "oak"}), says("new", {"u": "oak"}), ledger=swapped))
    assert after == {"p": "elm", "q": "elm", "r": "oak", "s": "oak", "t": "elm", "u": "oak"}


def test_a_dropped_class_comes_back_only_when_asked_for():
    dropped = reading(says("folder", FOLDER), {"elm": WITHDRAWN}, says("more", {"t": "elm"}))
    assert labels(dropped) == {"p": "oak", "q": "oak"}
    revived = reading(says("again", {"u": "elm"}), ledger=dropped, as_new=True)
    assert labels(reading(says("later", {"v": "elm"}), ledger=revived)).keys() == {"p", "q", "u", "v"}


def test_a_decision_holds_for_the_copies_of_a_photo():
    copies = {"p": ["small p"], "small p": ["p"]}
    start = reading(says("folder", FOLDER))
    assert "p" not in labels(reading(says("fix", {"small p": WITHDRAWN}), ledger=start, copies=copies))
    fixed = reading(says("fix", {"small p": "elm"}), says("folder", FOLDER), ledger=start, copies=copies)
    assert labels(fixed) == {"small p": "elm", "q": "oak", "r": "elm", "s": "elm"}


class PlainModel:
    """What a person expects: each thing that they decide happens once, when they decide it."""

    def __init__(self):
        self.labels, self.renamed = {}, {}

    def name(self, photo, name):
        while name in self.renamed:
            name = self.renamed[name]
        self.labels[photo] = name

    def rename(self, old, new):
        self.renamed[old] = new
        self.labels = {photo: new if label == old else label for photo, label in self.labels.items()}


@settings(max_examples=300)
@given(st.data())
def test_any_order_of_updates_repeats_renames_and_withdrawals_is_as_a_person_expects(data):
    ledger, model, read, tables = Ledger(), PlainModel(), [], {}
    fresh = (f"class {number}" for number in itertools.count())
    names = [next(fresh) for _ in range(3)]
    for _ in range(data.draw(st.integers(1, 14))):
        step = data.draw(st.sampled_from(["edit", "edit", "again", "copy", "rename", "merge", "drop"]))
        classes = sorted(set(model.labels.values()) - {WITHDRAWN})
        if step == "edit":  # one of a few tables is changed, and read whole
            place = data.draw(st.sampled_from(["master", "field", "desk"]))
            table = tables.setdefault(place, {})
            edits = st.dictionaries(st.sampled_from("pqrstuvw"), st.sampled_from([*names, WITHDRAWN]), max_size=3)
            for photo, name in data.draw(edits).items():
                # To say what another table, or this one under an earlier class name, has said may be a repeat.
                earlier = {old for one in read if one.source.place != place for old in one.said.get(photo, ())}
                same = {later for old in {*earlier, table.get(photo)} for later in ledger.names_since(old, 0)}
                if name not in same:
                    table[photo] = name
                    model.name(photo, name)
            read.append(says(place, table))
            ledger = reading(read[-1], ledger=ledger)
        elif step in ("again", "copy") and read:
            old = data.draw(st.sampled_from(read))
            whole = {photo: said[0] for photo, said in old.said.items()}
            if step == "again":
                ledger = reading(old, ledger=ledger)
            elif 2 * len(whole) > len(tables[old.source.place]):
                ledger = reading(says(f"copy {next(CLOCK)}", whole), ledger=ledger)
        elif step in ("rename", "merge", "drop") and len(classes) > 1:
            old, other = data.draw(st.permutations(classes))[:2]
            new = {"rename": next(fresh), "merge": other, "drop": WITHDRAWN}[step]
            names += [new] if step == "rename" else []
            model.rename(old, new)
            ledger = reading({old: new}, ledger=ledger)
        ledger = Ledger.from_json(json.loads(json.dumps(ledger.to_json())))
        assert labels(ledger) == {photo: label for photo, label in model.labels.items() if label}

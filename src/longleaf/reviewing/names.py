"""What each photo of a pile is called just now."""

from dataclasses import dataclass

import numpy as np

from longleaf.collection.names import as_known_names, natural_order, usual_spellings
from longleaf.reviewing.label_file import LabelFile
from longleaf.reviewing.pile import Pile


@dataclass(frozen=True, kw_only=True)
class Names:
    """The arrays have a row for each of the pile's. This does not change, so a fit can go on with it meanwhile."""

    classes: list[str]
    respelled: dict[str, str]  # names that were mended in the file
    targets: np.ndarray  # -1 for a photo that is not learned from
    places: np.ndarray  # in the file, or -1 for a photo that the person has not named
    skipped: np.ndarray
    unusable: np.ndarray
    open: np.ndarray  # a mask of the photos that can be asked about
    spot_checks: np.ndarray  # rows: the photos of the pile in a random order, as far as the person has decided them all
    next_spot_checks: np.ndarray

    @classmethod
    def of(cls, pile: Pile, file: LabelFile) -> "Names":
        embedded = pile.embedded.copy()
        labels, asides, places = np.full(len(pile), "", object), np.full(len(pile), "", object), np.full(len(pile), -1)
        for place, (photo, decision) in enumerate(file.decisions.items()):
            if (row := pile.row_of_path.get(photo)) is not None:
                labels[row], asides[row] = decision.label, decision.aside
                places[row] = place if decision.label else -1
        decided, known_to_run = (labels != "") | (asides != ""), pile.in_run >= 0

        written = [decision.label for decision in file.decisions.values() if decision.label]
        usual = usual_spellings(written)
        run_labels = pile.run.collection.labels.tolist() if pile.run else []
        taught = set(run_labels) - {""}
        # From one class of the run to another is a correction, however alike the two are spelled.
        respelled = {
            old: new for old, new in file.history.respelled.items() if old not in usual and not {old, new} <= taught
        }
        run_classes = [respelled.get(name, name) for name in taught]
        known = as_known_names(usual.values(), run_classes)
        classes = sorted({*run_classes, *known.values()}, key=natural_order)
        numbers = {name: number for number, name in enumerate(classes)}
        number_of = {"": -1} | {spelling: numbers[known[name]] for spelling, name in usual.items()}
        targets = np.where(embedded, np.fromiter(map(number_of.__getitem__, labels), int, len(pile)), -1)
        targets[pile.run_rows] = [numbers.get(respelled.get(name, name), -1) for name in run_labels]
        targets[pile.in_run[known_to_run & ((labels != "") | (asides == "unusable"))]] = -1  # the newer decision stands
        # A photo of the run that was deleted is known only by its path.
        targets[[row for row in pile.run_rows if file.of(pile.paths[row]).aside == "unusable"]] = -1

        asked = pile.shuffled[(~pile.unreadable & (decided | ~known_to_run))[pile.shuffled]]
        is_open = np.zeros(len(pile), bool)
        is_open[asked] = (embedded & ~decided)[asked]
        is_open[[pile.row_of_path[photo] for photo in file.vanished() if photo in pile.row_of_path]] = False
        checked = int(np.append(decided[asked], False).argmin())
        return cls(
            classes=classes,
            respelled=respelled,
            targets=targets,
            places=places,
            skipped=asides == "skipped",
            unusable=asides == "unusable",
            open=is_open,
            spot_checks=asked[:checked],
            next_spot_checks=asked[is_open[asked]],
        )

    def now_called(self, name: str) -> str:
        """The class that an earlier proposal stands for, or nothing if no photo has that name any more."""
        name = self.respelled.get(name, name)
        known = name if name in self.classes else as_known_names([name], self.classes)[name]
        return known if known in self.classes else ""

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.targets[self.targets >= 0], minlength=len(self.classes))

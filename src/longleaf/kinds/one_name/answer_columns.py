"""The columns that say what the model made of each photo."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from longleaf.collection import Collection
from longleaf.errors import InputError
from longleaf.kinds.one_name.verdicts import ConformalPredictor, Verdict
from longleaf.model.answers import Answer, PhotoPrediction

Row: TypeAlias = list[Any]  # of texts, numbers, truth values, lists of names and None
MOST_RANKS = 100


@dataclass(frozen=True)
class Layout:
    """The columns of the answers to a photo table."""

    table: Collection
    conformal: ConformalPredictor
    observations: bool = False
    top_k: int = 1
    all_probabilities: bool = False
    embedding_width: int = 0

    def header(self) -> list[str]:
        names = list(self._names)
        if self.all_probabilities:
            names += [f"p_{name}" for name in self.conformal.classes]
        return names + [f"embedding_{number}" for number in range(self.embedding_width)]

    def rows(self, answers: Iterable[Answer]) -> Iterator[Row]:
        """A row for each photo, in the order of the table. The photos of an observation share its answer."""
        waiting, turn, width = {}, 0, len(self.header())
        for answer in answers:
            for photo in answer.photos:
                cells = self._cells(photo, answer.verdict)
                waiting[photo.row] = cells + [None] * (width - len(cells))
            while turn in waiting:
                yield waiting.pop(turn)
                turn += 1

    @cached_property
    def _names(self) -> list[str]:
        """Of all columns but the wide blocks of numbers at the end."""
        names = ["path", "label", "probability", "status", "problem", "candidates", "strangeness"]
        if self.conformal.taxonomy:
            names += ["sure_rank", "sure_name"]
        if self.conformal.caveat:
            names.append("note")
        if self.observations:
            names += ["observation", "photo_label"]
        return names + [f"{name}_{rank}" for rank in range(2, self.top_k + 1) for name in ("label", "probability")]

    def _cells(self, photo: PhotoPrediction, verdict: Verdict | None) -> Row:
        named = {"path": self.table.paths[photo.row], "observation": self.table.observations[photo.row]}
        if photo.problem or verdict is None:
            named |= {"status": "unreadable", "problem": photo.problem}
            return [named.get(name) for name in self._names]
        named |= self._said(photo, verdict)
        cells = [named.get(name) for name in self._names]
        if self.all_probabilities:
            cells += map(rounded, verdict.probabilities.tolist())
        return cells + [rounded(value) for value in photo.embedding[: self.embedding_width].tolist()]

    def _said(self, photo: PhotoPrediction, verdict: Verdict) -> dict[str, Any]:
        classes, best = self.conformal.classes, verdict.candidates[0]
        said = {
            "label": classes[best],
            "probability": rounded(verdict.probabilities[best]),
            "status": verdict.status,
            "candidates": [classes[place] for place in verdict.candidates],
            "strangeness": None if verdict.strangeness is None else rounded(verdict.strangeness),
            "sure_rank": verdict.sure_rank or None,
            "sure_name": verdict.sure_name or None,
            "note": self.conformal.caveat,
            "photo_label": classes[int(photo.scores.argmax())],
        }
        if self.top_k > 1:
            for rank, place in enumerate(np.argsort(-verdict.probabilities, kind="stable")[1 : self.top_k], 2):
                said[f"label_{rank}"] = classes[place]
                said[f"probability_{rank}"] = rounded(verdict.probabilities[place])
        return said


def rounded(value: float) -> float:
    return float(f"{value:.6g}")


def run_lines(layout: Layout, answers: Iterable[Answer]) -> Iterator[Row]:
    """`ObservationId;ClassId;Probability;Rank`. A photo of no observation stands under its name, or its path."""
    paths, observations = layout.table.paths, layout.table.observations
    stems = np.array([Path(path).stem for path in paths], object)
    names = np.where(observations != "", observations, stems if len(set(stems)) == len(stems) else paths)
    used = set()
    for answer in answers:
        name = names[answer.photos[0].row]
        if name in used:
            raise InputError(
                f"A run file takes one answer for each observation, but there are several for '{name}'. "
                "Pool its photos, and name each photo once."
            )
        used.add(name)
        if verdict := answer.verdict:
            for rank, place in enumerate(verdict.ranking()[: min(layout.top_k, MOST_RANKS)], 1):
                yield [name, layout.conformal.classes[place], rounded(verdict.probabilities[place]), rank]

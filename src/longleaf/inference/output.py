"""Answers as CSV, JSON Lines or a PlantCLEF run file."""

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from longleaf.collection import Collection
from longleaf.collection.tables.cells import joined_names
from longleaf.collection.tables.sheets import write_rows
from longleaf.errors import InputError, listed, unknown_name
from longleaf.inference.answers import Answer, PhotoPrediction
from longleaf.inference.conformal import ConformalPredictor

MOST_RANKS = 100
_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".txt": "plantclef",
    ".run": "plantclef",
}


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
        names = ["path", "label", "probability", "status", "problem", "candidates", "strangeness"]
        names += ["sure_rank", "sure_name"] * bool(self.conformal.taxonomy)
        names += ["note"] * bool(self.conformal.caveat)
        names += ["observation", "photo_label"] * self.observations
        names += [f"{name}_{rank}" for rank in range(2, self.top_k + 1) for name in ("label", "probability")]
        names += [f"p_{name}" for name in self.conformal.classes] if self.all_probabilities else []
        return names + [f"embedding_{number}" for number in range(self.embedding_width)]

    def rows(self, answers: Iterable[Answer]) -> Iterator[list[Any]]:
        """A row for each photo, in the order of the table. The photos of an observation share its answer."""
        waiting, turn, width = {}, 0, len(self.header())
        for answer in answers:
            for photo in answer.photos:
                cells = self._cells(answer, photo)
                waiting[photo.row] = cells + [None] * (width - len(cells))
            while turn in waiting:
                yield waiting.pop(turn)
                turn += 1

    def _cells(self, answer: Answer, photo: PhotoPrediction) -> list[Any]:
        path, verdict, classes = self.table.paths[photo.row], answer.verdict, self.conformal.classes
        observation = [self.table.observations[photo.row]] * self.observations
        if photo.problem or verdict is None:
            blanks = 2 + 2 * bool(self.conformal.taxonomy) + bool(self.conformal.caveat)
            return [path, None, None, "unreadable", photo.problem, *[None] * blanks, *observation]
        ranking = np.argsort(-verdict.probabilities, kind="stable") if self.top_k > 1 else verdict.candidates
        top = [(classes[i], _rounded(verdict.probabilities[i])) for i in ranking[: self.top_k]]
        strangeness = None if verdict.strangeness is None else _rounded(verdict.strangeness)
        cells: list[Any] = [path, *top[0], verdict.status, None, [classes[i] for i in verdict.candidates], strangeness]
        cells += [verdict.sure_rank or None, verdict.sure_name or None] * bool(self.conformal.taxonomy)
        cells += [self.conformal.caveat] * bool(self.conformal.caveat)
        cells += [*observation, classes[int(photo.scores.argmax())]] * self.observations
        cells += itertools.chain(*top[1:])
        cells += map(_rounded, verdict.probabilities if self.all_probabilities else ())
        return cells + [_rounded(value) for value in photo.embedding[: self.embedding_width]]

    def run_lines(self, answers: Iterable[Answer]) -> Iterator[list[Any]]:
        """`ObservationId;ClassId;Probability;Rank`. A photo of no observation stands under its name, or its path."""
        paths, observations = self.table.paths, self.table.observations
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
                for rank, i in enumerate(verdict.ranking()[: min(self.top_k, MOST_RANKS)], 1):
                    yield [name, self.conformal.classes[i], _rounded(verdict.probabilities[i]), rank]

    def write(self, answers: Iterable[Answer], stream: TextIO, kind: str) -> None:
        header = self.header()
        if kind == "plantclef":
            write_rows(stream, self.run_lines(answers), separator=";")
        elif kind == "jsonl":
            lines = (json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) for row in self.rows(answers))
            stream.writelines(f"{line}\n" for line in lines)
        else:
            rows = (
                [joined_names(cell) if isinstance(cell, list) else cell for cell in row] for row in self.rows(answers)
            )
            write_rows(stream, itertools.chain([header], rows), separator="," if kind == "csv" else "\t")


def output_format(out: Path | None, chosen: str | None) -> str:
    kinds = dict.fromkeys(_FORMATS.values())
    if chosen is not None:
        if chosen.lower() not in kinds:
            raise unknown_name("format", chosen, kinds)
        return chosen.lower()
    if out and out.suffix.lower() not in _FORMATS:
        raise InputError(
            f"Cannot tell the format from the name {out}. End it in one of {listed(_FORMATS)}, or give --format."
        )
    return _FORMATS[out.suffix.lower()] if out else "csv"


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")

"""Answers as CSV, JSON Lines or a PlantCLEF run file."""

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from longleaf.collection.sheets import write_rows
from longleaf.errors import InputError, listed, unknown_name
from longleaf.inference.answers import Answer, Sighting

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

    table: pd.DataFrame
    classes: list[str]
    top_k: int = 1
    all_probabilities: bool = False
    embedding_width: int = 0

    @cached_property
    def _has_observations(self) -> bool:
        return bool((self.table["observation"] != "").any())

    def header(self) -> list[str]:
        names = ["path", "label", "probability", "status", "problem"]
        names += ["observation", "photo_label"] * self._has_observations
        names += [f"{name}_{rank}" for rank in range(2, self.top_k + 1) for name in ("label", "probability")]
        names += [f"p_{name}" for name in self.classes] * self.all_probabilities
        return names + [f"embedding_{number}" for number in range(self.embedding_width)]

    def rows(self, answers: Iterable[Answer]) -> Iterator[list[Any]]:
        """A row for each photo, in the order of the table. The photos of an observation share its answer."""
        waiting, turn, width = {}, 0, len(self.header())
        for answer in answers:
            for sighting in answer.sightings:
                cells = self._cells(answer, sighting)
                waiting[sighting.row] = cells + [None] * (width - len(cells))
            while turn in waiting:
                yield waiting.pop(turn)
                turn += 1

    def _cells(self, answer: Answer, sighting: Sighting) -> list[Any]:
        path = self.table.at[sighting.row, "path"]
        observation = [self.table.at[sighting.row, "observation"]] * self._has_observations
        if sighting.problem or answer.probabilities is None:
            return [path, None, None, "unreadable", sighting.problem, *observation]
        top = [(self.classes[i], _rounded(answer.probabilities[i])) for i in answer.ranking()[: self.top_k]]
        cells = [path, *top[0], "ok", None, *observation]
        cells += [self.classes[sighting.scores.argmax()]] * self._has_observations
        cells += itertools.chain(*top[1:])
        cells += map(_rounded, answer.probabilities if self.all_probabilities else ())
        return cells + [_rounded(value) for value in sighting.embedding[: self.embedding_width]]

    def run_lines(self, answers: Iterable[Answer]) -> Iterator[list[Any]]:
        """`ObservationId;ClassId;Probability;Rank`. A photo of no observation stands under its name, or its path."""
        paths, observations = self.table["path"], self.table["observation"]
        stems = paths.map(lambda path: Path(path).stem)
        names = observations.where(observations != "", stems if stems.is_unique else paths)
        used = set()
        for answer in answers:
            name = names[answer.sightings[0].row]
            if name in used:
                raise InputError(
                    f"A run file takes one answer for each observation, but there are several for '{name}'. "
                    "Pool its photos, and name each photo once."
                )
            used.add(name)
            if answer.probabilities is not None:
                for rank, i in enumerate(answer.ranking()[: min(self.top_k, MOST_RANKS)], 1):
                    yield [name, self.classes[i], _rounded(answer.probabilities[i]), rank]

    def write(self, answers: Iterable[Answer], stream: TextIO, kind: str) -> None:
        header = self.header()
        if kind == "plantclef":
            write_rows(stream, self.run_lines(answers), separator=";")
        elif kind == "jsonl":
            lines = (json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) for row in self.rows(answers))
            stream.writelines(f"{line}\n" for line in lines)
        else:
            write_rows(stream, itertools.chain([header], self.rows(answers)), separator="," if kind == "csv" else "\t")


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

"""The lines of a PlantCLEF run file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from longleaf.errors import InputError
from longleaf.inference.answers import Answer
from longleaf.inference.output.layout import Layout, Row, rounded

MOST_RANKS = 100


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

"""What a model says about photos and observations, and the rule by which each kind of model says it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
from torch import Tensor, nn

from longleaf.collection.class_names import as_known_names, known_class
from longleaf.collection.readers.class_lists import read_names
from longleaf.encoding.tile_embeddings import Tiles
from longleaf.errors import InputError, counted, listed
from longleaf.estimators.query_strategy import QueryStrategy
from longleaf.model.quantities import Quantities
from longleaf.progress import remark
from longleaf.storage.files import PathLike

ClassNames: TypeAlias = str | Iterable[str]
Prior: TypeAlias = PathLike | Mapping[str, float] | None
Only: TypeAlias = PathLike | Iterable[str] | None
POOLINGS = ("mean", "max")
MOST_RANKS = 100  # of a PlantCLEF run file


@dataclass(frozen=True)
class PhotoPrediction:
    """What the models make of one photo."""

    row: int
    problem: str = ""  # why it is unreadable; the arrays are then empty
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))  # from the rule's `scorer`
    strangeness: float = 0.0
    embedding: np.ndarray = field(default_factory=lambda: np.empty(0))
    tiles: Tiles | None = None  # these two have embeddings for each member, if the predictor looks at them
    squares: Tiles | None = None


@dataclass(frozen=True)
class Verdict:
    label: str  # as a collection would have it, so never empty
    status: Literal["ok", "unsure", "unknown"]
    probabilities: np.ndarray  # of each class
    candidates: list[int]  # places among the classes, the answer first
    strangeness: float | None = None  # above 1 is unknown
    sure_rank: str = ""  # the lowest rank that all candidates share, if any
    sure_name: str = ""
    cover: Mapping[str, float] = field(default_factory=dict)  # each class's share of what a map measures

    def ranking(self) -> np.ndarray:
        """The classes that are not ruled out, the likeliest first."""
        order = np.argsort(-self.probabilities, kind="stable")
        return order[self.probabilities[order] > 0]


@dataclass(frozen=True)
class Answer:
    """The answer for one observation. A photo that belongs to none is an observation of its own."""

    photos: list[PhotoPrediction]
    verdict: Verdict | None  # None where no photo is readable


@dataclass(frozen=True)
class Detail:
    """How much a table of answers says."""

    top_k: int = 1
    all_probabilities: bool = False
    observations: bool = False

    def columns(self, classes: Sequence[str], caveat: str) -> list[str]:
        """The last columns of a table, which every rule that ranks classes has."""
        names = ["note"] * bool(caveat) + ["observation", "photo_label"] * bool(self.observations)
        names += [f"{name}_{rank}" for rank in range(2, self.top_k + 1) for name in ("label", "probability")]
        return names + [f"p_{name}" for name in classes if self.all_probabilities]

    def cells(self, classes: Sequence[str], probabilities: np.ndarray, ranking: np.ndarray) -> dict[str, Any]:
        """The runners-up, and the probability of each class, as far as they are asked for."""
        cells: dict[str, Any] = {}
        for rank, place in enumerate(ranking[1 : self.top_k], 2):
            cells |= {f"label_{rank}": classes[place], f"probability_{rank}": rounded(probabilities[place])}
        if self.all_probabilities:
            cells |= {f"p_{name}": rounded(p) for name, p in zip(classes, probabilities.tolist(), strict=True)}
        return cells


class MustFind(Protocol):
    """Flags every answer that may show a class which must not be missed."""

    takes_squares: bool  # whether it searches a large photo square by square

    @property
    def caveat(self) -> str: ...

    def flags(self, answer: Answer) -> bool: ...


class AnswerRule(Protocol):
    """How a kind of model gets from embeddings to a verdict, and to the cells of a table."""

    classes: list[str]
    allowed: np.ndarray  # a mask of the classes that may be answered
    caveat: str  # a sentence, if too few photos were held out to support the verdicts

    @property
    def scorer(self) -> nn.Module:
        """From a batch of each member's embeddings to scores, photos by classes, and a strangeness for each."""

    def probabilities(self, scores: Tensor) -> Tensor:
        """From one photo's scores, for ONNX."""

    def onnx_metadata(self) -> dict[str, Any]:
        """What a program needs beside the ONNX graph to reach the same verdicts."""

    def verdict(self, photos: Sequence[PhotoPrediction], pooling: str = "mean") -> Verdict:
        """From the readable photos of one observation."""

    def columns(self, detail: Detail) -> list[str]:
        """Of the table of answers. `path`, `status`, `problem` and `observation` are filled in for it."""

    def cells(self, photo: PhotoPrediction, verdict: Verdict, detail: Detail) -> dict[str, Any]:
        """A photo's other cells, by column."""

    def must_find(self, classes: list[str], recall: float | None) -> MustFind: ...

    def query_strategy(self) -> QueryStrategy:
        """What orders a pile for review, from the first member's embeddings."""

    def contrast(self, place: int) -> np.ndarray:
        """How much each output of the first member's head counts as evidence for a class, in a heat map."""

    def quantities(self) -> Quantities:
        """What `estimate` takes the mean of. An ensemble's errors are taken to be those of its first member."""

    def is_shifted(self, strangeness: np.ndarray) -> bool:
        """Whether a pile's answers as a whole show it to be unlike the training photos."""


@runtime_checkable
class HasTiles(Protocol):
    """A rule that can also answer tile by tile."""

    def tiled(self) -> AnswerRule: ...


@runtime_checkable
class HasMaps(Protocol):
    """A rule that can say what is where."""

    def map(self, photo: PhotoPrediction, verdict: Verdict) -> tuple[np.ndarray, tuple[int, int]]:
        """Rows by columns of places among the classes, or -1 for none; and the upright photo's width and height."""


def rounded(value: float) -> float:
    """As numbers stand in a table of answers."""
    return float(f"{value:.6g}")


def checked_coverage(coverage: float) -> float:
    if not 0.5 <= coverage < 1:
        raise InputError(f"--coverage is a share from 0.5 to below 1, such as 0.95, not {coverage:g}.")
    return coverage


def allowed_classes(only: Only, classes: list[str]) -> np.ndarray:
    """A mask of the classes that `--only` leaves."""
    if only is None:
        return np.ones(len(classes), bool)
    names = read_names(only, classes) if isinstance(only, str | os.PathLike) else only
    return by_class(dict.fromkeys(names, 1), classes, "--only") > 0


def by_class(values: Mapping[str, float], classes: list[str], option: str) -> np.ndarray:
    """A value for each class, and NaN for those that the option does not name."""
    if not all(0 <= value < np.inf for value in values.values()):
        raise InputError(f"The counts of {option} must be numbers of 0 or more.")
    spelled, known = as_known_names(map(str, values), classes), set(classes)
    matched = {spelled[str(name)]: value for name, value in values.items()}
    unknown = [name for name in matched if name not in known]
    if len(unknown) == len(matched):
        raise InputError(f"{option} names none of the model's classes, which are {listed(classes)}.")
    if unknown:
        remark(f"The model does not know {counted(len(unknown), 'name')} in {option}: {listed(unknown)}.")
    return np.array([matched.get(name, np.nan) for name in classes], float)


def class_number(name: str, classes: Sequence[str], allowed: np.ndarray) -> int:
    """The place of a class to look for, whatever its letter case and spacing."""
    spelled = known_class(str(name), classes)
    if not allowed[place := classes.index(spelled)]:
        raise InputError(f"{listed([spelled])} cannot be found, because --only or --prior rules it out. Add it there.")
    return place

"""What a model says about photos and observations, and the rule by which each kind of model says it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from torch import Tensor, nn

from longleaf.collection.class_names import known_class
from longleaf.errors import InputError, listed
from longleaf.estimators.query_strategy import QueryStrategy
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


@dataclass(frozen=True)
class Verdict:
    label: str
    status: Literal["ok", "unsure", "unknown"]
    probabilities: np.ndarray  # of each class
    candidates: list[int]  # the answer first
    strangeness: float | None = None  # above 1 is unknown
    sure_rank: str = ""  # the lowest rank that all candidates share, if any
    sure_name: str = ""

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


class MustFind(Protocol):
    """Flags every answer that may show a class which must not be missed."""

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

    def is_shifted(self, strangeness: np.ndarray) -> bool:
        """Whether a pile's answers as a whole show it to be unlike the training photos."""


def rounded(value: float) -> float:
    """As numbers stand in a table of answers."""
    return float(f"{value:.6g}")


def class_number(name: str, classes: Sequence[str], allowed: np.ndarray) -> int:
    """The place of a class to look for, whatever its letter case and spacing."""
    spelled = known_class(str(name), classes)
    if not allowed[place := classes.index(spelled)]:
        raise InputError(f"{listed([spelled])} cannot be found, because --only or --prior rules it out. Add it there.")
    return place

"""What a kind of model must give. The workflows, folds and writers do the rest, and never ask which kind it is.

How it answers is an `AnswerRule`. A kind that learns from one embedding a photo gets most of it from `EmbeddingKind`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
import torch

from longleaf.collection import Collection, Split
from longleaf.collection.splits.roles import Roles
from longleaf.encoding import Encoder
from longleaf.estimators import LinearHead, Scaling
from longleaf.estimators.cross_validation import Folds, Refit
from longleaf.estimators.logistic import Objective
from longleaf.evaluation.unseen import Scored, UnseenPhotos
from longleaf.model.answers import AnswerRule, MustFind
from longleaf.model.model_file import SavedModel
from longleaf.model.predictor import Predictor
from longleaf.recipes import Recipe

Calibration = TypeVar("Calibration")


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """What a kind learns from. The arrays have a row for each of the split's."""

    split: Split
    roles: Roles
    recipe: Recipe
    encoder: Encoder
    device: torch.device
    embeddings: np.ndarray
    ids: np.ndarray  # the digest of each photo's file
    kept: Mapping[str, bytes]  # by an earlier run
    tuned_head: LinearHead | None
    with_unlabelled: Callable[[Refit, Folds], tuple[Refit, str]]  # and a sentence on them, if there are any
    model: Callable[..., SavedModel]  # takes the fields that differ by kind


@dataclass(frozen=True, kw_only=True)
class Learned:
    model: SavedModel
    scores: dict[str, Any]  # with their `support`
    predictions: np.ndarray  # by row, any label that was given to a scored photo, for the next run to compare
    shown: np.ndarray  # by row, what `write_report` is to know of its answer
    trained: float  # the time by `perf_counter` at which only the scoring was left
    remark: str = ""
    kept: Mapping[str, bytes] = field(default_factory=dict)  # by id, what `update` needs of a photo that is gone


class Kind(Protocol[Calibration]):
    name: str  # that of its labels in a `Collection`, and as it stands in the model file and in metrics.json
    calibration_type: type[Calibration]  # a dataclass of arrays and numbers, which the model file stores by field
    yardsticks: tuple[str, ...]  # of `YARDSTICKS`, by which `evaluate` tells whether a model held up

    def prepared(self, recipe: Recipe, collection: Collection) -> Recipe:
        """The recipe as this kind takes it. Before any photo is read, it refuses a collection that teaches nothing."""

    def check(self, recipe: Recipe, *, has_unlabelled: bool) -> None:
        """Refuse what this kind cannot be trained with."""

    def train_counts(self, collection: Collection) -> dict[str, int]:
        """The classes of a model that learns from these photos, in its order, each with its number of them."""

    def targets(self, collection: Collection, classes: Sequence[str]) -> np.ndarray:
        """For each row a position in `classes`, or -1 if a model of those cannot be scored on it."""

    def objective(self, recipe: Recipe) -> Objective:
        """The loss for tuning."""

    def fit(self, lesson: Lesson) -> Learned:
        """A model and its honest scores."""

    @property
    def answer_rule(self) -> Callable[..., AnswerRule]:
        """Takes the models of an ensemble, and those options of `load` that `Predictor` does not."""

    @property
    def predictor(self) -> Callable[..., Predictor]:
        """Takes the models, their rule and the other options."""

    def evaluate(
        self, predictor: Predictor, photos: UnseenPhotos, against: Predictor | None, must_find: MustFind | None
    ) -> tuple[dict[str, Any], np.ndarray]:
        """For `longleaf evaluate`: the `scores` and `shown` of `Learned`."""

    def rival_odds(self, collection: Collection, scaling: Scaling, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
        """For `audit`: each photo's out-of-fold log-odds against its label, or NaN, and a likelier label."""

    def summary(self, metrics: Mapping[str, Any]) -> Iterator[str]:
        """The scores as lines for the terminal."""

    def write_report(self, path: Path, scored: Scored, *, title: str, note: str = "") -> None:
        """The scores as a page."""


@runtime_checkable
class Reviewable(Protocol):
    """A kind whose label is one text for a whole photo, which a person can give on the review page."""

    lookalikes_share_labels: bool  # as species do: photos are then asked about in clusters, to be named at once

    def agreement(self, truth: Collection, answers: np.ndarray) -> tuple[np.ndarray, str]:
        """A mask of the answers that count as right, and what those give, such as "the right name"."""

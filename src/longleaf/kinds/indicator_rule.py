"""What the answers of several names and of grades share. Both are scored as log-odds, one for each question."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.errors import InputError, listed, unknown_name
from longleaf.estimators.calibration import COVERAGE
from longleaf.estimators.indicators import IndicatorCalibration, log_odds
from longleaf.estimators.query_strategy import QueryStrategy
from longleaf.estimators.recall import photos_needed
from longleaf.evaluation.metrics import checked_recall
from longleaf.model.answers import (
    POOLINGS,
    Answer,
    Detail,
    PhotoPrediction,
    Prior,
    Verdict,
    checked_coverage,
    class_number,
    rounded,
)
from longleaf.model.model_file import SavedModel
from longleaf.model.quantities import Quantities

Members = Sequence[SavedModel[Any]]


class IndicatorScorer(nn.Module):
    """Calibrated log-odds and strangeness, pooled over the models."""

    weights: Tensor

    def __init__(self, members: Members, how: str) -> None:
        super().__init__()
        if how not in POOLINGS:
            raise unknown_name("pooling", how, POOLINGS)
        self.how, self._limits = how, [member.calibration.unknown_above or np.inf for member in members]
        self.heads = nn.ModuleList(member.head for member in members)
        self.novelties = nn.ModuleList(member.novelty for member in members)
        self.register_buffer("weights", torch.tensor(np.stack([member.calibration.weights for member in members])))

    def forward(self, embeddings: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        members = list(enumerate(embeddings))
        scores = torch.stack([log_odds(self.heads[n](batch), self.weights[n]) for n, batch in members])
        strangeness = torch.stack([self.novelties[n](batch) / self._limits[n] for n, batch in members])
        return scores.mean(0) if self.how == "mean" else scores.amax(0), strangeness.mean(0)


class IndicatorRule:
    """See `AnswerRule` for what each member does. A subclass gives the verdicts, and columns of its own."""

    own_columns: tuple[str, ...] = ()

    def __init__(
        self,
        members: Members,
        *,
        pool_models: str = "mean",
        prior: Prior = None,
        coverage: float = COVERAGE,
        closed_list: bool = False,  # these kinds doubt no answer for being a species that they never learned
    ) -> None:
        self.members, self.classes = members, list(members[0].train_counts)
        if prior is not None:
            raise InputError(f"--prior is for a model of one name a photo, and this one gives: {members[0].kind}.")
        self.coverage = checked_coverage(coverage)
        for number, member in enumerate(members, 1):
            if list(member.train_counts) != self.classes:
                raise InputError(
                    f"The models of an ensemble must know the same classes, but model 1 has {listed(self.classes)}, "
                    f"and model {number} has {listed(member.train_counts)}."
                )
        self.scorer, self.allowed = IndicatorScorer(members, pool_models), np.ones(len(self.classes), bool)
        self.knows_unknown = any(member.calibration.unknown_above for member in members)
        self.caveat = "" if self.knows_unknown else "Too few photos were held out, so the probabilities are rough."

    def verdict(self, photos: Sequence[PhotoPrediction], pooling: str = "mean") -> Verdict:
        raise NotImplementedError

    def own_cells(self, verdict: Verdict) -> dict[str, Any]:
        """`label`, `probability`, `candidates` and the `own_columns`."""
        raise NotImplementedError

    def quantities(self) -> Quantities:
        raise NotImplementedError

    def contrast(self, place: int) -> np.ndarray:
        raise NotImplementedError

    def probabilities(self, scores: Tensor) -> Tensor:
        raise NotImplementedError

    def question_of(self, place: int) -> int:
        """The question whose yes means that a class is found."""
        return place

    def onnx_metadata(self) -> dict[str, Any]:
        return {"coverage": self.coverage}

    def strangeness(self, photos: Sequence[PhotoPrediction]) -> float | None:
        return fmean(photo.strangeness for photo in photos) if self.knows_unknown else None

    def columns(self, detail: Detail) -> list[str]:
        names = ["path", "label", *self.own_columns, "probability", "status", "problem", "candidates", "strangeness"]
        return names + detail.columns(self.classes, self.caveat)

    def cells(self, photo: PhotoPrediction, verdict: Verdict, detail: Detail) -> dict[str, Any]:
        cells = self.own_cells(verdict) | {"note": self.caveat}
        cells["strangeness"] = None if verdict.strangeness is None else rounded(verdict.strangeness)
        if detail.observations:
            cells["photo_label"] = self.own_cells(self.verdict([photo]))["label"]
        return cells | detail.cells(self.classes, verdict.probabilities, verdict.ranking())

    def json_fields(self, verdict: Verdict) -> dict[str, Any]:
        chances = dict(zip(self.classes, verdict.probabilities.tolist(), strict=True))
        candidates = {self.classes[place]: verdict.probabilities[place] for place in verdict.candidates}
        return self.own_cells(verdict) | {"candidates": candidates, "probabilities": chances}

    def must_find(self, classes: list[str], recall: float | None) -> "IndicatorFlags":
        places = sorted({class_number(name, self.classes, self.allowed) for name in classes})
        return IndicatorFlags(self, {self.classes[place]: self.question_of(place) for place in places}, recall)

    def query_strategy(self) -> QueryStrategy:
        return _ClosestQuestion(self.members[0])

    def is_shifted(self, strangeness: np.ndarray) -> bool:
        return self.members[0].calibration.is_shifted(strangeness)


class IndicatorFlags:
    """Flags a share `recall` of the photos with a yes to each of the `questions`, which go by their classes."""

    takes_squares = False  # such a model has learned from whole scenes

    def __init__(self, rule: IndicatorRule, questions: dict[str, int], recall: float | None) -> None:
        self.questions, self.recall = questions, checked_recall(recall)
        calibrations: list[IndicatorCalibration] = [member.calibration for member in rule.members]
        self._thresholds = {
            question: fmean(one.recall_threshold(question, self.recall) for one in calibrations)
            for question in questions.values()
        }
        needed = photos_needed(self.recall)
        held_out = {name: min(one.held_truth[:, q].sum() for one in calibrations) for name, q in questions.items()}
        few = [name for name, count in held_out.items() if count < needed]
        self.caveat = bool(few) * (
            f"Too few photos to assure a recall of {100 * self.recall:g}%, which takes {needed:,} held-out photos of "
            f"a class: {listed(few)}. More of them may be missed."
        )

    def flags(self, answer: Answer) -> bool:
        """One photo is enough to flag its plant. An unreadable or unknown photo is always flagged."""
        if answer.verdict is None or answer.verdict.status == "unknown":
            return True
        scores = np.max([photo.scores for photo in answer.photos if not photo.problem], 0)
        return any(scores[question] >= threshold for question, threshold in self._thresholds.items())


class _ClosestQuestion(QueryStrategy):
    """A photo is in doubt if any of its questions is, and strange if it lies far from the training photos."""

    def __init__(self, model: SavedModel[IndicatorCalibration]) -> None:
        truth = model.calibration.held_truth
        super().__init__(model.head, model.novelty, 1, np.minimum(truth.sum(0), (~truth).sum(0)))  # the rarer answer
        self._model = model

    def doubts(self, embeddings: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        model = self._model
        scores = torch.from_numpy(model.calibration.log_odds(model.head.decision_function(embeddings)))
        return (
            (-scores.abs()).softmax(1),
            scores.abs().amin(1),
            1 / torch.from_numpy(model.novelty.distances(embeddings)),
        )

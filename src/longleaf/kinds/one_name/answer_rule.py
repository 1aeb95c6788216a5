"""How a model of one name a photo answers: its scorer, its verdicts and its columns, put together."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import Any, cast

import numpy as np
from torch import Tensor

from longleaf.estimators import Calibration
from longleaf.estimators.calibration import COVERAGE
from longleaf.estimators.label_shift import Mixture
from longleaf.estimators.query_strategy import QueryStrategy
from longleaf.kinds.one_name.must_find import RecallFlags
from longleaf.kinds.one_name.plots.tile_rule import TileRule
from longleaf.kinds.one_name.plots.tile_scorer import TileScorer
from longleaf.kinds.one_name.scorer import Scorer, read_prior
from longleaf.kinds.one_name.verdicts import ConformalPredictor, pool, probabilities
from longleaf.model.answers import AnswerRule, Detail, Only, PhotoPrediction, Prior, Verdict, rounded
from longleaf.model.model_file import SavedModel
from longleaf.model.quantities import Classes, shown_in


class OneNameRule:
    """See `AnswerRule` for what each member does. Scores are log-probabilities, pooled over the models."""

    def __init__(
        self,
        members: Sequence[SavedModel[Calibration]],
        *,
        pool_models: str = "mean",
        prior: Prior = None,
        only: Only = None,
        coverage: float = COVERAGE,
        closed_list: bool = False,
    ) -> None:
        self.members, self.classes = members, list(members[0].train_counts)
        log_prior, self.allowed = read_prior(prior, only, members[0].train_counts)
        self.scorer = Scorer(members, log_prior, self.allowed, pool_models)
        self.conformal = ConformalPredictor(
            [member.calibration for member in members],
            self.classes,
            next((member.taxonomy for member in members if member.taxonomy), {}),
            log_prior=self.scorer.log_prior,
            coverage=coverage,
            closed_list=closed_list,
        )
        self.caveat, self._closed_list = self.conformal.caveat, closed_list

    @staticmethod
    def probabilities(scores: Tensor) -> Tensor:
        return scores.softmax(0)

    def onnx_metadata(self) -> dict[str, Any]:
        conformal = self.conformal
        return {
            "taxonomy": conformal.taxonomy,
            "log_prior": conformal.log_prior.tolist(),
            "coverage": conformal.coverage,
            "candidate_floor": conformal.threshold if conformal.supported else None,
            "ok_up_to": conformal.ok_up_to,
        }

    def verdict(self, photos: Sequence[PhotoPrediction], pooling: str = "mean") -> Verdict:
        """It is never `ok` where one of the photos alone is `ok` as another class."""
        scores = pool(np.stack([photo.scores for photo in photos]), pooling)
        alone = (self.conformal.verdict(photo.scores, photo.strangeness) for photo in photos if len(photos) > 1)
        rivals = [verdict.candidates[0] for verdict in alone if verdict.status == "ok"]
        return self.conformal.verdict(scores, fmean(photo.strangeness for photo in photos), rivals)

    def columns(self, detail: Detail) -> list[str]:
        names = ["path", "label", "probability", "status", "problem", "candidates", "strangeness"]
        if self.conformal.taxonomy:
            names += ["sure_rank", "sure_name"]
        return names + detail.columns(self.classes, self.caveat)

    def cells(self, photo: PhotoPrediction, verdict: Verdict, detail: Detail) -> dict[str, Any]:
        cells = {
            "label": verdict.label,
            "probability": rounded(verdict.probabilities[verdict.candidates[0]]),
            "candidates": [self.classes[place] for place in verdict.candidates],
            "strangeness": None if verdict.strangeness is None else rounded(verdict.strangeness),
            "sure_rank": verdict.sure_rank or None,
            "sure_name": verdict.sure_name or None,
            "note": self.caveat,
            "photo_label": self.classes[int(photo.scores.argmax())],
        }
        # Classes that are ruled out fill the last ranks. Sorting thousands for every photo is slow, so only on demand.
        ranking = np.argsort(-verdict.probabilities, kind="stable") if detail.top_k > 1 else np.empty(0)
        return cells | detail.cells(self.classes, verdict.probabilities, ranking)

    def json_fields(self, verdict: Verdict) -> dict[str, Any]:
        return {"candidates": {self.classes[place]: verdict.probabilities[place] for place in verdict.candidates}}

    def must_find(self, classes: list[str], recall: float | None) -> RecallFlags:
        scorer, log_prior = TileScorer(self.members, self.scorer.how), self.conformal.log_prior
        return RecallFlags(self.members, classes, recall, scorer, log_prior=log_prior, allowed=self.allowed)

    def tiled(self) -> AnswerRule:
        scorer, log_prior = TileScorer(self.members, self.scorer.how), self.conformal.log_prior
        return cast(
            AnswerRule, TileRule(self, self.members, scorer, log_prior=log_prior, closed_list=self._closed_list)
        )

    def query_strategy(self) -> QueryStrategy:
        first = self.members[0]
        return QueryStrategy(first.head, first.novelty, first.calibration.temperature, first.train_counts.values())

    def contrast(self, place: int) -> np.ndarray:
        """Against the mean of the classes, since a softmax ignores whatever all logits share."""
        return np.eye(1, len(self.classes), place)[0] - 1 / len(self.classes)

    def quantities(self) -> Classes:
        calibration, prior = self.members[0].calibration, probabilities(self.conformal.log_prior) * self.allowed
        held = np.zeros((len(calibration.targets), len(self.classes)), np.float32)
        np.put_along_axis(held, calibration.top_classes.astype(int), np.exp(calibration.top_scores), 1)
        mixture = Mixture(prior / prior.sum(), held * prior.astype(np.float32), calibration.targets)
        return Classes(names=self.classes, mixture=mixture, truths=partial(shown_in, classes=self.classes))

    def is_shifted(self, strangeness: np.ndarray) -> bool:
        return self.members[0].calibration.is_shifted(strangeness)

"""What several names and grades share: both are learned, calibrated and scored as questions of yes or no."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from longleaf.collection import Collection, Split
from longleaf.collection.class_names import as_known_names
from longleaf.collection.splits.roles import Roles
from longleaf.errors import InputError
from longleaf.estimators import LinearHead, Scaling
from longleaf.estimators.cross_validation import Fit, Folds, HeldOut, Refit, every_held_out
from longleaf.estimators.indicators import IndicatorCalibration, Ridge
from longleaf.estimators.logistic import Objective
from longleaf.evaluation.metrics import must_find_scores
from longleaf.evaluation.paired import paired_difference
from longleaf.evaluation.unseen import UnseenPhotos
from longleaf.evaluation.untrained import with_untrained
from longleaf.kinds.embedding_kind import EmbeddingKind
from longleaf.kinds.indicator_rule import IndicatorFlags, IndicatorRule
from longleaf.kinds.one_name.heads import objective
from longleaf.kinds.one_name.must_find import RecallFlags
from longleaf.model.answers import Answer, MustFind, PhotoPrediction, Verdict
from longleaf.model.model_file import SavedModel
from longleaf.model.predictor import Predictor
from longleaf.recipes import Recipe

_SURELY = 1.0  # in log-odds: a model that is merely fairly sure against a label is often the one that is wrong
Weighted = Callable[[np.ndarray], float]  # a score, from a weight for each answer


class Answered(NamedTuple):
    """Out-of-fold outputs, and the indicators of every row of the split."""

    held: HeldOut
    indicators: np.ndarray


@dataclass(frozen=True)
class Checked:
    """Verdicts beside the truth. The collection has a row for each."""

    truth: Collection
    verdicts: Sequence[Verdict]
    groups: np.ndarray  # a number that relatives share
    model: SavedModel


class IndicatorKind(EmbeddingKind):
    """See `Kind` for what each member does. A subclass says what the questions are, and how answers are scored."""

    name: str
    lookalikes_share_labels = False
    answer_rule: Callable[..., IndicatorRule]
    objective: Callable[[Recipe], Objective] = staticmethod(objective)  # tuning tells the strata apart

    def train_counts(self, collection: Collection) -> dict[str, int]:
        raise NotImplementedError

    def indicators(self, collection: Collection, classes: Sequence[str]) -> np.ndarray:
        """A mask, photos by questions."""
        raise NotImplementedError

    def scores(self, checked: Checked) -> dict[str, Any]:
        raise NotImplementedError

    def headline(self, checked: Checked) -> Mapping[str, Weighted]:
        """The scores by which two models are compared."""
        raise NotImplementedError

    def check(self, recipe: Recipe, *, has_unlabelled: bool) -> None:
        if has_unlabelled:
            raise InputError(f"--unlabelled is for one name a photo, and these labels give: {self.name}.")
        if not recipe.solves_class_layer or recipe.discriminant_share < 1:
            raise InputError(
                f"This recipe's class layer gives one name a photo, and these labels give: {self.name}. Use the recipe "
                "fast, default or accurate, or add --kind one-name."
            )

    def head_maker(
        self, recipe: Recipe, split: Split, classes: Sequence[str], device: str
    ) -> Callable[[Scaling, np.ndarray], LinearHead]:
        indicators = self.indicators(split.collection, classes)
        return lambda scaling, strata: Ridge(scaling, indicators)

    def out_of_fold(self, final: Fit, targets: np.ndarray, roles: Roles, recipe: Recipe) -> Answered:
        assert isinstance(final.head, Ridge)
        rows = np.flatnonzero(np.logical_or(*roles.held_out))
        unlearned = replace(final.held_out(rows), targets=targets[rows])
        return Answered(HeldOut.joined([unlearned, *every_held_out(final.refit, final.folds)]), final.head.indicators)

    def calibrate(self, out_of_fold: Answered, rows: np.ndarray, recipe: Recipe) -> IndicatorCalibration:
        held = out_of_fold.held.within(rows)
        return IndicatorCalibration.fit(held, out_of_fold.indicators[held.rows])

    def score_run(
        self, model: SavedModel, out_of_fold: Answered, roles: Roles, split: Split, recipe: Recipe
    ) -> tuple[dict[str, Any], np.ndarray]:
        verdicts: dict[int, Verdict] = {}
        for others, held in roles.calibration_folds(split.groups):
            without = replace(model, calibration=self.calibrate(out_of_fold, others, recipe))
            verdicts |= self._verdicts(without, out_of_fold.held.within(held))
        rows, labels = sorted(verdicts), np.full(len(split.collection), "", object)
        labels[rows] = [verdicts[row].label for row in rows]
        checked = Checked(split.collection.take(rows), [verdicts[row] for row in rows], split.groups[rows], model)
        return {"support": len(rows), **(self.scores(checked) if rows else {})}, labels

    def evaluate(
        self, predictor: Predictor, photos: UnseenPhotos, against: Predictor | None, must_find: MustFind | None
    ) -> tuple[dict[str, Any], np.ndarray]:
        answers, labels = list(photos.verdicts(predictor)), np.full(len(photos.collection), "", object)
        for together, verdict in answers:
            labels[[photo.row for photo in together]] = verdict.label
        rows = [together[0].row for together, _ in answers]
        verdicts = [verdict for _, verdict in answers]
        ours = Checked(photos.collection.take(rows), verdicts, photos.groups[rows], predictor.members[0])
        scores = {"support": len(rows), **self.scores(ours), "photos": int(photos.scored.sum())}
        scores["unlike_training"] = predictor.rule.is_shifted(np.array([one.strangeness or 0 for one in verdicts]))
        if isinstance(must_find, IndicatorFlags | RecallFlags):
            shown = self.indicators(ours.truth, predictor.classes)
            wanted = {name: shown[:, question] for name, question in must_find.questions.items()}
            flagged = np.array([must_find.flags(Answer(*answer)) for answer in answers])
            scores["must_find"] = must_find_scores(wanted, flagged, must_find.recall, must_find.caveat)
        if against:
            scores["against"] = self._against(ours, against, photos, np.array(rows))
        return with_untrained(scores, predictor, photos, rows, labels), labels

    def rival_odds(self, collection: Collection, scaling: Scaling, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
        counts = self.train_counts(collection)
        indicators = self.indicators(collection, list(counts))
        refit = Refit(scaling=scaling, head=lambda scaling, strata: Ridge(scaling, indicators))
        odds, suggested = np.full(len(collection), np.nan), collection.labels.copy()
        if indicators.shape[1] and (parts := every_held_out(refit, folds)):
            held = HeldOut.joined(parts)
            scores = IndicatorCalibration.fit(held, indicators[held.rows]).log_odds(held.logits)
            odds[held.rows] = np.where(indicators[held.rows], -scores, scores).max(1) - _SURELY
            suggested[held.rows] = list(self.labels_for(scores > 0, list(counts)))
        return odds, suggested

    def labels_for(self, indicators: np.ndarray, classes: Sequence[str]) -> Iterator[str]:
        """The reverse of `indicators`."""
        raise NotImplementedError

    def _verdicts(self, model: SavedModel, held: HeldOut) -> dict[int, Verdict]:
        rule, calibration = self.answer_rule([model]), model.calibration
        strangeness = held.distances / (calibration.unknown_above or np.inf)
        photos = zip(held.rows.tolist(), calibration.log_odds(held.logits), strangeness.tolist(), strict=True)
        return {row: rule.verdict([PhotoPrediction(row, "", scores, strange)]) for row, scores, strange in photos}

    def _against(self, ours: Checked, other: Predictor, photos: UnseenPhotos, rows: np.ndarray) -> dict[str, Any]:
        verdicts = [verdict for _, verdict in photos.verdicts(other)]
        answers = ours.truth.with_labels(np.array([verdict.label for verdict in verdicts], object))
        answers = answers.relabelled(as_known_names(other.classes, list(photos.renames))).relabelled(photos.renames)
        answers = answers.relabelled(as_known_names(answers.names(), list(ours.model.train_counts)))
        renamed = [replace(verdict, label=label) for verdict, label in zip(verdicts, answers.labels, strict=True)]
        these, those = self.headline(ours), self.headline(replace(ours, verdicts=renamed))
        given = ours.truth.with_labels(np.array([verdict.label for verdict in ours.verdicts], object))
        truth, *both = (self.indicators(one, list(ours.model.train_counts)) for one in (ours.truth, given, answers))
        our_errors, their_errors = ((indicators != truth).sum(1) for indicators in both)
        return {
            "changed": photos.changed(rows, given.labels, answers.labels, their_errors - our_errors),
            "scores": {name: score(np.ones(len(verdicts))) for name, score in those.items()},
            "differences": {
                name: paired_difference(those[name], these[name], ours.groups, is_an_error=name.endswith("error"))
                for name in these
            },
        }

"""The figures of a run's own report."""

from collections.abc import Iterator

import numpy as np
import torch

from longleaf.collection import Links, Split
from longleaf.estimators import Calibration
from longleaf.estimators.cross_validation import HeldOut
from longleaf.evaluation.metrics import score, taxon_scores
from longleaf.evaluation.results import Course, RunMetrics, Seconds
from longleaf.kinds.one_name.heads import follows_a_schedule
from longleaf.kinds.one_name.trust import Outcome, outcome, trust_scores
from longleaf.kinds.one_name.verdicts import ConformalPredictor
from longleaf.model.model_file import SavedModel
from longleaf.recipes import Recipe
from longleaf.training.refit.out_of_fold import Judged
from longleaf.training.roles import learned_rows, scored_on
from longleaf.training.tuning.tune import Tuned

_CALIBRATION_FOLDS = 5
_ALL_RELATED = "Every photo that could be scored is related to one that the model learned from."


def run_metrics(
    model: SavedModel, judged: Judged, split: Split, links: Links, recipe: Recipe, tuned: Tuned
) -> tuple[RunMetrics, np.ndarray]:
    """The metrics, and by row the name given to each photo that they count."""
    collection, classes = split.collection, list(model.train_counts)
    side, learned = scored_on(split, recipe), learned_rows(split, recipe)
    scored = (judged.predictions >= 0) & (
        learned if side == "cross-validation" else collection.in_split(side) & ~learned
    )
    targets, predictions = collection.targets(classes)[scored], judged.predictions[scored]
    if side == "test":
        outcomes = list(_outcomes(model, model.calibration, judged.held.take(scored[judged.held.rows])))
    else:
        outcomes = list(_cross_calibrated(model, judged, scored, split.groups, recipe.closed_list))
    conformal, copies = _conformal(model, model.calibration), np.bincount(links.copies[collection.usable])
    metrics = RunMetrics(
        scored_on=side,
        learned_held_out=bool((learned & collection.in_split("val")).any()),
        **score(targets, predictions, model.train_counts, split.groups[scored]),
        ranks=taxon_scores(targets, predictions, classes, model.taxonomy),
        trust=trust_scores(outcomes, model.train_counts, conformal, even=not model.head.log_prior.any()),
        doubts_strangers=conformal.ok_up_to < 1,
        strangers_ok=model.calibration.strangers_ok,
        **_course(recipe, split, tuned, int(learned.sum())),
        seconds=Seconds(training=0, validation=0, scoring=0),
        split_sizes={name: int(collection.in_split(name).sum()) for name in ("train", "val", "test", "dropped")},
        copies=int(copies[copies > 1].sum()),
        merged_names=collection.merged_names(),
        skipped=collection.skipped(),
        remarks=[*collection.remarks, *split.grouping],
        why_unmeasured="" if scored.any() else split.why_unmeasured or _ALL_RELATED,
        recipe=recipe.settings(),
    )
    names = np.full(len(collection), "", object)
    names[scored] = np.array(classes, object)[predictions]
    return metrics, names


def _cross_calibrated(
    model: SavedModel, judged: Judged, scored: np.ndarray, groups: np.ndarray, closed_list: bool
) -> Iterator[Outcome]:
    """Each photo's outcome under a calibration that was fitted without it and its relatives."""
    folds = np.unique(groups, return_inverse=True)[1] % _CALIBRATION_FOLDS
    for number in np.unique(folds[scored]):
        calibration = judged.calibration(folds != number, closed_list=closed_list)
        yield from _outcomes(model, calibration, judged.held.take((scored & (folds == number))[judged.held.rows]))


def _outcomes(model: SavedModel, calibration: Calibration, held: HeldOut) -> Iterator[Outcome]:
    conformal, logits = _conformal(model, calibration), torch.from_numpy(held.logits)
    strangeness = calibration.strangeness(logits, torch.from_numpy(held.distances))
    for even, strange, target in zip(held.logits, strangeness.tolist(), held.targets.tolist(), strict=True):
        yield outcome(
            target, conformal.verdict(even / calibration.temperature + conformal.log_prior, strange), conformal
        )


def _conformal(model: SavedModel, calibration: Calibration) -> ConformalPredictor:
    log_prior = model.head.log_prior / calibration.temperature
    return ConformalPredictor([calibration], list(model.train_counts), model.taxonomy, log_prior=log_prior)


def _course(recipe: Recipe, split: Split, tuned: Tuned, learned: int) -> Course:
    if schedule := tuned.schedule:
        pass_starts = np.cumsum([0, *schedule.sizes])
        return Course(
            photos_seen=schedule.photos_seen,
            steps=schedule.steps(recipe.batch_size),
            schedule=schedule.details,
            curve=tuned.curve.points,
            fold_changes=pass_starts[schedule.fold_starts[1:]].tolist(),
        )
    if follows_a_schedule(recipe) and not recipe.tunes:
        schedule = recipe.schedule(split.training_targets)
        return Course(photos_seen=schedule.photos_seen, steps=0, schedule=schedule.details, curve=[], fold_changes=[])
    return Course(photos_seen=learned, steps=0, schedule={}, curve=[], fold_changes=[])

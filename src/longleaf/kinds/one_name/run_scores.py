"""Calibrating a run, and scoring it, from its out-of-fold predictions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from longleaf.collection import Split
from longleaf.collection.splits.roles import Roles
from longleaf.estimators import Calibration
from longleaf.estimators.cross_validation import Fit, HeldOut, OutOfFold
from longleaf.evaluation.metrics import score, taxon_scores
from longleaf.kinds.one_name.trust import CheckedVerdict, check_verdict, trust_scores
from longleaf.kinds.one_name.verdicts import ConformalPredictor
from longleaf.model.model_file import SavedModel
from longleaf.recipes import Recipe


def out_of_fold(final: Fit, targets: np.ndarray, roles: Roles, recipe: Recipe) -> OutOfFold:
    # Blocks that were tuned on a class cannot be made to forget it, so it cannot stand in for an untrained one.
    leaving_classes_out = not (roles.tuned_on.any() or recipe.closed_list)
    return OutOfFold.of(final, targets, roles.held_out, roles.calibrated_on, leaving_classes_out)


def calibrate(out_of_fold: OutOfFold, rows: np.ndarray, recipe: Recipe) -> Calibration:
    fitted = Calibration.fit(out_of_fold.held.within(rows), out_of_fold.untrained)
    fitted = replace(fitted, measured_share=out_of_fold.measured_share)
    return replace(fitted, least_evidence=None, strangers_ok=None) if recipe.closed_list else fitted


def score_run(
    model: SavedModel[Calibration], out_of_fold: OutOfFold, roles: Roles, split: Split, recipe: Recipe
) -> tuple[dict[str, Any], np.ndarray]:
    classes, scored = list(model.train_counts), roles.scored & (out_of_fold.predictions >= 0)
    targets, predictions = split.collection.targets(classes)[scored], out_of_fold.predictions[scored]
    outcomes: list[CheckedVerdict] = []
    for others, held in roles.calibration_folds(split.groups):
        outcomes += _outcomes(model, calibrate(out_of_fold, others, recipe), out_of_fold.held.within(scored & held))
    conformal = _conformal(model, model.calibration)
    scores = {
        **score(targets, predictions, model.train_counts, split.groups[scored]),
        "ranks": taxon_scores(targets, predictions, classes, model.taxonomy),
        "trust": trust_scores(outcomes, model.train_counts, conformal, even=not model.head.log_prior.any()),
        "doubts_strangers": conformal.ok_up_to < 1,
        "strangers_ok": model.calibration.strangers_ok,
    }
    names = np.full(len(scored), "", object)
    names[scored] = np.array(classes, object)[predictions]
    return scores, names


def _outcomes(model: SavedModel, calibration: Calibration, held: HeldOut) -> Iterator[CheckedVerdict]:
    conformal = _conformal(model, calibration)
    strangeness = calibration.strangeness(torch.from_numpy(held.logits), torch.from_numpy(held.distances))
    for even, strange, target in zip(held.logits, strangeness.tolist(), held.targets.tolist(), strict=True):
        verdict = conformal.verdict(even / calibration.temperature + conformal.log_prior, strange)
        yield check_verdict(target, verdict, conformal)


def _conformal(model: SavedModel, calibration: Calibration) -> ConformalPredictor:
    log_prior = model.head.log_prior / calibration.temperature
    return ConformalPredictor([calibration], list(model.train_counts), model.taxonomy, log_prior=log_prior)

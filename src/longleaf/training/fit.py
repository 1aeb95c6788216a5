"""From a split photo table to a model and its honest scores."""

import copy
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from longleaf.balance import Schedule
from longleaf.collection import Collection, PixelCache, Split
from longleaf.collection.copies.fingerprints import TrainingFingerprints
from longleaf.collection.copies.thumbnails import Thumbnails
from longleaf.collection.taxonomy import taxonomy_of
from longleaf.evaluation.metrics import score, taxon_scores
from longleaf.evaluation.trust import trust_scores
from longleaf.inference.device import has_bf16, memory_format
from longleaf.inference.judge import Judge
from longleaf.models import Calibration, SavedModel, new_network
from longleaf.models.backbones import is_plain_transformer
from longleaf.recipes import Recipe
from longleaf.training.calibrate import HeldOut, calibrate, fit_familiarity
from longleaf.training.checkpoint import Checkpoint
from longleaf.training.class_layer import ClassLayer
from longleaf.training.curve import Curve
from longleaf.training.loop import Tuner
from longleaf.training.moments import Labelled
from longleaf.training.optimiser import tuned_blocks
from longleaf.training.photos import Photos

_FAMILIAR_PHOTOS = 32  # of each class, where the class layer does not need them all anyway
_SLOW_CPU_SIZE = 224


@dataclass(frozen=True)
class Fitted:
    model: SavedModel
    metrics: dict[str, Any]
    collection: Collection
    predictions: np.ndarray  # by row, the answer for each photo that was scored


def sized_for(device: torch.device, recipe: Recipe) -> Recipe:
    """Where nobody chose `image_size`, a CPU without bfloat16 gets a smaller one, and tunes at the usual size."""
    if "image_size" in recipe.model_fields_set or device.type != "cpu" or has_bf16(device):
        return recipe
    scale = recipe.tuning_scale * recipe.image_size / _SLOW_CPU_SIZE
    chosen = "tuning_scale" in recipe.model_fields_set
    return recipe.changed(image_size=_SLOW_CPU_SIZE, tuning_scale=None if chosen else scale)


def resolve(recipe: Recipe, backbone: Any) -> Recipe:
    """Settle the settings that depend on the backbone or on each other, so that `recipe.toml` says what was done."""
    changes: dict[str, Any] = {}
    if not is_plain_transformer(backbone):
        changes["features"] = "pooled"
    # Both shift the features, which only a class layer solved afterwards, and no batch norm, can follow.
    if not is_plain_transformer(backbone) or recipe.classifier_retraining == "none":
        changes |= {"tuning_scale": 1.0, "tuning_kept": 1.0}
    if recipe.weights == "random" and recipe.optimiser != "lbfgs":
        changes |= {"tuned_share": 1.0, "tuning_kept": 1.0}
    if recipe.optimiser != "lbfgs" and recipe.classifier_retraining == "none":
        changes["learn_held_out"] = False
    recipe = recipe.changed(**changes)
    solved_on_layers = recipe.features == "layers" and recipe.classifier_retraining != "none" and recipe.head != "ymuft"
    if not (solved_on_layers and tuned_blocks(backbone, recipe)):
        return recipe.changed(keep_pretrained=False)
    return recipe


def fit(
    split: Split,
    thumbnails: Thumbnails,
    cache: PixelCache,
    recipe: Recipe,
    backbone: Any,
    device: torch.device,
    checkpoint: Checkpoint,
) -> Fitted:
    collection = split.collection
    started, sizes = time.perf_counter(), collection.class_sizes("train")
    targets = collection.targets(sizes)
    sides = (np.flatnonzero(collection.in_split(name)) for name in ("train", "val", "test"))
    train, val, test = (Photos(cache, rows, targets[rows]) for rows in sides)
    schedule, curve = recipe.schedule(train.targets), Curve(len(sizes))
    torch.manual_seed(recipe.seed)
    network = new_network(recipe, backbone, list(sizes))
    network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
    if recipe.optimiser != "lbfgs":
        pretrained = copy.deepcopy(tuned_blocks(backbone, recipe)) if recipe.keep_pretrained else None
        Tuner(network, recipe, schedule, train, val, curve).run(checkpoint)
        if pretrained:
            network = network.with_twin(pretrained)
    tuned = time.perf_counter()

    layer = ClassLayer(network.class_layer, recipe, schedule, train.targets, checkpoint)
    known = train if layer.is_solved else train.sample(_FAMILIAR_PHOTOS)
    features = (known + val).outputs(network, network.neck, title="Reading features", checkpoint=checkpoint)
    learning, val_features = Labelled.of(features[: len(known)], known.targets, len(sizes)), features[len(known) :]
    record = partial(curve.add, truth=val.targets, guess=partial(layer.guesses, val_features))
    layer.settle(learning, after_round=record if recipe.optimiser == "lbfgs" else None)
    trained = time.perf_counter() if layer.is_solved else tuned

    familiarity = fit_familiarity(learning)
    held = HeldOut.of(network.class_layer, familiarity, val_features, val.targets, val.rows)
    measured_share = len(np.unique(val.targets)) / len(sizes)
    calibrated = partial(
        calibrate, lean=layer.lean, measured_share=measured_share, digests=thumbnails.digests[val.rows]
    )
    calibration, guesses = calibrated(held), layer.guesses(val_features)
    # Photos that the collection itself held out stay unseen, so that its owner can go on scoring with them.
    learns_val = recipe.learn_held_out and bool(len(val)) and not split.held_by_user[val.rows].any()
    if learns_val:  # only now that the validation photos have been answered
        layer.settle(Labelled.of(features, (known + val).targets, len(sizes)))
    del features, learning, val_features, record

    # A checkpoint that was chosen on the validation photos cannot be scored on them.
    scored_on, scored = ("test", test) if len(test) or recipe.keep == "best" else ("val", val)
    unit, classes, taxonomy = split.groups, list(sizes), taxonomy_of(collection)
    checks: list[tuple[Calibration, HeldOut]] = []
    if scored is val:
        checks = [(calibrated(rest), fold) for rest, fold in held.folds(unit)]
    elif len(test):
        features = test.outputs(network, network.neck, title="Scoring", checkpoint=checkpoint)
        guesses = layer.guesses(features)
        checks = [(calibration, HeldOut.of(network.class_layer, familiarity, features, test.targets, test.rows))]
    guesses = guesses[: len(scored)]

    def judge(fitted: Calibration) -> Judge:
        return Judge([fitted], classes, taxonomy, prior=fitted.lean / fitted.temperature)

    learned = ("train", "val") if learns_val else ("train",)
    remembered = collection.in_split(*((*learned, "val") if recipe.keep == "best" else learned))
    memory = TrainingFingerprints.of(thumbnails, np.flatnonzero(remembered))
    counts = collection.class_sizes(*learned)
    model = SavedModel(network, counts, calibration, familiarity, taxonomy, memory, recipe.settings())
    outcomes = [outcome for fitted, part in checks for outcome in part.outcomes(fitted, judge(fitted))]
    scored_counts = sizes if scored is val else counts
    metrics = {
        "scored_on": scored_on,
        "learned_held_out": learns_val,
        **score(scored.targets, guesses, scored_counts, unit[scored.rows]),
        "ranks": taxon_scores(scored.targets, guesses, classes, taxonomy),
        "trust": trust_scores(outcomes, scored_counts, judge(calibration), even=not layer.lean.any()),
        **_course(recipe, schedule, curve),
        "seconds": {
            "training": checkpoint.earlier_seconds + trained - started - curve.validation_seconds,
            "validation": curve.validation_seconds,
            "scoring": time.perf_counter() - trained,
        },
    }
    predictions = np.full(len(collection), "", object)
    predictions[scored.rows] = np.array(classes, object)[guesses]
    return Fitted(model, metrics, collection, predictions)


def _course(recipe: Recipe, schedule: Schedule, curve: Curve) -> dict[str, Any]:
    stepped, pass_starts = recipe.optimiser != "lbfgs", np.cumsum([0, *schedule.sizes])
    return {
        "photos_seen": schedule.photos_seen,
        "steps": schedule.steps(recipe.batch_size) if stepped else 0,
        "schedule": schedule.details,
        "curve": curve.points,
        "fold_changes": pass_starts[schedule.fold_starts[1:]].tolist() if stepped else [],
    }

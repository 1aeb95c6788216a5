"""From a split photo table to a model and its honest scores."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from longleaf.balance import Schedule
from longleaf.collection import class_sizes
from longleaf.collection.copies import Looks
from longleaf.collection.split import units
from longleaf.evaluation import score
from longleaf.models import Network, SavedModel, new_network
from longleaf.models.backbones import is_plain_transformer
from longleaf.recipes import Recipe
from longleaf.training.cache import PixelCache
from longleaf.training.checkpoint import Checkpoint
from longleaf.training.curve import Curve
from longleaf.training.loop import Tuner
from longleaf.training.losses import cross_entropy, logit_adjusted, recipe_loss
from longleaf.training.photos import Photos
from longleaf.training.solve import solve_class_layer


@dataclass(frozen=True)
class Fitted:
    model: SavedModel
    metrics: dict[str, Any]
    table: pd.DataFrame  # `predicted` holds the answer for each photo that was scored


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
    return recipe.changed(**changes)


def fit(
    table: pd.DataFrame,
    looks: Looks,
    cache: PixelCache,
    recipe: Recipe,
    backbone: Any,
    device: torch.device,
    checkpoint: Checkpoint,
) -> Fitted:
    started, sizes = time.perf_counter(), class_sizes(table)
    place = {name: number for number, name in enumerate(sizes)}

    def photos(chosen: pd.Series) -> Photos:
        return Photos(
            cache, np.flatnonzero(chosen), table.loc[chosen, "label"].map(place).to_numpy(np.int64, copy=True)
        )

    train, val, test = (photos(table["split"] == split) for split in ("train", "val", "test"))
    schedule, curve = recipe.schedule(train.targets), Curve(len(sizes))
    torch.manual_seed(recipe.seed)
    network = new_network(recipe, backbone, list(sizes))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.optimiser != "lbfgs":
        Tuner(network, recipe, schedule, train, val, curve).run(checkpoint)

    # Photos that the collection itself held out stay unseen, so that its owner can go on scoring with them.
    learns_val = recipe.learn_held_out and bool(len(val)) and not table.loc[val.rows, "given"].any()
    guesses = np.empty(0, int)
    if solve := _solver(network, recipe, schedule, train):
        both = Photos(cache, np.concatenate([train.rows, val.rows]), np.concatenate([train.targets, val.targets]))
        features = both.outputs(network, network.neck, title="Fitting the class layer", checkpoint=checkpoint)
        guess = partial(_guesses, network.class_layer, features[len(train) :])
        record = partial(curve.add, truth=val.targets, guess=guess) if recipe.optimiser == "lbfgs" else None
        solve(features[: len(train)], train.targets, after_round=record)
        guesses = guess()
        if learns_val:  # only now that the validation photos have been answered
            solve(features, both.targets)
    trained = time.perf_counter()

    # A checkpoint that was chosen on the validation photos cannot be scored on them.
    scored_on, scored = ("test", test) if len(test) or recipe.keep == "best" else ("val", val)
    if not len(scored):
        guesses = guesses[:0]
    elif scored is test or not solve:
        answers = scored.outputs(
            network, lambda batch: network.classify(batch).argmax(1), title="Scoring", checkpoint=checkpoint
        )
        guesses = answers.cpu().numpy()

    learned = ("train", "val") if learns_val else ("train",)
    remembered = table["split"].isin((*learned, "val") if recipe.keep == "best" else learned)
    model = SavedModel(
        network, class_sizes(table, learned), looks.memory(np.flatnonzero(remembered)), recipe.settings()
    )
    pass_starts = np.cumsum([0, *schedule.sizes])
    metrics = {
        "scored_on": scored_on,
        "learned_held_out": learns_val,
        **score(scored.targets, guesses, sizes if scored is val else model.train_counts, units(table)[scored.rows]),
        "photos_seen": schedule.photos_seen,
        "steps": 0 if recipe.optimiser == "lbfgs" else schedule.steps(recipe.batch_size),
        "schedule": schedule.details,
        "curve": curve.points,
        "fold_changes": [] if recipe.optimiser == "lbfgs" else pass_starts[schedule.fold_starts[1:]].tolist(),
        "seconds": {
            "training": checkpoint.earlier_seconds + trained - started - curve.validation_seconds,
            "validation": curve.validation_seconds,
            "scoring": time.perf_counter() - trained,
        },
    }
    predicted = pd.Series(np.array(list(sizes), object)[guesses], scored.rows, object)
    return Fitted(model, metrics, table.assign(predicted=predicted.reindex(table.index, fill_value="")))


def _solver(network: Network, recipe: Recipe, schedule: Schedule, train: Photos) -> Callable[..., None] | None:
    """How the class layer is solved at the end, if it is: called with features and their targets."""
    solve = partial(solve_class_layer, network.class_layer, penalty=recipe.class_layer_penalty)
    if recipe.classifier_retraining == "logit-adjusted":
        return partial(solve, loss=logit_adjusted)
    if recipe.classifier_retraining == "balanced":
        return partial(solve, loss=cross_entropy, class_weights=1 / np.bincount(train.targets))
    if recipe.optimiser == "lbfgs":
        return partial(
            solve, loss=recipe_loss(recipe), class_weights=schedule.seen_per_class / np.bincount(train.targets)
        )
    return None


@torch.no_grad()
def _guesses(layer: torch.nn.Module, features: Tensor) -> np.ndarray:
    return torch.cat([layer(batch).argmax(1) for batch in features.split(1024)]).cpu().numpy()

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
from longleaf.progress import bar
from longleaf.recipes import Recipe
from longleaf.training.cache import PixelCache
from longleaf.training.curve import Curve
from longleaf.training.loop import tune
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
    table: pd.DataFrame, looks: Looks, cache: PixelCache, recipe: Recipe, backbone: Any, device: torch.device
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
        tune(network, recipe, schedule, train, val, curve)

    # Photos that the collection itself held out stay unseen, so that its owner can go on scoring with them.
    learns_val = recipe.learn_held_out and bool(len(val)) and not table.loc[val.rows, "given"].any()
    val_guesses = None
    if solve := _solver(network, recipe, schedule, train):
        val_guesses = _solve_stage(
            network, solve, train, val, curve if recipe.optimiser == "lbfgs" else None, learns_val
        )
    trained = time.perf_counter()

    # A checkpoint that was chosen on the validation photos cannot be scored on them.
    scored_on, scored = ("test", test) if len(test) or recipe.keep == "best" else ("val", val)
    if scored is val and val_guesses is not None:
        guesses = val_guesses
    else:
        with bar("Scoring", len(scored)) as advance:
            guesses = scored.guesses(network, advance=advance)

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
            "training": trained - started - curve.validation_seconds,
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


def _solve_stage(
    network: Network, solve: Callable[..., None], train: Photos, val: Photos, curve: Curve | None, learns_val: bool
) -> np.ndarray:
    """Solve on the training photos and answer the validation photos. Only then, if at all, solve on both."""
    both = Photos(train.cache, np.concatenate([train.rows, val.rows]), np.concatenate([train.targets, val.targets]))
    with bar("Fitting the class layer", len(both)) as advance, torch.no_grad():
        features = torch.cat([network.neck(batch) for batch in both.features(network, advance=advance)])

    @torch.no_grad()
    def val_guesses() -> np.ndarray:
        batches: tuple[Tensor, ...] = features[len(train) :].split(1024)
        return torch.cat([network.class_layer(batch).argmax(1) for batch in batches]).cpu().numpy()

    record = partial(curve.add, truth=val.targets, guess=val_guesses) if curve else None
    solve(features[: len(train)], train.targets, after_round=record)
    guesses = val_guesses()
    if learns_val:
        solve(features, both.targets)
    return guesses

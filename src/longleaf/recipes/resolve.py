"""Settling the settings that depend on each other or on the backbone, so that `recipe.toml` says what was done.

A setting that cannot apply is changed if it came with a named recipe, and refused if the user chose it.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from longleaf.errors import InputError
from longleaf.recipes.recipe import WITHOUT_TUNING, Recipe
from longleaf.recipes.settings import LossSettings, ScheduleSettings, TuningSettings

_BLENDED_SHARE = 0.6
_NOT_TUNED = "this recipe does not tune the network; start from the default recipe to tune it"


@dataclass(frozen=True)
class Backbone:
    """The facts about a backbone on which settings depend."""

    is_plain_transformer: bool = True
    has_frozen_trunk: bool = True  # tuning changes some of its blocks, but not the first


class _Forced(NamedTuple):
    """Settings that can have only these values, and the reason."""

    why: str
    values: dict[str, Any]


def resolve(recipe: Recipe, backbone: Backbone, *, refusing: bool = True) -> Recipe:
    """The recipe as it will run. Without `refusing`, a chosen setting that cannot apply is changed too."""
    if recipe.optimiser == "auto":
        recipe = recipe.inheriting(optimiser="adamw" if recipe.tunes else "lbfgs")
        if not recipe.tunes:  # a usual value is no wish that could be refused
            recipe = recipe.with_chosen({name for name in recipe.chosen if not recipe.has_usual(name)})
    if "discriminant_share" not in recipe.chosen and _asks_for_a_loss(recipe):
        recipe = recipe.inheriting(discriminant_share=min(recipe.discriminant_share, _BLENDED_SHARE))
    if recipe.keep == "best" and (recipe.validate_every == "never" or not recipe.val_share):
        raise InputError("keep = 'best' needs validation photos, and validation during training.")
    for why, values in _forced(recipe, backbone):
        for name, value in values.items():
            if refusing and name in recipe.chosen and getattr(recipe, name) != value:
                raise InputError(f"{name} = {json.dumps(recipe.settings()[name])} cannot apply: {why}.")
        recipe = recipe.inheriting(**values)
    return recipe


def _asks_for_a_loss(recipe: Recipe) -> bool:
    """Whether the user chose something that only a class layer with a loss can follow."""
    wishes = ["class_layer_penalty"]
    if recipe.classifier_retraining == "balanced":
        return True
    if not recipe.tunes:
        wishes += ["strategy", *LossSettings.model_fields]
    return not all(map(recipe.has_usual, wishes))


def _forced(recipe: Recipe, backbone: Backbone) -> Iterator[_Forced]:
    if not backbone.is_plain_transformer:
        why = f"{recipe.backbone} is not a plain vision transformer"
        yield _Forced(why, {"features": "pooled", "tuning_scale": 1.0, "tuning_kept": 1.0, "keep_pretrained": False})
    yield from _with_tuning(recipe, backbone) if recipe.tunes else _without_tuning(recipe)

    if isinstance(recipe.strategy, str):
        if recipe.strategy != "ymuft":
            yield _unused("it is for the strategy ymuft", "excess_ratio", "repeats")
        if recipe.strategy != "smoothed":
            yield _unused("it is for the strategy smoothed", "gamma")
    if recipe.loss != "logit-adjusted":
        yield _unused("it is for the logit-adjusted loss", "tau")
    if recipe.loss != "focal":
        yield _unused("it is for the focal loss", "focal_gamma")
    if recipe.solves_class_layer and recipe.discriminant_share == 1:
        why = "with discriminant_share = 1 the class layer minimises no loss"
        yield _unused(why, "class_layer_penalty")
        if not recipe.tunes:
            yield _unused(why, *ScheduleSettings.model_fields, *LossSettings.model_fields)


def _without_tuning(recipe: Recipe) -> Iterator[_Forced]:
    yield _Forced(_NOT_TUNED, WITHOUT_TUNING)
    idle = TuningSettings.model_fields.keys() - WITHOUT_TUNING.keys()
    if recipe.head == "linear":  # which is what a solved class layer is
        idle.remove("head")
    yield _unused(_NOT_TUNED, *sorted(idle))
    if recipe.classifier_retraining != "none":
        why = "classifier_retraining brings its own; set that to none"
        yield _unused(why, "strategy", *LossSettings.model_fields)


def _with_tuning(recipe: Recipe, backbone: Backbone) -> Iterator[_Forced]:
    if recipe.weights == "random":
        why = "a network with random weights is trained whole"
        yield _Forced(why, {"tuned_share": 1.0, "tuning_kept": 1.0, "keep_pretrained": False})
    if not recipe.solves_class_layer:
        # The first three shift the embeddings, which only a class layer solved afterwards can follow.
        why = "it needs classifier_retraining"
        yield _Forced(why, {"tuning_scale": 1.0, "tuning_kept": 1.0, "keep_pretrained": False, "learn_held_out": False})
    if recipe.features != "layers" or recipe.head == "ymuft" or not backbone.has_frozen_trunk:
        why = "it needs features = layers, a head other than ymuft, and some blocks tuned but not the first"
        yield _Forced(why, {"keep_pretrained": False})


def _unused(why: str, *names: str) -> _Forced:
    return _Forced(why, {name: Recipe.model_fields[name].default for name in names})

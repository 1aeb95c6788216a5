"""Settling the settings that depend on each other or on the backbone, so that `recipe.toml` says what was done.

What came with a named recipe gives way. What the user chose and cannot apply is refused.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from longleaf.errors import InputError
from longleaf.recipes.recipe import WITHOUT_TUNING, Recipe
from longleaf.recipes.settings import LossSettings, ScheduleSettings, TuningSettings

_BLENDED_SHARE = 0.6
_NOT_TUNED = "this recipe does not tune the network; start from the default recipe to tune it"


@dataclass(frozen=True)
class Backbone:
    """What the settings need to know of one."""

    is_plain_transformer: bool = True
    has_frozen_trunk: bool = True  # tuning changes some of its blocks, but not the first


def resolve(recipe: Recipe, backbone: Backbone, *, refusing: bool = True) -> Recipe:
    """The recipe as it will run. Without `refusing`, chosen settings give way too."""
    if recipe.optimiser == "auto":
        recipe = recipe.inheriting(optimiser="adamw" if recipe.tunes else "lbfgs")
        if not recipe.tunes:  # a usual value is no wish that could be refused
            recipe = recipe.with_chosen({name for name in recipe.chosen if not recipe.has_usual(name)})
    if "discriminant_share" not in recipe.chosen and _asks_for_a_loss(recipe):
        recipe = recipe.inheriting(discriminant_share=min(recipe.discriminant_share, _BLENDED_SHARE))
    if recipe.keep == "best" and (recipe.validate_every == "never" or not recipe.val_share):
        raise InputError("keep = 'best' needs validation photos, and validation during training.")
    for name, value, why in _forced(recipe, backbone):
        if refusing and name in recipe.chosen and getattr(recipe, name) != value:
            shown = json.dumps(recipe.settings()[name])
            raise InputError(f"{name} = {shown} cannot apply: {why}.")
        recipe = recipe.inheriting(**{name: value})
    return recipe


def _asks_for_a_loss(recipe: Recipe) -> bool:
    """Whether the user chose something that only a class layer with a loss can follow."""
    wishes = ["class_layer_penalty"]
    if recipe.classifier_retraining == "balanced":
        return True
    if not recipe.tunes:
        wishes += ["strategy", *LossSettings.model_fields]
    return not all(map(recipe.has_usual, wishes))


def _forced(recipe: Recipe, backbone: Backbone) -> Iterator[tuple[str, Any, str]]:
    """Settings that can have only one value, each with that value and the reason."""
    if not backbone.is_plain_transformer:
        why = f"{recipe.backbone} is not a plain vision transformer"
        yield from _all(why, features="pooled", tuning_scale=1.0, tuning_kept=1.0, keep_pretrained=False)
    yield from _with_tuning(recipe, backbone) if recipe.tunes else _without_tuning(recipe)

    if isinstance(recipe.strategy, str):
        if recipe.strategy != "ymuft":
            yield from _unused("it is for the strategy ymuft", "excess_ratio", "repeats")
        if recipe.strategy != "smoothed":
            yield from _unused("it is for the strategy smoothed", "gamma")
    if recipe.loss != "logit-adjusted":
        yield from _unused("it is for the logit-adjusted loss", "tau")
    if recipe.loss != "focal":
        yield from _unused("it is for the focal loss", "focal_gamma")
    if recipe.solves_class_layer and recipe.discriminant_share == 1:
        why = "with discriminant_share = 1 the class layer minimises no loss"
        yield from _unused(why, "class_layer_penalty")
        if not recipe.tunes:
            yield from _unused(why, *ScheduleSettings.model_fields, *LossSettings.model_fields)


def _without_tuning(recipe: Recipe) -> Iterator[tuple[str, Any, str]]:
    yield from _all(_NOT_TUNED, **WITHOUT_TUNING)
    idle = TuningSettings.model_fields.keys() - WITHOUT_TUNING.keys()
    if recipe.head == "linear":  # which is what a solved class layer is
        idle.remove("head")
    yield from _unused(_NOT_TUNED, *sorted(idle))
    if recipe.classifier_retraining != "none":
        why = "classifier_retraining brings its own; set that to none"
        yield from _unused(why, "strategy", *LossSettings.model_fields)


def _with_tuning(recipe: Recipe, backbone: Backbone) -> Iterator[tuple[str, Any, str]]:
    if recipe.weights == "random":
        why = "a network with random weights is trained whole"
        yield from _all(why, tuned_share=1.0, tuning_kept=1.0, keep_pretrained=False)
    if not recipe.solves_class_layer:
        # The first three shift the embeddings, which only a class layer solved afterwards can follow.
        why = "it needs classifier_retraining"
        yield from _all(why, tuning_scale=1.0, tuning_kept=1.0, keep_pretrained=False, learn_held_out=False)
    if recipe.features != "layers" or recipe.head == "ymuft" or not backbone.has_frozen_trunk:
        why = "it needs features = layers, a head other than ymuft, and some blocks tuned but not the first"
        yield "keep_pretrained", False, why


def _all(why: str, **values: Any) -> Iterator[tuple[str, Any, str]]:
    return ((name, value, why) for name, value in values.items())


def _unused(why: str, *names: str) -> Iterator[tuple[str, Any, str]]:
    return ((name, Recipe.model_fields[name].default, why) for name in names)

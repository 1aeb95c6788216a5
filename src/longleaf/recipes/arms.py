"""The arms of a comparison: the ways of training that it sets side by side."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from longleaf.errors import InputError, listed
from longleaf.recipes import Recipe, RecipeSource, load_recipe
from longleaf.recipes.loading import parse_settings

# These decide the photos and the budget, so every arm takes them from the first.
SHARED = (
    "epochs",
    "seed",
    "val_share",
    "test_share",
    "merge_names",
    "repetition_filter",
    "repetition_threshold",
    "min_class_size",
)
_STRATEGY_SETTINGS = {"strategy", "excess_ratio", "repeats", "gamma"}
_LOSS_SETTINGS = {"loss", "tau", "focal_gamma"}


class Arm(NamedTuple):
    name: str
    recipe: Recipe


def make_arms(
    recipes: Sequence[RecipeSource],
    strategies: Sequence[Any],
    losses: Sequence[Any],
    extra: Sequence[str | Mapping[str, Any]],
    settings: dict[str, Any],
) -> list[Arm]:
    """Every recipe with every strategy and loss; then the first recipe with each of the `extra` changes."""
    if not (recipes or strategies or losses or extra):
        recipes = ("fast", "default")
    axes = {"recipe": list(recipes) or ["default"], "strategy": list(strategies), "loss": list(losses)}
    axes = {axis: values for axis, values in axes.items() if values}
    varying = [axis for axis, values in axes.items() if len(values) > 1]
    arms = []
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        name = " + ".join(_name(chosen[axis], axes[axis].index(chosen[axis])) for axis in varying or axes)
        recipe = load_recipe(chosen.pop("recipe"), **settings | chosen)
        if chosen and recipe.optimiser == "auto":  # the usual strategy or loss is tuned, as the others are
            recipe = recipe.inheriting(optimiser="adamw")
        arms.append(Arm(name, recipe))
    base = arms[0].recipe
    variations = [parse_settings(text.split(",")) if isinstance(text, str) else dict(text) for text in extra]
    # An arm that changes how the network is tuned must be set against a network that is tuned too.
    tuned = (base.changed(**changes).tunes for changes in [{}, *variations] if "optimiser" not in changes)
    if base.optimiser == "auto" and any(tuned):
        base = base.inheriting(optimiser="adamw")
    # Likewise, if another backbone takes smaller photos, it is set against photos of that size.
    for changes in variations:
        if "image_size" not in changes:
            base = base.inheriting(image_size=base.changed(**changes).image_size)
    arms[0] = Arm(arms[0].name, base)
    if not varying and len(extra) > 1:
        arms.clear()
    for changes in variations:
        if shared := [name for name in changes if name in SHARED]:
            raise InputError(f"All arms share {listed(shared)}, so one arm cannot change that.")
        recipe = base.changed(**changes)
        arms.append(Arm(", ".join(f"{key}={_name(getattr(recipe, key), 0)}" for key in changes), recipe))

    names = [arm.name for arm in arms]
    if len(arms) < 2:
        raise InputError("A comparison needs two arms. Give --recipe, --strategy or --loss twice, or add an --arm.")
    if len(set(names)) < len(names):
        raise InputError(f"Two arms have the same name among {listed(names)}.")
    return [Arm(arm.name, arm.recipe.inheriting(**{name: getattr(base, name) for name in SHARED})) for arm in arms]


def made_fair(arms: list[Arm]) -> tuple[list[Arm], dict[str, Any]]:
    """Turn off the corrections for imbalance that would hide what is compared, and return the settings changed.

    A setting that the user chose for an arm stands.
    """
    first = arms[0].recipe
    differing = {name for arm in arms for name, value in arm.recipe if value != getattr(first, name)}
    off: dict[str, Any] = {"even_prior": False}
    if differing and differing <= _STRATEGY_SETTINGS | _LOSS_SETTINGS:
        off |= {"classifier_retraining": "none", "discriminant_share": 0.0}
        if differing <= _STRATEGY_SETTINGS:
            off["loss"] = "cross-entropy"  # the default loss undoes whatever imbalance a strategy leaves
    fair_arms = []
    changed: dict[str, Any] = {}
    for arm in arms:
        changes = {name: value for name, value in off.items() if name not in arm.recipe.chosen}
        fair_arms.append(Arm(arm.name, arm.recipe.changed(**changes)))
        changed |= changes
    return fair_arms, changed


def _name(value: Any, place: int) -> str:
    if isinstance(value, Recipe):
        return f"recipe {place + 1}"
    if callable(value):
        return getattr(value, "__name__", f"{type(value).__name__} {place + 1}")
    if isinstance(value, bool):
        return str(value).lower()
    return Path(value).stem if str(value).endswith(".toml") else str(value)

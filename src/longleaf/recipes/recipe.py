"""A recipe: all the settings of a run as one value, which remembers those that the user chose."""

from typing import Any, Literal, get_args, get_origin

from pydantic import ConfigDict, ValidationError, ValidationInfo, field_validator

from longleaf.balance import STRATEGIES, Schedule, make_schedule
from longleaf.errors import InputError, unknown_name
from longleaf.recipes.settings import (
    LOSS_NAMES,
    ClassLayerSettings,
    CollectionSettings,
    EncoderSettings,
    LossSettings,
    RunSettings,
    ScheduleSettings,
    TuningSettings,
)

_USUAL_IMAGE_SIZE = 224  # most backbones were trained at it, and some take no other
WITHOUT_TUNING = {
    "tuned_share": 0.0,
    "augmentation": "none",
    "tuning_scale": 1.0,
    "tuning_kept": 1.0,
    "keep_pretrained": False,
    "non_local": False,
    "channel_block": False,
}


# Pydantic lists the fields of the last base first.
class Recipe(
    RunSettings, CollectionSettings, ClassLayerSettings, TuningSettings, LossSettings, ScheduleSettings, EncoderSettings
):
    """Every setting of a run, as a read-only attribute with the name that it has in a recipe file.

    Get one from `load_recipe`, and vary it with `changed`. Any function that takes a recipe's name takes one of these.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """Take a choice in any letter case, and never take `true` for the number 1."""
        name = info.field_name or ""
        kind = cls.model_fields[name].annotation
        if isinstance(value, bool) and kind is not bool:
            raise InputError(f"{name} cannot be {str(value).lower()}.")
        choices = {"strategy": tuple(STRATEGIES), "loss": LOSS_NAMES}.get(name)
        choices = get_args(kind) if get_origin(kind) is Literal else choices
        if not isinstance(value, str) or choices is None:
            return value.strip() if isinstance(value, str) else value
        choice = value.strip().lower().replace("_", "-")
        if choice not in choices:
            raise unknown_name(name, value, choices)
        return choice

    @property
    def chosen(self) -> set[str]:
        """The settings that the user gave, as against those that came with a named recipe."""
        return self.model_fields_set

    @property
    def tunes(self) -> bool:
        """Whether the network is trained. With the optimiser `auto`, it is if a chosen setting needs that."""
        if self.optimiser != "auto":
            return self.optimiser != "lbfgs"
        of_tuning = {*ScheduleSettings.model_fields, *LossSettings.model_fields, *TuningSettings.model_fields}
        of_tuning |= {"non_local", "channel_block", "classifier_retraining"}
        other_network = self.backbone != EncoderSettings().backbone or self.weights == "random"
        changed = {name for name in self.chosen & of_tuning if not self.has_usual(name)}
        return other_network or any(getattr(self, name) != WITHOUT_TUNING.get(name) for name in changed)

    def has_usual(self, name: str) -> bool:
        """Whether a setting has the value that it has in the `default` recipe."""
        return getattr(self, name) == Recipe.model_fields[name].default

    @property
    def solves_class_layer(self) -> bool:
        """Whether the class layer is fitted on embeddings, and not taken as tuning left it."""
        return not self.tunes or self.classifier_retraining != "none"

    def changed(self, **settings: Any) -> "Recipe":
        """A copy with other values for some settings.

        Args:
            **settings: The new values, which count as `chosen`. One given as `None` stays as it is.

        Returns:
            The new recipe.
        """
        given = {name for name, value in settings.items() if value is not None}
        recipe = self.inheriting(**settings).with_chosen(self.chosen | given)
        if recipe.backbone != self.backbone and "image_size" not in recipe.chosen:
            return recipe.inheriting(image_size=min(recipe.image_size, _USUAL_IMAGE_SIZE))
        return recipe

    def inheriting(self, **settings: Any) -> "Recipe":
        """As `changed`, but the new values do not count as `chosen`."""
        for name in settings:
            if name not in Recipe.model_fields:
                raise unknown_name("setting", name, Recipe.model_fields)
        given = {name: value for name, value in settings.items() if value is not None}
        try:
            return Recipe(**dict(self) | given).with_chosen(self.chosen)
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(worded := fault.get("ctx", {}).get("error"), InputError):
                raise worded from None
            why = fault["msg"].replace("Input", "it")
            raise InputError(f"{fault['loc'][0]} = {fault['input']!r}: {why}.") from None

    def with_chosen(self, names: set[str]) -> "Recipe":
        """A copy in which exactly these settings count as `chosen`."""
        return Recipe.model_construct(set(names), **dict(self))

    def settings(self) -> dict[str, Any]:
        """Plain values for TOML and JSON. A user's own function stands as its name."""
        return {
            name: f"python:{getattr(value, '__qualname__', type(value).__qualname__)}" if callable(value) else value
            for name, value in self
        }

    def result_settings(self) -> dict[str, Any]:
        """The settings that a model depends on: all but those that change only the speed."""
        return {name: value for name, value in self.settings().items() if name not in ("compile", "cache_gb")}

    def schedule(self, labels: Any) -> Schedule:
        """What the strategy shows the model of photos with these labels, cut short at any `max_steps`."""
        options: Any = {"excess_ratio": self.excess_ratio, "repeats": self.repeats, "gamma": self.gamma}
        schedule = make_schedule(self.strategy, labels, epochs=self.epochs, seed=self.seed, **options)
        if 0 < self.max_steps < schedule.steps(self.batch_size):
            return schedule.shortened(labels, steps=self.max_steps, batch_size=self.batch_size)
        return schedule

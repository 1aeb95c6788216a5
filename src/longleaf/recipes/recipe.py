"""The settings of a run. The values here are the `default` recipe; docs/recipes.md explains each."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from longleaf.balance import STRATEGIES, Schedule, make_schedule
from longleaf.errors import InputError, unknown_name

LOSS_NAMES = ("cross-entropy", "logit-adjusted", "class-weighted", "focal")
Share = Annotated[float, Field(ge=0, le=1)]
HeldShare = Annotated[float, Field(ge=0, le=0.5)]
Rate = Annotated[float, Field(gt=0)]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    weights: str = "pretrained"
    image_size: int = Field(default=280, ge=16, le=2048)
    features: Literal["pooled", "layers"] = "layers"
    head: Literal["linear", "standardised", "ymuft"] = "standardised"
    non_local: bool = False

    strategy: str | Callable[..., Any] = "natural"
    epochs: int = Field(default=3, ge=1, le=100_000)
    max_steps: int = Field(default=0, ge=0)
    excess_ratio: Share = 0.5
    repeats: int = Field(default=1, ge=1, le=100)
    gamma: Share = 0.5

    loss: str | Callable[..., Any] = "logit-adjusted"
    tau: float = Field(default=1.0, ge=0)
    focal_gamma: float = Field(default=2.0, ge=0)

    tuned_share: Share = 0.33
    tuning_scale: float = Field(default=0.4, ge=0.25, le=1)
    tuning_kept: Share = 0.6
    keep_pretrained: bool = True
    augmentation: Literal["none", "turn", "ymuft", "plantclef"] = "turn"
    optimiser: Literal["adamw", "sgd", "lbfgs"] = "adamw"
    learning_rate: Rate = 2e-4
    head_learning_rate: Rate = 1e-3
    rate_schedule: Literal["cosine", "constant"] = "cosine"
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=0.05, ge=0)
    clip_norm: float = Field(default=1.0, ge=0)
    batch_size: int = Field(default=16, ge=1, le=65_536)
    classifier_retraining: Literal["none", "balanced", "logit-adjusted"] = "logit-adjusted"
    class_layer_penalty: Rate = 0.02
    discriminant_share: Share = 0.6
    even_prior: bool = True

    val_share: HeldShare = 0.2
    test_share: HeldShare = 0.0
    validate_every: Literal["epoch", "pass", "never"] = "epoch"
    curve_photos: int = Field(default=10, ge=0)
    keep: Literal["last", "best"] = "last"
    learn_held_out: bool = True

    merge_names: bool = True
    repetition_filter: Literal["conditional", "strict", "off"] = "conditional"
    repetition_threshold: int = Field(default=1, ge=1)
    min_class_size: int = Field(default=1, ge=1)

    seed: int = Field(default=0, ge=0, lt=2**32)
    compile: bool = False
    cache_gb: float = Field(default=10.0, ge=0)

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

    @model_validator(mode="after")
    def _consistent(self) -> "Recipe":
        if self.optimiser == "lbfgs" and (self.tuned_share or self.augmentation != "none" or self.head == "ymuft"):
            raise InputError(
                "optimiser 'lbfgs' solves only a class layer on fixed features: it needs tuned_share = 0, "
                "augmentation = 'none' and a head other than 'ymuft'. To fine-tune, start from the default recipe."
            )
        if self.keep == "best" and (self.optimiser == "lbfgs" or self.validate_every == "never" or not self.val_share):
            raise InputError("keep = 'best' needs validation photos, validation during training, and 'adamw' or 'sgd'.")
        return self

    def changed(self, **settings: Any) -> "Recipe":
        """A copy with some settings changed. A setting given as `None` stays as it is."""
        for name in settings:
            if name not in Recipe.model_fields:
                raise unknown_name("setting", name, Recipe.model_fields)
        given = {name: getattr(self, name) for name in self.model_fields_set}  # so that defaults stay known as such
        try:
            return Recipe(**given | {name: value for name, value in settings.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(worded := fault.get("ctx", {}).get("error"), InputError):
                raise worded from None
            raise InputError(
                f"{fault['loc'][0]} = {fault['input']!r}: {fault['msg'].replace('Input', 'it')}."
            ) from None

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
        options = {"excess_ratio": self.excess_ratio, "repeats": self.repeats, "gamma": self.gamma}
        schedule = make_schedule(self.strategy, labels, epochs=self.epochs, seed=self.seed, **options)
        if 0 < self.max_steps < schedule.steps(self.batch_size):
            return schedule.shortened(labels, steps=self.max_steps, batch_size=self.batch_size)
        return schedule

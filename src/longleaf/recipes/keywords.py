"""A recipe's settings as keyword arguments, for editors and type checkers. A test keeps them in step with `Recipe`."""

from collections.abc import Callable
from typing import Any, TypedDict

from longleaf.files import PathLike


class Settings(TypedDict, total=False):
    backbone: str
    weights: PathLike
    image_size: int
    features: str
    non_local: bool
    channel_block: bool

    strategy: str | Callable[..., Any]
    epochs: int
    max_steps: int
    batch_size: int
    excess_ratio: float
    repeats: int
    gamma: float

    loss: str | Callable[..., Any]
    tau: float
    focal_gamma: float

    head: str
    tuned_share: float
    tuning_scale: float
    tuning_kept: float
    keep_pretrained: bool
    augmentation: str
    first_rank: str
    learning_rate: float
    head_learning_rate: float
    rate_schedule: str
    momentum: float
    weight_decay: float
    clip_norm: float
    validate_every: str
    curve_photos: int
    keep: str
    compile: bool

    classifier_retraining: str
    class_layer_penalty: float
    discriminant_share: float
    even_prior: bool
    closed_list: bool

    merge_names: bool
    repetition_filter: str
    repetition_threshold: int
    min_class_size: int
    val_share: float
    test_share: float
    learn_held_out: bool

    optimiser: str
    seed: int
    cache_gb: float

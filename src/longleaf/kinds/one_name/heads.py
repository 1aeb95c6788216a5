"""The loss and the head that a recipe asks for."""

from collections.abc import Callable
from functools import partial

import numpy as np

from longleaf.estimators import Discriminant, LinearHead, Logistic, Scaling
from longleaf.estimators.logistic import Objective
from longleaf.estimators.losses import Loss, class_weighted, cross_entropy, focal, logit_adjusted
from longleaf.recipes import Recipe
from longleaf.recipes.settings import LossSettings


def recipe_loss(settings: LossSettings) -> Loss:
    if not isinstance(settings.loss, str):
        return settings.loss
    losses: dict[str, Loss] = {
        "cross-entropy": cross_entropy,
        "logit-adjusted": partial(logit_adjusted, tau=settings.tau),
        "class-weighted": class_weighted,
        "focal": partial(focal, gamma=settings.focal_gamma),
    }
    return losses[settings.loss]


def prior_learned(settings: LossSettings) -> float:
    """How much of the schedule's log prior ends up in the logits. A user's own loss is left as it is."""
    if not isinstance(settings.loss, str):
        return 0.0
    shares = {"cross-entropy": 1.0, "focal": 1.0, "logit-adjusted": 1 - settings.tau, "class-weighted": 0.0}
    return shares[settings.loss]


def follows_a_schedule(recipe: Recipe) -> bool:
    """Whether the strategy and the loss shape the model, through tuning or through the head."""
    return recipe.tunes or (recipe.classifier_retraining == "none" and recipe.discriminant_share < 1)


def head_maker(recipe: Recipe, targets: np.ndarray, device: str) -> Callable[[Scaling, np.ndarray], LinearHead]:
    """Makes unfitted heads for `Refit`. `targets` are those of the training photos."""
    if recipe.discriminant_share == 1 or not recipe.solves_class_layer:
        return lambda scaling, classes: Discriminant(scaling)
    shown: np.ndarray | None = None
    loss: Loss = logit_adjusted
    learned = 0.0
    if recipe.classifier_retraining == "balanced":
        loss, shown = cross_entropy, np.ones(targets.max() + 1)
    elif recipe.classifier_retraining == "none":
        loss, learned, shown = recipe_loss(recipe), prior_learned(recipe), recipe.schedule(targets).seen_per_class
    objective = Objective(
        loss=loss, penalty=recipe.class_layer_penalty, prior_learned=learned, even_prior=recipe.even_prior
    )
    return lambda scaling, classes: Logistic(
        scaling,
        objective=objective,
        shown=None if shown is None else shown[classes],
        discriminant_share=recipe.discriminant_share,
        device=device,
    )

"""The loss and the head that a recipe asks for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from longleaf.collection import Split
from longleaf.estimators import Discriminant, LinearHead, Logistic, Scaling
from longleaf.estimators.logistic import Objective
from longleaf.estimators.losses import Loss, class_weighted, cross_entropy, focal, logit_adjusted
from longleaf.recipes import Recipe


def objective(recipe: Recipe) -> Objective:
    # Each loss, with the share of the schedule's log prior that it leaves in the logits.
    losses: dict[str, tuple[Loss, float]] = {
        "cross-entropy": (cross_entropy, 1),
        "logit-adjusted": (partial(logit_adjusted, tau=recipe.tau), 1 - recipe.tau),
        "class-weighted": (class_weighted, 0),
        "focal": (partial(focal, gamma=recipe.focal_gamma), 1),
    }
    loss, learned = losses[recipe.loss] if isinstance(recipe.loss, str) else (recipe.loss, 0)
    return Objective(loss=loss, penalty=recipe.class_layer_penalty, prior_learned=learned, even_prior=recipe.even_prior)


def head_maker(recipe: Recipe, split: Split, device: str) -> Callable[[Scaling, np.ndarray], LinearHead]:
    if recipe.discriminant_share == 1 or not recipe.solves_class_layer:
        return lambda scaling, classes: Discriminant(scaling)
    solved, targets = replace(objective(recipe), loss=logit_adjusted, prior_learned=0), split.training_targets
    shown: np.ndarray | None = None
    if recipe.classifier_retraining == "balanced":
        solved, shown = replace(solved, loss=cross_entropy), np.ones(targets.max() + 1)
    elif recipe.classifier_retraining == "none":
        solved, shown = objective(recipe), recipe.schedule(targets).seen_per_class
    return lambda scaling, classes: Logistic(
        scaling,
        objective=solved,
        shown=None if shown is None else shown[classes],
        discriminant_share=recipe.discriminant_share,
        device=device,
    )

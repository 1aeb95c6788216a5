"""The last step of training: solving the class layer, or taking the training prior out of it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.balance import Schedule
from longleaf.recipes import Recipe
from longleaf.training.checkpoint import Checkpoint
from longleaf.training.discriminant import Discriminant
from longleaf.training.losses import Loss, cross_entropy, logit_adjusted, prior_of, recipe_loss
from longleaf.training.moments import Labelled
from longleaf.training.solve import solve_class_layer


class ClassLayer:
    def __init__(
        self, layer: nn.Linear, recipe: Recipe, schedule: Schedule, targets: np.ndarray, checkpoint: Checkpoint
    ) -> None:
        self.layer, self.recipe, self.checkpoint = layer, recipe, checkpoint
        self.is_solved = recipe.classifier_retraining != "none" or recipe.optimiser == "lbfgs"
        counts = np.bincount(targets)
        objectives: dict[str, tuple[Loss, np.ndarray | None]] = {
            "logit-adjusted": (logit_adjusted, None),
            "balanced": (cross_entropy, 1 / counts),
            "none": (recipe_loss(recipe), schedule.seen_per_class / counts),
        }
        self._loss, self._class_weights = objectives[recipe.classifier_retraining]
        self._learned = _prior_learned(recipe) * prior_of(schedule.seen_per_class).log().numpy()
        self.lean = np.zeros_like(self._learned) if recipe.even_prior else self._learned

    def settle(self, photos: Labelled, *, after_round: Callable[[int, float], object] | None = None) -> None:
        """Leave the logits carrying the log-prior `lean`. A layer that is not solved is settled only once."""
        if self.is_solved:
            share = self.recipe.discriminant_share
            discriminant = Discriminant(photos) if share else None

            def finish_round(seen: int, loss: float) -> None:
                if discriminant:
                    discriminant.blend_into(self.layer, share, self._learned)
                if after_round:
                    after_round(seen, loss)

            solve_class_layer(
                self.layer,
                photos,
                loss=self._loss,
                penalty=self.recipe.class_layer_penalty,
                class_weights=self._class_weights,
                after_round=finish_round,
                every_round=after_round is not None,
                checkpoint=self.checkpoint,
            )
        self.layer.bias.data -= torch.from_numpy(self._learned - self.lean).to(self.layer.bias.device)

    @torch.no_grad()
    def guesses(self, features: Tensor) -> np.ndarray:
        return torch.cat([self.layer(batch).argmax(1) for batch in features.split(1024)]).cpu().numpy()


def _prior_learned(recipe: Recipe) -> float:
    """How much of the schedule's log-prior ends up in the logits. A user's own loss is left as it is."""
    if recipe.classifier_retraining != "none" or not isinstance(recipe.loss, str):
        return 0.0
    return {"cross-entropy": 1.0, "focal": 1.0, "logit-adjusted": 1 - recipe.tau, "class-weighted": 0.0}[recipe.loss]

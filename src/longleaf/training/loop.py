"""The one training loop. Strategies differ only in the schedule that it is given."""

import copy
import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.balance import Schedule
from longleaf.errors import TrainingError
from longleaf.inference.device import mixed_precision, to_device
from longleaf.models import Network, NonLocalBlock
from longleaf.progress import bar
from longleaf.recipes import Recipe
from longleaf.training.augment import AUGMENTATIONS
from longleaf.training.curve import Curve
from longleaf.training.losses import prior_of, recipe_loss
from longleaf.training.photos import Photos

_WARM_UP = 0.1


def tune(network: Network, recipe: Recipe, schedule: Schedule, train: Photos, val: Photos, curve: Curve) -> None:
    device, size = network.mean.device, round(recipe.image_size * recipe.tuning_scale)
    augment, loss_of, prior = AUGMENTATIONS[recipe.augmentation], recipe_loss(recipe), prior_of(schedule.seen_per_class)
    optimiser, prior = _optimiser(network, recipe), prior.to(device)
    tuned = optimiser.param_groups[0]["params"] if recipe.tuning_kept < 1 else []
    pretrained = [parameter.detach().clone() for parameter in tuned]
    steps = schedule.steps(recipe.batch_size)
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, partial(_rate, steps=steps, shape=recipe.rate_schedule))
    if recipe.curve_photos and recipe.keep == "last":
        val = val.sample(recipe.curve_photos)
    checked = val.targets[: 0 if recipe.validate_every == "never" else None]
    pass_ends = set(itertools.accumulate(schedule.sizes))

    batches, ahead = itertools.tee(_batches(schedule, recipe.batch_size))
    pixel_batches = train.cache.batches(train.rows[batch] for batch in ahead)
    seen, losses, best_score, best_weights = 0, [], -1.0, None
    _start_training(network)
    with bar("Training", schedule.photos_seen) as advance:
        for step, (batch, pixels) in enumerate(zip(batches, pixel_batches, strict=True)):
            inputs, targets = to_device(pixels, device), torch.from_numpy(train.targets[batch]).to(device)
            if len(batch) == 1:  # batch norm needs two photos, so show two views of it
                inputs, targets = inputs.repeat(2, 1, 1, 1), targets.repeat(2)
            inputs = augment(inputs, size, np.random.default_rng([recipe.seed, step]))
            with mixed_precision(device):
                features = network.features(inputs)
            loss = loss_of(network.classify(features.float()), targets, prior).mean()
            loss.backward()
            if recipe.clip_norm:
                nn.utils.clip_grad_norm_(network.parameters(), recipe.clip_norm)
            optimiser.step()
            optimiser.zero_grad()
            rates.step()
            losses.append(loss.detach())
            seen += len(batch)
            advance(len(batch))

            if step % 20 == 0:  # looking at the loss makes a GPU wait
                check_finite(loss)
            ends_epoch = seen % len(train) < len(batch) or step == steps - 1
            if seen in pass_ends if recipe.validate_every == "pass" else ends_epoch:
                mean_loss = check_finite(torch.stack(losses).mean())
                score = curve.add(seen, mean_loss, checked, partial(val.guesses, network, size=size))
                if recipe.keep == "best" and score is not None and score >= best_score:
                    best_score, best_weights = score, copy.deepcopy(network.state_dict())
                losses.clear()
                _start_training(network)
    if best_weights:
        network.load_state_dict(best_weights)
    for parameter, start in zip(tuned, pretrained, strict=True):
        parameter.data.lerp_(start, 1 - recipe.tuning_kept)
    network.eval()


def check_finite(loss: Tensor) -> float:
    if not math.isfinite(value := loss.item()):
        raise TrainingError("The loss is no longer a number. Lower learning_rate, or set clip_norm = 1, in the recipe.")
    return value


def _batches(schedule: Schedule, batch_size: int) -> Iterator[np.ndarray]:
    """Batches of near-equal size, so that no pass ends on a noisy few photos."""
    for indices in schedule:
        yield from np.array_split(indices, -(-len(indices) // batch_size))


def _optimiser(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    """Freeze the backbone but for its last layers, and optimise the rest."""
    new_parts = [network.neck, network.class_layer, *(m for m in network.modules() if isinstance(m, NonLocalBlock))]
    new = [parameter for part in new_parts for parameter in part.parameters()]
    new_ids = set(map(id, new))
    pretrained = [parameter for parameter in network.backbone.parameters() if id(parameter) not in new_ids]
    tuned = pretrained[round(len(pretrained) * (1 - recipe.tuned_share)) :]
    network.requires_grad_(False)
    for parameter in (*tuned, *new):
        parameter.requires_grad_()
    groups = [{"params": tuned, "lr": recipe.learning_rate}, {"params": new, "lr": recipe.head_learning_rate}]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.momentum, weight_decay=recipe.weight_decay)
    return torch.optim.AdamW(groups, betas=(recipe.momentum, 0.999), weight_decay=recipe.weight_decay, foreach=True)


def _start_training(network: Network) -> None:
    """Frozen batch norms keep their pretrained statistics."""
    network.train()
    for module in network.modules():
        own = list(module.parameters(recurse=False))
        if hasattr(module, "running_mean") and own and not any(parameter.requires_grad for parameter in own):
            module.eval()


def _rate(step: int, *, steps: int, shape: str) -> float:
    if shape == "constant":
        return 1.0
    return min(1.0, (step + 1) / (_WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2

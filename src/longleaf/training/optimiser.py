"""Which weights train, and how fast."""

import math

import torch

from longleaf.models import Network, NonLocalBlock
from longleaf.recipes import Recipe

_WARM_UP = 0.1


def make_optimiser(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    """Freeze the backbone but for its last layers. The first group of weights is pretrained, the second new."""
    new_parts = [network.neck, network.class_layer, *(m for m in network.modules() if isinstance(m, NonLocalBlock))]
    new = [parameter for part in new_parts for parameter in part.parameters()]
    new_ids = set(map(id, new))
    pretrained = [parameter for parameter in network.backbone.parameters() if id(parameter) not in new_ids]
    tuned = pretrained[round(len(pretrained) * (1 - recipe.tuned_share)) :]
    network.requires_grad_(False)
    for parameter in (*tuned, *new):
        parameter.requires_grad_()
    groups = [{"params": tuned}, {"params": new}]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.momentum, weight_decay=recipe.weight_decay)
    return torch.optim.AdamW(groups, betas=(recipe.momentum, 0.999), weight_decay=recipe.weight_decay, foreach=True)


def set_rates(optimiser: torch.optim.Optimizer, recipe: Recipe, step: int, steps: int) -> None:
    share = 1.0
    if recipe.rate_schedule == "cosine":
        share = min(1.0, (step + 1) / (_WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
    for group, rate in zip(optimiser.param_groups, (recipe.learning_rate, recipe.head_learning_rate), strict=True):
        group["lr"] = rate * share


def training_mode(network: Network) -> None:
    """Frozen batch norms keep their pretrained statistics."""
    network.train()
    for module in network.modules():
        own = list(module.parameters(recurse=False))
        if hasattr(module, "running_mean") and own and not any(parameter.requires_grad for parameter in own):
            module.eval()

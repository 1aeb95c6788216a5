"""The encoder that a recipe starts from."""

import torch

from longleaf.backbones.build import create_backbone, is_plain_transformer
from longleaf.encoding import Encoder, new_encoder
from longleaf.recipes import Recipe
from longleaf.recipes.resolve import Backbone, resolve
from longleaf.training.optimiser import tuned_blocks


def start_encoder(recipe: Recipe, *, refusing: bool = True) -> tuple[Recipe, Encoder]:
    """The recipe as it will run, and its encoder before any tuning. `refusing` is that of `resolve`."""
    torch.manual_seed(recipe.seed)
    backbone = create_backbone(recipe.backbone, recipe.image_size, recipe.weights)
    is_transformer = is_plain_transformer(backbone)
    facts = Backbone(is_transformer, has_frozen_trunk=is_transformer and bool(tuned_blocks(backbone, recipe)))
    recipe = resolve(recipe, facts, refusing=refusing)
    return recipe, new_encoder(recipe, backbone)

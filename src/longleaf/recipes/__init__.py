"""A recipe is every setting of a run, as one typed value that a TOML file can hold. No PyTorch."""

from longleaf.recipes.files import RECIPES, RecipeSource, load_recipe, recipe_toml
from longleaf.recipes.recipe import LOSS_NAMES, Recipe

__all__ = ["LOSS_NAMES", "RECIPES", "Recipe", "RecipeSource", "load_recipe", "recipe_toml"]

"""A recipe is every setting of a run, as one typed value that a TOML file can hold. No PyTorch."""

from longleaf.recipes.loading import RECIPES, RecipeSource, load_recipe
from longleaf.recipes.recipe import Recipe

__all__ = ["RECIPES", "Recipe", "RecipeSource", "load_recipe"]

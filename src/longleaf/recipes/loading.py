"""Reading a recipe by its name, from a TOML file, or from settings typed on a command line."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

import tomli_w

from longleaf.errors import InputError, unknown_name
from longleaf.recipes.recipe import Recipe
from longleaf.recipes.settings import Settings
from longleaf.storage.files import PathLike, read_text

RECIPES = ("fast", "default", "accurate", "ymuft-paper", "plantclef-paper")
RecipeSource = PathLike | Recipe


def load_recipe(source: RecipeSource = "default", **settings: Unpack[Settings]) -> Recipe:
    """Read a recipe, and change some of its settings.

    Args:
        source: `fast`, `default`, `accurate`, `ymuft-paper`, `plantclef-paper`, a TOML file, or a `Recipe`.
        **settings: Values that take the place of the recipe's own.

    Returns:
        The recipe.

    Examples:
        >>> load_recipe("fast", image_size=168).image_size
        168
    """
    if settings.get("weights") is not None:
        settings["weights"] = _weights(settings["weights"], Path())
    if isinstance(source, str) and (source.lower() in RECIPES or not _looks_like_file(source)):
        source = _named(source)
    return (source if isinstance(source, Recipe) else _from_file(Path(source))).changed(**settings)


def settings_toml(settings: Mapping[str, Any]) -> str:
    return tomli_w.dumps(settings)


def parse_settings(assignments: Iterable[str]) -> dict[str, str]:
    """Settings as typed on a command line, each `name=value`. The recipe gives the values their types."""
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"Write a setting as name=value, not '{assignment}'.")
        if _setting_name(name) not in Recipe.model_fields:
            raise unknown_name("setting", name, Recipe.model_fields)
        settings[_setting_name(name)] = value.strip().strip("'\"")
    return settings


def _weights(written: object, folder: Path) -> str:
    """A file's path is made absolute, so that `recipe.toml` still finds it from the run folder."""
    text = str(written).strip()
    if text.lower() in ("pretrained", "random"):
        return text.lower()
    return os.path.abspath(folder / os.path.expanduser(text))


def _looks_like_file(name: str) -> bool:
    return "." in name or os.sep in name or os.path.isfile(name)


def _named(name: str) -> Recipe:
    if name.lower() not in RECIPES:
        raise unknown_name("recipe", name, RECIPES)
    if name.lower() == "default":
        return Recipe()
    return _from_file(Path(__file__).with_name(f"{name.lower()}.toml")).with_chosen(set())


def _from_file(path: Path) -> Recipe:
    text = read_text(path, most_mb=1)
    try:
        written = tomllib.loads(text)
        if not written:
            raise InputError("it holds no setting.")
        settings = {_setting_name(key): value for key, value in written.items()}
        if len(settings) < len(written):
            raise InputError("a setting is given twice, in two spellings.")
        if "weights" in settings:
            settings["weights"] = _weights(settings["weights"], path.parent)
        return _named(str(settings.pop("base", "default")).strip()).changed(**settings)
    except (tomllib.TOMLDecodeError, InputError, RecursionError) as error:
        raise InputError(f"In the recipe {path}: {error}") from None


def _setting_name(written: str) -> str:
    return written.strip().lower().replace("-", "_").replace(" ", "_")

"""`longleaf demo`: a whole run on leaves that it draws itself."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from longleaf.errors import InputError
from longleaf.progress import remark
from longleaf.recipes import RecipeSource
from longleaf.recipes.settings import Settings
from longleaf.storage.files import PathLike, unused_path
from longleaf.storage.output_record import locked, own_outputs
from longleaf.storage.outputs import Outputs
from longleaf.training.checkpoint import remove_checkpoint
from longleaf.workflows.predict import predict
from longleaf.workflows.runs import Run, check_run_folder
from longleaf.workflows.train import train

NOTE = "These leaves are drawn by Longleaf, not photographed. The scores say nothing about real plants."
_TRAINING = "drawn-leaves"
_NEW = "new-leaves"
_ANSWERS = "answers.csv"
_SIDE = 192  # pixels
_CANVAS = 2 * _SIDE  # a leaf is drawn large and shrunk, which smooths its edges


def demo(
    out: PathLike | None = None,
    *,
    recipe: RecipeSource = "fast",
    device: str = "auto",
    overwrite: bool = False,
    **settings: Unpack[Settings],
) -> Run:
    """Draw an imbalanced set of leaves, train on it, and name some new ones.

    Args:
        out: The folder for the leaves, the run and `answers.csv`. By default a new one, `longleaf-demo`.
        recipe: A name, a TOML file or a `Recipe`.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        overwrite: Replace files that Longleaf would otherwise keep; never an input or a photo.
        **settings: Changes to the recipe.

    Returns:
        The finished run.
    """
    folder = unused_path(Path("longleaf-demo")) if out is None else Path(out).expanduser()
    with locked(folder):
        check_run_folder(folder, resume=False, overwrite=overwrite)
        names = os.listdir(folder)
        if not overwrite and (foreign := {_TRAINING, _NEW}.intersection(names) - own_outputs(folder, names)):
            raise InputError(f"{folder} already holds {min(foreign)}. Choose another --out, or add --overwrite.")
        leaves = {f"{_TRAINING}/{name}": leaf for name, leaf in draw_collection().items()}
        new_leaves = {f"{_NEW}/{name}": leaf for name, leaf in draw_collection(share=0.05, seed=1).items()}
        outputs = Outputs(folder, "demo", overwrite=overwrite)
        outputs.reserve([*leaves, *new_leaves])
        Outputs(folder, "predict", overwrite=overwrite).reserve([_ANSWERS])
        remark(NOTE)
        try:
            _save(leaves, outputs)
            run = train(
                folder / _TRAINING, folder, recipe=recipe, device=device, overwrite=overwrite, note=NOTE, **settings
            )
        except BaseException:
            if not overwrite:  # so that the same command can be tried again
                remove_checkpoint(folder)
                for name in leaves:
                    outputs.discard(name)
            raise
        _save(new_leaves, outputs)
        tally = predict(run, folder / _NEW, folder / _ANSWERS, device=device, overwrite=overwrite)
    return replace(run, kept_as=run.kept_as | tally.get("kept_as", {}))


def _save(leaves: dict[str, Image.Image], outputs: Outputs) -> None:
    for name, leaf in leaves.items():
        with outputs.writing(name) as file:
            leaf.save(file, "JPEG", quality=90)


@dataclass(frozen=True)
class Species:
    photos: int
    width: float  # against its length
    widest_at: float = 0.5
    teeth: int = 0
    tooth_depth: float = 0.0
    spots: int = 0


SPECIES = {
    "Oval leaf": Species(130, 0.27),
    "Narrow leaf": Species(60, 0.15),
    "Toothed leaf": Species(35, 0.27, teeth=16, tooth_depth=0.10),
    "Spade leaf": Species(24, 0.30, widest_at=0.36),
    "Lobed leaf": Species(14, 0.32, teeth=5, tooth_depth=0.35),
    "Spotted leaf": Species(10, 0.27, spots=4),
}


def draw_collection(*, share: float = 1.0, seed: int = 0) -> dict[str, Image.Image]:
    """A share of each species' leaves, by their paths in a folder for each species."""
    rng = np.random.default_rng(seed)
    return {
        f"{name}/drawn-{number + 1:03}.jpg": draw_leaf(species, rng)
        for name, species in SPECIES.items()
        for number in range(max(1, round(species.photos * share)))
    }


def draw_leaf(species: Species, rng: np.random.Generator) -> Image.Image:
    soil = rng.normal((120, 98, 74), 10) + rng.normal(0, 18, (24, 24, 1))
    image = Image.fromarray(soil.clip(0, 255).astype(np.uint8)).resize((_CANVAS, _CANVAS), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(image)
    heading = rng.uniform(0.62, 0.85) * _CANVAS * np.exp(2j * np.pi * rng.random())
    centre, bend = complex(*rng.uniform(0.43, 0.57, 2)) * _CANVAS, rng.normal(0, 0.15)
    width, widest_at = species.width * rng.normal(1, 0.13), species.widest_at + rng.normal(0, 0.04)

    def half_width(along: np.ndarray) -> np.ndarray:
        blade = np.sin(np.pi * along ** (np.log(0.5) / np.log(widest_at))).clip(0) ** 0.9
        return width * blade * (1 - species.tooth_depth * np.abs(np.sin(np.pi * species.teeth * along)))

    def points(along: np.ndarray, across: np.ndarray) -> list[tuple[float, float]]:
        places = centre + heading * (along - 0.5 + 1j * (across + bend * (along - 0.5) ** 2))
        return [(place.real, place.imag) for place in places]

    green = rng.normal((72, 132, 58), 13).clip(0, 205).astype(int)
    vein, along = tuple(green + 45), np.linspace(0, 1, 200)
    pen.polygon(points(along, half_width(along)) + points(along, -half_width(along))[::-1], tuple(green))
    pen.line(points(along * 1.08 - 0.12, along * 0), vein, 4)
    for start in np.linspace(0.1, 0.7, 6):
        ends = np.array([start, start + 0.13])
        for side in (-0.75, 0.75):
            pen.line(points(ends, half_width(ends) * [0, side]), vein, 2)
    spots = rng.uniform(0.2, 0.8, rng.poisson(species.spots) + bool(species.spots))
    for place in points(spots, half_width(spots) * rng.uniform(-0.7, 0.7, len(spots))):
        pen.circle(place, rng.uniform(5, 10), (92, 58, 30), (190, 180, 70), 2)
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5))).resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)

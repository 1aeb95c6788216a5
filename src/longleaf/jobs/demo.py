"""`longleaf demo`."""

import itertools
import os
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from PIL import Image

from longleaf.drawing import draw_collection
from longleaf.errors import InputError
from longleaf.files import PathLike
from longleaf.jobs.predict import predict
from longleaf.jobs.runs import Run, check_run_folder
from longleaf.jobs.train import train
from longleaf.outputs import Outputs, locked, own_outputs
from longleaf.progress import remark
from longleaf.recipes import RecipeSource
from longleaf.recipes.keywords import Settings
from longleaf.training.checkpoint import remove_checkpoint

NOTE = "These leaves are drawn by Longleaf, not photographed. The scores say nothing about real plants."
_TRAINING, _NEW, _ANSWERS = "drawn-leaves", "new-leaves", "answers.csv"


def demo(
    out: PathLike | None = None,
    *,
    recipe: RecipeSource = "fast",
    device: str = "auto",
    overwrite: bool = False,
    **settings: Unpack[Settings],
) -> Run:
    """Draw an imbalanced set of leaves, train on it, and name some new ones. `settings` go to `train`."""
    names = itertools.chain(["longleaf-demo"], (f"longleaf-demo-{number}" for number in itertools.count(2)))
    folder = (
        Path(out).expanduser() if out is not None else next(Path(name) for name in names if not Path(name).exists())
    )
    with locked(folder):
        check_run_folder(folder, resume=False, overwrite=overwrite)
        if not overwrite:
            _check_leaf_folders(folder)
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


def _check_leaf_folders(folder: Path) -> None:
    names = os.listdir(folder)
    if foreign := {_TRAINING, _NEW}.intersection(names) - own_outputs(folder, names):
        raise InputError(f"{folder} already holds {min(foreign)}. Choose another --out, or add --overwrite.")


def _save(leaves: dict[str, Image.Image], outputs: Outputs) -> None:
    for name, leaf in leaves.items():
        with outputs.writing(name) as file:
            leaf.save(file, "JPEG", quality=90)

"""`longleaf demo`."""

import itertools
import shutil
from pathlib import Path
from typing import Any

from longleaf.drawing import draw_collection
from longleaf.files import PathLike, check_output_folder
from longleaf.jobs.predict import predict
from longleaf.jobs.train import RUN_FILES, Run, train
from longleaf.progress import remark
from longleaf.recipes import RecipeSource
from longleaf.training.checkpoint import CHECKPOINT_FOLDER

NOTE = "These leaves are drawn by Longleaf, not photographed. The scores say nothing about real plants."
_TRAINING, _NEW, _ANSWERS = "drawn-leaves", "new-leaves", "answers.csv"


def demo(out: PathLike | None = None, *, recipe: RecipeSource = "fast", **settings: Any) -> Run:
    """Draw an imbalanced set of leaves, train on it, and name some new ones. `settings` go to `train`."""
    names = itertools.chain(["longleaf-demo"], (f"longleaf-demo-{number}" for number in itertools.count(2)))
    folder = (
        Path(out).expanduser() if out is not None else next(Path(name) for name in names if not Path(name).exists())
    )
    check_output_folder(folder, outputs=[*RUN_FILES, CHECKPOINT_FOLDER, _TRAINING, _NEW, _ANSWERS])
    remark(NOTE)
    try:
        draw_collection(folder / _TRAINING)
        run = train(folder / _TRAINING, folder, recipe=recipe, note=NOTE, **settings)
    except BaseException:
        for made in (_TRAINING, CHECKPOINT_FOLDER):  # so that the same command can be tried again
            shutil.rmtree(folder / made, ignore_errors=True)
        raise
    draw_collection(folder / _NEW, share=0.05, seed=1)
    predict(run, folder / _NEW, folder / _ANSWERS, device=settings.get("device", "auto"))
    return run

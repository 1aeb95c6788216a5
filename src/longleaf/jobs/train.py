"""`longleaf train`."""

import os
import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from longleaf.collection import Data, Links, PixelCache, Split, read_collection
from longleaf.collection.scan import scan
from longleaf.collection.splits.record import split_table
from longleaf.collection.tables.columns import take_columns
from longleaf.collection.tables.read import short_name
from longleaf.collection.tables.sheets import write_csv
from longleaf.errors import InputError
from longleaf.files import PathLike, write_json, write_text
from longleaf.inference.device import choose_device
from longleaf.jobs.splits import clean_as, split_as
from longleaf.models import MODEL_FILE, save_model
from longleaf.models.backbones import create_backbone
from longleaf.outputs import Outputs, locked
from longleaf.progress import remark
from longleaf.recipes import Recipe, RecipeSource, load_recipe, recipe_toml
from longleaf.report.scores import write_score_report
from longleaf.training import Fitted, fit, ranks, resolve, sized_for
from longleaf.training.checkpoint import Checkpoint, checkpointed, is_unfinished, remove_checkpoint

RUN_FILES = (MODEL_FILE, "recipe.toml", "split.csv", "metrics.json", "report.html")


@dataclass(frozen=True)
class Run:
    """A finished run. `longleaf.load` takes it as it takes the folder."""

    folder: Path
    metrics: dict[str, Any]
    kept_as: dict[str, str] = field(default_factory=dict)  # where a file went that could not take its own name

    def __fspath__(self) -> str:
        return self.kept_as.get(MODEL_FILE, str(self.folder))

    def __repr__(self) -> str:
        return f"Run('{self.folder}', macro_f1={self.metrics['macro_f1']})"


def train(
    data: Data,
    out: PathLike,
    *,
    recipe: RecipeSource = "default",
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    note: str = "",
    **settings: Any,
) -> Run:
    """Train on a folder, table or data frame, and write the model and its report into the folder `out`.

    `settings` are any of the recipe's, such as `epochs=10` or `strategy="ymuft"`, and the table options
    `path_column`, `label_column`, `group_column`, `observation_column` and `root`. `resume` goes on
    with the unfinished run in `out`, if there is one. `overwrite` replaces any other run there.
    `note` heads the report.
    """
    started, folder = time.perf_counter(), Path(out).expanduser()
    columns = take_columns(settings)
    recipe_source = recipe
    recipe = sized_for(choose_device(device), load_recipe(recipe, **settings))
    with locked(folder) if ranks.is_first() else nullcontext():
        check_run_folder(folder, resume=resume, overwrite=overwrite)
        collection = read_collection(data, columns, merge_names=recipe.merge_names)
        outputs = Outputs(folder, "train", overwrite=overwrite)
        if ranks.is_first():
            outputs.reserve(RUN_FILES, inputs=[data, *collection.sources, recipe_source, recipe.weights])
        # One class, or too small a budget, is refused at once.
        recipe.schedule(split_as(recipe, collection).training_targets)
        recipe, backbone = start_backbone(recipe)

        with ranks.joined(device) as hardware:
            cache = PixelCache(collection.paths.tolist(), recipe.image_size, budget_gb=recipe.cache_gb)
            scanned = scan(collection, cache)
            split = split_as(recipe, clean_as(recipe, scanned.collection, scanned.links), scanned.links)
            if why := split.collection.why_dropped():
                remark(f"Not used: {why}.")
            if not resume:
                remove_checkpoint(folder)
                ranks.wait_for_all()
            with checkpointed(folder, recipe, split.collection, scanned.thumbnails) as checkpoint:
                fitted = fit(split, scanned.thumbnails, cache, recipe, backbone, hardware, checkpoint)
                fitted.metrics["seconds"]["total"] = checkpoint.earlier_seconds + time.perf_counter() - started
                if ranks.rank() > 0:
                    return Run(folder, fitted.metrics)
                return write_run(
                    outputs, checkpoint, fitted, recipe, split, scanned.links, title=short_name(data), note=note
                )


def check_run_folder(folder: Path, *, resume: bool, overwrite: bool) -> None:
    """A run is hours of work, so it is not replaced unasked even though Longleaf wrote it."""
    if overwrite:
        return
    if is_unfinished(folder):
        if not resume:
            raise InputError(
                f"{folder} holds an unfinished run. Go on with it with --resume, start again with --overwrite, "
                "or choose another --out."
            )
    elif os.path.exists(folder / MODEL_FILE):
        raise InputError(
            f"{folder} already holds a run, which Longleaf will not overwrite. "
            "Choose another --out, or add --overwrite."
        )


def start_backbone(recipe: Recipe) -> tuple[Recipe, Any]:
    torch.manual_seed(recipe.seed)
    backbone = create_backbone(recipe.backbone, recipe.image_size, recipe.weights)
    return resolve(recipe, backbone), backbone


def write_run(
    outputs: Outputs,
    checkpoint: Checkpoint,
    fitted: Fitted,
    recipe: Recipe,
    split: Split,
    links: Links,
    *,
    title: str,
    note: str = "",
) -> Run:
    collection = fitted.collection
    copies = np.bincount(links.copies[collection.usable])
    metrics = fitted.metrics | {
        "split_sizes": {name: int(collection.in_split(name).sum()) for name in ("train", "val", "test", "dropped")},
        "copies": int(copies[copies > 1].sum()),
        "merged_names": collection.merged_names(),
        "skipped": collection.skipped(),
        "remarks": [*collection.remarks, *split.grouping],
        "why_unmeasured": split.why_unmeasured,
        "recipe": recipe.settings(),
    }
    checkpoint.mark_unfinished()  # so that a disk that fills from here on leaves a run to resume
    with outputs.writing(MODEL_FILE) as file:
        save_model(fitted.model, file)
    with outputs.writing("recipe.toml") as file:
        write_text(file, recipe_toml(recipe))
    with outputs.writing("split.csv") as file:
        write_csv(file, *split_table(collection))
    with outputs.writing("metrics.json") as file:
        write_json(file, metrics)
    with outputs.writing("report.html") as file:
        write_score_report(file, metrics, collection, fitted.predictions, title=title, note=note)
    return Run(outputs.folder, metrics, outputs.kept_as)

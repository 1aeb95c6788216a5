"""`longleaf train`."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from longleaf.collection import Data, Links, PixelCache, read_collection
from longleaf.collection.scan import scan
from longleaf.collection.splits.record import split_table
from longleaf.collection.tables.columns import take_columns
from longleaf.collection.tables.read import short_name
from longleaf.collection.tables.sheets import write_csv
from longleaf.errors import InputError
from longleaf.files import PathLike, check_output_folder, write_json, write_text
from longleaf.inference.device import choose_device
from longleaf.jobs.splits import clean_as, split_as
from longleaf.models import MODEL_FILE, save_model
from longleaf.models.backbones import create_backbone
from longleaf.progress import remark
from longleaf.recipes import Recipe, RecipeSource, load_recipe, recipe_toml
from longleaf.report.scores import write_score_report
from longleaf.training import Fitted, fit, ranks, resolve, sized_for
from longleaf.training.checkpoint import IDENTITY_FILE, checkpointed

RUN_FILES = (MODEL_FILE, "recipe.toml", "split.csv", "metrics.json", "report.html")


@dataclass(frozen=True)
class Run:
    """A finished run. `longleaf.load` takes it as it takes the folder."""

    folder: Path
    metrics: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run('{self.folder}', macro_f1={self.metrics['macro_f1']})"


def train(
    data: Data,
    out: PathLike,
    *,
    recipe: RecipeSource = "default",
    device: str = "auto",
    resume: bool = False,
    note: str = "",
    **settings: Any,
) -> Run:
    """Train on a folder, table or data frame, and write the model and its report into the folder `out`.

    `settings` are any of the recipe's, such as `epochs=10` or `strategy="ymuft"`, and the table options
    `path_column`, `label_column`, `group_column`, `observation_column` and `root`. `resume` goes on
    with the unfinished run in `out`, if there is one. `note` heads the report.
    """
    started, folder = time.perf_counter(), Path(out).expanduser()
    columns = take_columns(settings)
    recipe = sized_for(choose_device(device), load_recipe(recipe, **settings))
    unfinished = (folder / IDENTITY_FILE).exists()
    if unfinished and not resume:
        raise InputError(f"{folder} holds an unfinished run. Go on with it with --resume, or choose another --out.")
    # An unfinished run may have been stopped while it wrote its files.
    check_output_folder(folder, outputs=[] if unfinished else RUN_FILES)
    collection = read_collection(data, columns, merge_names=recipe.merge_names)
    recipe.schedule(split_as(recipe, collection).training_targets)  # one class or too small a budget is refused at once
    recipe, backbone = start_backbone(recipe)

    with ranks.joined(device) as hardware:
        cache = PixelCache(collection.paths.tolist(), recipe.image_size, budget_gb=recipe.cache_gb)
        scanned = scan(collection, cache)
        split = split_as(recipe, clean_as(recipe, scanned.collection, scanned.links), scanned.links)
        if why := split.collection.why_dropped():
            remark(f"Not used: {why}.")
        with checkpointed(folder, recipe, split.collection, scanned.thumbnails) as checkpoint:
            fitted = fit(split, scanned.thumbnails, cache, recipe, backbone, hardware, checkpoint)
            fitted.metrics["seconds"]["total"] = checkpoint.earlier_seconds + time.perf_counter() - started
            if ranks.rank() > 0:
                return Run(folder, fitted.metrics)
            # Another run may have finished there meanwhile.
            check_output_folder(folder, outputs=[] if unfinished else RUN_FILES)
            return write_run(folder, fitted, recipe, scanned.links, title=short_name(data), note=note)


def start_backbone(recipe: Recipe) -> tuple[Recipe, Any]:
    torch.manual_seed(recipe.seed)
    backbone = create_backbone(recipe.backbone, recipe.image_size, recipe.weights)
    return resolve(recipe, backbone), backbone


def write_run(folder: Path, fitted: Fitted, recipe: Recipe, links: Links, *, title: str, note: str = "") -> Run:
    collection = fitted.collection
    copies = np.bincount(links.copies[collection.usable])
    metrics = fitted.metrics | {
        "split_sizes": {split: int(collection.in_split(split).sum()) for split in ("train", "val", "test", "dropped")},
        "copies": int(copies[copies > 1].sum()),
        "merged_names": collection.merged_names(),
        "skipped": collection.skipped(),
        "recipe": recipe.settings(),
    }
    save_model(fitted.model, folder / MODEL_FILE)
    write_text(folder / "recipe.toml", recipe_toml(recipe))
    write_csv(folder / "split.csv", *split_table(collection))
    write_json(folder / "metrics.json", metrics)
    write_score_report(folder / "report.html", metrics, collection, fitted.predictions, title=title, note=note)
    return Run(folder, metrics)

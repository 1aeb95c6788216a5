"""`longleaf train`."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from longleaf.collection import Data, PixelCache, read_collection, usable
from longleaf.collection.scan import scan
from longleaf.collection.splits.split import training_targets
from longleaf.collection.table import merged_names, reasons, skipped
from longleaf.collection.tables.columns import take_columns
from longleaf.collection.tables.read import short_name
from longleaf.collection.tables.sheets import write_csv
from longleaf.collection.taxonomy import RANKS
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
    table = read_collection(data, columns, merge_names=recipe.merge_names)
    recipe.schedule(training_targets(split_as(recipe, table)))  # one class or too small a budget is refused at once
    recipe, backbone = start_backbone(recipe)

    with ranks.joined(device) as hardware:
        cache = PixelCache(table["path"].tolist(), recipe.image_size, budget_gb=recipe.cache_gb)
        looks = scan(table, cache)
        clean_as(recipe, table)
        table = split_as(recipe, table)
        if why := reasons(table):
            remark(f"Not used: {why}.")
        with checkpointed(folder, recipe, table, looks) as checkpoint:
            fitted = fit(table, looks, cache, recipe, backbone, hardware, checkpoint)
            fitted.metrics["seconds"]["total"] = checkpoint.earlier_seconds + time.perf_counter() - started
            if ranks.rank() > 0:
                return Run(folder, fitted.metrics)
            # Another run may have finished there meanwhile.
            check_output_folder(folder, outputs=[] if unfinished else RUN_FILES)
            return write_run(folder, fitted, recipe, title=short_name(data), note=note)


def start_backbone(recipe: Recipe) -> tuple[Recipe, Any]:
    torch.manual_seed(recipe.seed)
    backbone = create_backbone(recipe.backbone, recipe.image_size, recipe.weights)
    return resolve(recipe, backbone), backbone


def write_run(folder: Path, fitted: Fitted, recipe: Recipe, *, title: str, note: str = "") -> Run:
    table = fitted.table
    metrics = fitted.metrics | {
        "split_sizes": {split: int((table["split"] == split).sum()) for split in ("train", "val", "test", "dropped")},
        "copies": int(usable(table)["copy"].duplicated(keep=False).sum()),
        "merged_names": merged_names(table),
        "skipped": skipped(table),
        "recipe": recipe.settings(),
    }
    save_model(fitted.model, folder / MODEL_FILE)
    write_text(folder / "recipe.toml", recipe_toml(recipe))
    extras = (name for name in ("observation", "group", *RANKS) if (table[name] != "").any())
    columns = ["path", "label", "split", *extras]
    write_csv(folder / "split.csv", columns, table[columns].itertuples(index=False))
    write_json(folder / "metrics.json", metrics)
    write_score_report(folder / "report.html", metrics, table, title=title, note=note)
    return Run(folder, metrics)

"""`longleaf compare`."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from longleaf.collection import Data, Links, PixelCache
from longleaf.collection.scan import scan
from longleaf.collection.tables.columns import take_columns
from longleaf.collection.tables.read import read_with_test, short_name
from longleaf.collection.tables.sheets import write_csv
from longleaf.comparison import Arm, Result, Trial, made_fair, make_arms, make_trials, run_key, summarise
from longleaf.errors import InputError
from longleaf.evaluation.paired import Outcome
from longleaf.files import PathLike, write_json
from longleaf.inference.device import choose_device
from longleaf.jobs.splits import clean_as
from longleaf.jobs.train import RUN_FILES, start_backbone, write_run
from longleaf.models import new_network
from longleaf.outputs import Outputs, locked
from longleaf.progress import remark
from longleaf.recipes import Recipe, RecipeSource
from longleaf.report.comparison import write_comparison_report
from longleaf.training import fit, sized_for
from longleaf.training.checkpoint import checkpointed

_ANSWERS = "answers.json"  # written last, so it also marks a run as finished


def compare(
    data: Data,
    out: PathLike,
    *,
    recipes: Sequence[RecipeSource] = (),
    strategies: Sequence[Any] = (),
    losses: Sequence[Any] = (),
    arms: Sequence[str | Mapping[str, Any]] = (),
    test: Data | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    equal_steps: bool = False,
    device: str = "auto",
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Train several arms on the same splits, seeds and budget, and tell real differences from noise.

    The arms are every recipe with every strategy and loss, then each of `arms`: changes to the first of those. There
    are three `seeds` by default, or one with `folds`. Runs that `out` already holds are reused.
    """
    folder, columns, hardware = Path(out).expanduser(), take_columns(settings), choose_device(device)
    if "recipe" in settings:
        recipes = [settings.pop("recipe"), *recipes]
    seeds = _checked_seeds(seeds, folds, test)
    contenders, turned_off = made_fair(make_arms(recipes, strategies, losses, arms, settings))
    contenders = [Arm(arm.name, sized_for(hardware, arm.recipe)) for arm in contenders]
    base = contenders[0].recipe
    with locked(folder):
        collection = read_with_test(data, test, columns, merge_names=base.merge_names)
        outputs = Outputs(folder, "compare", overwrite=overwrite)
        outputs.reserve(["results.csv", "report.html"], inputs=[data, test, *collection.sources, *recipes])
        # A test split that the user gave is never swapped for another, even if nothing is left of it.
        test_share = 0 if collection.in_split("test").any() else base.test_share or 0.2
        trials = partial(make_trials, recipe=base, folds=folds, test_share=test_share)
        _plan_runs(
            contenders, trials(collection, Links.none(len(collection)), seeds=1), equal_steps
        )  # too small a budget is refused at once
        contenders = [Arm(arm.name, _buildable(arm.recipe)) for arm in contenders]

        cache_for = cache(lambda size: PixelCache(collection.paths.tolist(), size, budget_gb=base.cache_gb))
        scanned = scan(collection, cache_for(base.image_size))
        collection, thumbnails, links = scanned.collection, scanned.thumbnails, scanned.links
        if folds:
            collection = collection.with_split(collection.usable, "")
        runs = _plan_runs(contenders, trials(clean_as(base, collection, links), links, seeds=seeds), equal_steps)

        results: dict[str, list[Result]] = {arm.name: [] for arm in contenders}
        for number, (name, trial, recipe) in enumerate(runs, 1):
            slug = re.sub(r"\W+", "-", name)[:60]
            place = folder / "runs" / f"{slug}-{trial.name}-{run_key(recipe, trial, thumbnails)}"
            finished = (place / _ANSWERS).exists()
            remark(f"Run {number} of {len(runs)}: {name}, {trial.name}{' (already finished)' if finished else ''}")
            if not finished:
                run_files = Outputs(place, "compare", overwrite=overwrite)
                run_files.reserve([*RUN_FILES, _ANSWERS])
                pixels, backbone = cache_for(recipe.image_size), start_backbone(recipe)[1]
                with checkpointed(place, recipe, trial.split.collection, thumbnails) as checkpoint:
                    fitted = fit(trial.split, thumbnails, pixels, recipe, backbone, hardware, checkpoint)
                    write_run(run_files, checkpoint, fitted, recipe, trial.split, links, title=f"{name}, {trial.name}")
                with run_files.writing(_ANSWERS) as file:
                    write_json(file, fitted.predictions[fitted.collection.in_split("test")].tolist())
            results[name].append(_read_result(place, trial))

        rows = [
            {"arm": name, "trial": run.trial.name, **run.figures(), "run": run.folder.relative_to(folder).as_posix()}
            for name, finished_runs in results.items()
            for run in finished_runs
        ]
        with outputs.writing("results.csv") as file:
            write_csv(file, list(rows[0]), (row.values() for row in rows))
        remarks = [*collection.remarks, *runs[0][1].split.grouping]
        summary = summarise(results) | {"turned_off": turned_off, "remarks": remarks}
        with outputs.writing("report.html") as file:
            write_comparison_report(file, summary, results, title=short_name(data), device=device)
        return summary | outputs.summary()


def _checked_seeds(seeds: int | None, folds: int | None, test: Data | None) -> int:
    if folds is not None and test is not None:
        raise InputError("Give --folds or --test, not both: each says which photos to score on.")
    if folds is not None and not 2 <= folds <= 100:
        raise InputError(f"--folds must lie between 2 and 100, not {folds}.")
    if seeds is not None and not 1 <= seeds <= 100:
        raise InputError(f"--seeds must lie between 1 and 100, not {seeds}.")
    return seeds or (1 if folds else 3)


def _buildable(recipe: Recipe) -> Recipe:
    """Find missing weights now, and not hours in, when the last arm's turn comes."""
    recipe, backbone = start_backbone(recipe)
    new_network(recipe, backbone, ["one", "another"])
    return recipe


def _plan_runs(arms: list[Arm], trials: list[Trial], equal_steps: bool) -> list[tuple[str, Trial, Recipe]]:
    runs = []
    for trial in trials:
        recipes = {arm.name: arm.recipe.changed(seed=trial.seed) for arm in arms}
        steps = min(recipe.schedule(trial.training_labels).steps(recipe.batch_size) for recipe in recipes.values())
        runs += [
            (name, trial, recipe.changed(max_steps=steps if equal_steps else None)) for name, recipe in recipes.items()
        ]
    return runs


def _read_result(folder: Path, trial: Trial) -> Result:
    metrics, answers = (json.loads((folder / name).read_bytes()) for name in ("metrics.json", _ANSWERS))
    collection = trial.split.collection
    place = {name: number for number, name in enumerate(collection.class_sizes("train"))}
    tested = np.flatnonzero(collection.in_split("test"))
    truth, guess = (np.array([place[name] for name in names]) for names in (collection.labels[tested], answers))
    return Result(folder, trial, metrics, Outcome(tested, truth, guess))

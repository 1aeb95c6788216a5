"""The commands. Each hands its parameters to the Python function of the same name, and prints the result."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import longleaf
from longleaf.cli import options as o
from longleaf.cli import summaries

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"longleaf {longleaf.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Turn imbalanced plant photos into a classifier that is good on the rare species. To see how: longleaf demo"""


@app.command()
def train(
    data: o.Sources,
    out: o.OutFolder,
    unlabelled: o.Unlabelled = None,
    recipe: o.RecipeName = "default",
    backbone: o.Backbone = None,
    weights: o.Weights = None,
    strategy: o.Strategy = None,
    loss: o.Loss = None,
    epochs: o.Epochs = None,
    image_size: o.ImageSize = None,
    seed: o.Seed = None,
    excess_ratio: o.ExcessRatio = None,
    repeats: o.Repeats = None,
    gamma: o.Gamma = None,
    assignments: o.Set = None,
    repetition_filter: o.RepetitionFilter = None,
    repetition_threshold: o.RepetitionThreshold = None,
    min_class_size: o.MinClassSize = None,
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
    label_level: o.LabelLevel = None,
    group_column: o.GroupColumn = None,
    observation_column: o.ObservationColumn = None,
    root: o.Root = None,
    closed_list: o.ClosedList = None,
    device: o.Device = "auto",
    resume: Annotated[bool, Option("--resume", help="Go on with the unfinished run in the folder.")] = False,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Train a classifier, and write it with a report of how good it is."""
    run = longleaf.train(**o.keywords(locals()))
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process speaks for all
        summaries.show(run.metrics, as_json, summaries.trained(run))


@app.command()
def update(
    run: Annotated[Path, Argument(metavar="RUN", help="The run folder to start from. It is left as it is.")],
    out: o.OutFolder,
    data: Annotated[
        list[Path] | None, Argument(metavar="[DATA]...", help="New photos, corrections, or a colleague's run.")
    ] = None,
    unlabelled: o.Unlabelled = None,
    rename: o.Rename = None,
    drop: Annotated[list[str] | None, Option(metavar="CLASS", help="Forget this class. May be repeated.")] = None,
    as_new: Annotated[
        bool, Option("--as-new", help="Obey DATA even where it repeats what was since corrected, renamed or dropped.")
    ] = False,
    closed_list: o.ClosedList = None,
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
    label_level: o.LabelLevel = None,
    group_column: o.GroupColumn = None,
    observation_column: o.ObservationColumn = None,
    root: o.Root = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Add photos and classes to a run, or correct its labels, in seconds. The old photos are not needed."""
    updated = longleaf.update(**o.keywords(locals()))
    summaries.show(updated.metrics, as_json, summaries.trained(updated))


@app.command()
def predict(
    model: o.ModelPath,
    photos: o.Photos,
    out: Annotated[
        Path | None,
        Option(
            help="A .csv, .xlsx, .tsv or .jsonl file, .geojson for a map, or .txt for PlantCLEF. Else CSV is printed."
        ),
    ] = None,
    format: Annotated[
        str | None, Option(help="csv, xlsx, tsv, jsonl, geojson or plantclef, whatever the file is called.")
    ] = None,
    top_k: Annotated[int | None, Option(help="Give so many candidates. A run file has 100 by default.")] = None,
    all_probabilities: Annotated[bool, Option("--all-probabilities", help="Add a column for each class.")] = False,
    embeddings: Annotated[bool, Option("--embeddings", help="Add the backbone's features.")] = False,
    places: o.Places = False,
    counts: o.Counts = None,
    count_by: o.CountBy = None,
    sort_into: o.SortInto = None,
    must_find: o.MustFind = None,
    recall: o.Recall = None,
    prior: o.Prior = None,
    only: o.Only = None,
    coverage: o.Coverage = 0.9,
    closed_list: o.ClosedList = None,
    with_models: o.With = None,
    pool_models: o.PoolModels = "mean",
    pool_photos: o.PoolPhotos = "mean",
    path_column: o.PathColumn = None,
    observation_column: o.ObservationColumn = None,
    root: o.Root = None,
    device: o.Device = "auto",
    cache_gb: o.CacheGb = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Name the plants in photos."""
    arguments = o.keywords(locals())
    if as_json and out is None:
        raise longleaf.InputError("--json prints a tally, so the answers need --out FILE. Or use --format jsonl.")
    tally = longleaf.predict(**arguments)
    summaries.show(tally, as_json, summaries.predicted(tally, out, counts, sort_into), aside=out is None)


@app.command()
def find(
    model: o.ModelPath,
    photos: o.Photos,
    out: Annotated[Path, Option(help="A .csv or .xlsx file for the ranking.")],
    like: Annotated[
        list[Path] | None, Option(metavar="PHOTO", help="A photo of the plant, or a folder of them. May be repeated.")
    ] = None,
    label: Annotated[str | None, Option(metavar="CLASS", help="Instead of --like: one of the model's classes.")] = None,
    top: Annotated[int | None, Option(metavar="N", help="Write only the best so many.")] = None,
    with_models: o.With = None,
    path_column: o.PathColumn = None,
    root: o.Root = None,
    device: o.Device = "auto",
    cache_gb: o.CacheGb = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Search photos for a plant, even one that the model never learned."""
    search = longleaf.find(**o.keywords(locals()))
    summaries.show(search, as_json, summaries.searched(search, out))


@app.command()
def evaluate(
    model: o.ModelPath,
    data: o.Data,
    out: Annotated[Path | None, Option(help="A folder for a report and its figures, or an .html file.")] = None,
    split: Annotated[str | None, Option(help="Score only this split of DATA, such as test.")] = None,
    against: Annotated[
        Path | None, Option(metavar="MODEL", help="Score this model too, and give the difference.")
    ] = None,
    rename: o.Rename = None,
    must_find: o.MustFind = None,
    recall: o.Recall = None,
    prior: o.Prior = None,
    only: o.Only = None,
    coverage: o.Coverage = 0.9,
    closed_list: o.ClosedList = None,
    with_models: o.With = None,
    pool_models: o.PoolModels = "mean",
    pool_photos: o.PoolPhotos = "mean",
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
    label_level: o.LabelLevel = None,
    group_column: o.GroupColumn = None,
    observation_column: o.ObservationColumn = None,
    root: o.Root = None,
    device: o.Device = "auto",
    cache_gb: o.CacheGb = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Score a model on labelled photos. Those that it learned from are left out."""
    metrics = longleaf.evaluate(**o.keywords(locals()))
    summaries.show(metrics, as_json, summaries.evaluated(metrics, out))


@app.command()
def audit(
    data: o.Data,
    out: o.OutFolder,
    test: o.Test = None,
    check_labels: Annotated[
        bool, Option(help="Also look for wrong labels and strays, which takes most of the time.")
    ] = True,
    backbone: o.Backbone = None,
    weights: o.Weights = None,
    image_size: o.ImageSize = None,
    assignments: o.Set = None,
    repetition_filter: o.RepetitionFilter = None,
    repetition_threshold: o.RepetitionThreshold = None,
    min_class_size: o.MinClassSize = None,
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
    label_level: o.LabelLevel = None,
    group_column: o.GroupColumn = None,
    observation_column: o.ObservationColumn = None,
    root: o.Root = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Find broken files, copies and likely wrong labels, and write a clean table. No photo is changed."""
    result = longleaf.audit(**o.keywords(locals()))
    summaries.show(result, as_json, summaries.audited(result, out))


@app.command()
def plan(
    data: Annotated[Path | None, Argument(metavar="DATA", help="A folder or a table, split as training would.")] = None,
    counts: Annotated[Path | None, Option(help="Instead of DATA: a label,count table of the training photos.")] = None,
    plot: Annotated[Path | None, Option(help="Also draw the plan into a .png, .svg or .pdf file.")] = None,
    recipe: o.RecipeName = "default",
    strategy: o.Strategy = None,
    epochs: o.Epochs = None,
    excess_ratio: o.ExcessRatio = None,
    repeats: o.Repeats = None,
    gamma: o.Gamma = None,
    assignments: o.Set = None,
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
    label_level: o.LabelLevel = None,
    group_column: o.GroupColumn = None,
    observation_column: o.ObservationColumn = None,
    root: o.Root = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Show how imbalanced the classes are, and what a strategy would show the model."""
    result = longleaf.plan(**o.keywords(locals()))
    summaries.show(result, as_json, summaries.planned(result))


@app.command()
def compare(
    data: o.Data,
    out: o.OutFolder,
    recipes: Annotated[list[str] | None, Option("--recipe", help=f"{o.RECIPE_HELP} May be repeated.")] = None,
    strategies: Annotated[list[str] | None, Option("--strategy", help=f"{o.STRATEGY_HELP} May be repeated.")] = None,
    losses: Annotated[list[str] | None, Option("--loss", help=f"{o.LOSS_HELP} May be repeated.")] = None,
    arms: Annotated[
        list[str] | None,
        Option("--arm", metavar="NAME=VALUE,...", help="A further arm: the first, with these changes."),
    ] = None,
    test: o.Test = None,
    folds: Annotated[int | None, Option(help="Cross-validate over so many folds.")] = None,
    seeds: Annotated[int | None, Option(help="How many seeds: 3 by default, or 1 with --folds.")] = None,
    equal_steps: Annotated[bool, Option("--equal-steps", help="Cut every arm to the steps of the shortest.")] = False,
    backbone: o.Backbone = None,
    weights: o.Weights = None,
    epochs: o.Epochs = None,
    image_size: o.ImageSize = None,
    seed: o.Seed = None,
    excess_ratio: o.ExcessRatio = None,
    repeats: o.Repeats = None,
    gamma: o.Gamma = None,
    assignments: o.Set = None,
    path_column: o.PathColumn = None,
    label_column: o.LabelColumn = None,
    label_level: o.LabelLevel = None,
    group_column: o.GroupColumn = None,
    observation_column: o.ObservationColumn = None,
    root: o.Root = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Train recipes, strategies or losses on the same splits and budget, and tell real differences from noise."""
    arguments = o.keywords(locals())
    for name in ("recipes", "strategies", "losses"):
        arguments[name] = [part for value in arguments.get(name, ()) for part in value.split(",")]
    summary = longleaf.compare(**arguments)
    summaries.show(summary, as_json, summaries.compared(summary, out))


@app.command()
def explain(
    model: o.ModelPath,
    photos: o.Photos,
    out: o.OutFolder,
    label: Annotated[str | None, Option(help="Show the evidence for this class, not for the answer.")] = None,
    path_column: o.PathColumn = None,
    root: o.Root = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Draw where in each photo the model finds its evidence."""
    rows = longleaf.explain(**o.keywords(locals()))
    summaries.show({"photos": rows}, as_json, summaries.explained(rows, out))


@app.command()
def export(
    model: o.ModelPath,
    out: Annotated[Path, Option(help="The file to write, such as model.onnx, or the app's folder.")],
    format: Annotated[str, Option(help="onnx, or app for a phone.")] = "onnx",
    int8: Annotated[bool, Option("--int8", help="Store the weights in 8 bits, for a quarter of the size.")] = False,
    runtime: Annotated[
        Path | None, Option(help="A folder with ONNX Runtime Web, which the app otherwise downloads.", metavar="DIR")
    ] = None,
    prior: o.Prior = None,
    only: o.Only = None,
    coverage: o.Coverage = 0.9,
    closed_list: o.ClosedList = None,
    with_models: o.With = None,
    pool_models: o.PoolModels = "mean",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Write one ONNX file that needs no PyTorch, or an app for a phone that needs no signal."""
    result = longleaf.export(**o.keywords(locals()))
    summaries.show(result, as_json, summaries.exported(result))


@app.command()
def serve(
    model: o.ModelPath,
    host: Annotated[str, Option(help="0.0.0.0 lets a phone on your network in, with a token.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any free port.", min=0, max=65535)] = 8000,
    prior: o.Prior = None,
    only: o.Only = None,
    coverage: o.Coverage = 0.9,
    closed_list: o.ClosedList = None,
    with_models: o.With = None,
    pool_models: o.PoolModels = "mean",
    pool_photos: o.PoolPhotos = "mean",
    device: o.Device = "auto",
    as_json: o.Json = False,
) -> None:
    """Answer photos on a web page made for a phone, and through a JSON API."""
    longleaf.serve(
        **o.keywords(locals()), ready=lambda url: summaries.show({"url": url}, as_json, summaries.served(url))
    )


@app.command()
def review(
    photos: o.Photos,
    labels: Annotated[Path, Option(metavar="FILE", help="The CSV file for your names. If it exists, it is added to.")],
    run: Annotated[Path | None, Option(help="Start from what this run knows.", metavar="FOLDER")] = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Without a run, whose encoder to use: fast by default.")
    ] = None,
    host: Annotated[str, Option(help="0.0.0.0 lets a tablet on your network in, with a token.")] = "127.0.0.1",
    port: Annotated[int, Option(help="0 takes any free port.", min=0, max=65535)] = 8001,
    path_column: o.PathColumn = None,
    observation_column: o.ObservationColumn = None,
    root: o.Root = None,
    label_column: o.LabelColumn = None,
    device: o.Device = "auto",
    as_json: o.Json = False,
) -> None:
    """Name a pile of photos on a local page, which proposes names and asks about those that teach it most."""
    result = longleaf.review(
        **o.keywords(locals()), ready=lambda url: summaries.show({"url": url}, as_json, summaries.reviewing(url))
    )
    if not as_json:
        summaries.show(result, as_json, summaries.reviewed(result))


@app.command()
def demo(
    out: Annotated[Path | None, Option(help="The folder to write: longleaf-demo by default.")] = None,
    recipe: o.RecipeName = "fast",
    backbone: o.Backbone = None,
    weights: o.Weights = None,
    device: o.Device = "auto",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Do the whole job on drawn leaves, with no photos of your own."""
    run = longleaf.demo(**o.keywords(locals()))
    summaries.show(run.metrics, as_json, summaries.demonstrated(run))

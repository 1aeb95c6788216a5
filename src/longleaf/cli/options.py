"""Arguments and options that several commands share. `None` leaves a setting to the recipe."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_TRAINING, _TABLES, _CLEANING, _POOLING = "Training", "Tables", "Cleaning", "Ensembles and observations"
_ANSWERS, _SURVEY = "Answers", "Survey"
STRATEGY_HELP = "natural, ymuft, min-threshold, smoothed or balanced."
LOSS_HELP = "logit-adjusted, cross-entropy, class-weighted or focal."
RECIPE_HELP = "fast, default, accurate, ymuft-paper, plantclef-paper, or a TOML file."


def _option(text: str, panel: str | None = None, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


Data = Annotated[
    Path, Argument(metavar="DATA", help="A folder with a subfolder for each class, a table or a ZIP file.")
]
Sources = Annotated[
    list[Path], Argument(metavar="DATA...", help="Folders with a subfolder for each class, tables or ZIP files.")
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file, or its run folder.")]
Photos = Annotated[list[Path], Argument(metavar="PHOTOS...", help="Photos, folders or a table.")]
OutFolder = Annotated[Path, _option("The folder to write.")]
Json = Annotated[bool, _option("Print one JSON object and nothing else.", None, "--json")]
Overwrite = Annotated[
    bool, _option("Replace files that Longleaf would otherwise keep; never an input or a photo.", None, "--overwrite")
]
Device = Annotated[str, _option("auto, cpu, cuda, cuda:N or mps.")]
Unlabelled = Annotated[
    list[Path] | None, _option("Photos without names, to learn from too. May be repeated.", metavar="PHOTOS")
]
Test = Annotated[Path | None, _option("Another collection, as the test split.", metavar="DATA")]

RecipeName = Annotated[str, _option(RECIPE_HELP, _TRAINING, metavar="NAME|FILE")]
Backbone = Annotated[
    str | None, _option("A timm name, hf-hub:REPOSITORY, local-dir:FOLDER or nasnet_mobile.", _TRAINING)
]
Weights = Annotated[str | None, _option("A file of backbone weights, or 'random'.", _TRAINING)]
Strategy = Annotated[str | None, _option(STRATEGY_HELP, _TRAINING)]
Loss = Annotated[str | None, _option(LOSS_HELP, _TRAINING)]
Epochs = Annotated[int | None, _option("The budget, in ordinary epochs.", _TRAINING)]
ImageSize = Annotated[int | None, _option("The side of the square that the model sees, in pixels.", _TRAINING)]
Seed = Annotated[int | None, _option("Fixes the split and all random choices.", _TRAINING)]
ExcessRatio = Annotated[float | None, _option("ymuft: how uneven a fold may be, from 0 to 1.", _TRAINING)]
Repeats = Annotated[int | None, _option("ymuft: how often each photo stands in its fold.", _TRAINING)]
Gamma = Annotated[float | None, _option("smoothed: from 0 (even classes) to 1.", _TRAINING)]
Set = Annotated[
    list[str] | None, _option("Any recipe setting. May be repeated.", _TRAINING, "--set", metavar="NAME=VALUE")
]

RepetitionFilter = Annotated[
    str | None, _option("For a photo under several classes: conditional, strict or off.", _CLEANING)
]
RepetitionThreshold = Annotated[int | None, _option("Drop a photo found under more classes than this.", _CLEANING)]
MinClassSize = Annotated[int | None, _option("Drop classes with fewer photos than this.", _CLEANING)]

PathColumn = Annotated[str | None, _option("The column of file names.", _TABLES)]
LabelColumn = Annotated[str | None, _option("The column of classes.", _TABLES)]
GroupColumn = Annotated[str | None, _option("Photos that share a value here stay on one side of a split.", _TABLES)]
ObservationColumn = Annotated[str | None, _option("Photos that share a value here show one plant.", _TABLES)]
LabelLevel = Annotated[
    str | None, _option("The folder level that names the classes. 1+2 joins two levels.", _TABLES, metavar="N")
]
Root = Annotated[Path | None, _option("The folder of the photos, if not that of the table.", _TABLES)]

With = Annotated[list[Path] | None, _option("A further model. May be repeated.", _POOLING, "--with", metavar="MODEL")]
PoolModels = Annotated[str, _option("Pool the models by mean or max.", _POOLING)]
PoolPhotos = Annotated[str, _option("Pool an observation's photos by mean or max, or none.", _POOLING)]

Prior = Annotated[
    str | None,
    _option("How common the classes are: even, train, or a label,count table.", _ANSWERS, metavar="even|train|FILE"),
]
Only = Annotated[Path | None, _option("Answer only with the classes in this list.", _ANSWERS, metavar="FILE")]
Coverage = Annotated[float, _option("How often the candidates should hold the truth.", _ANSWERS)]
ClosedList = Annotated[
    bool | None, _option("Every plant is of one of the classes, so more answers can be ok.", _ANSWERS, "--closed-list")
]
MustFind = Annotated[
    list[str] | None, _option("Flag every photo that may show this class. May be repeated.", _ANSWERS, metavar="CLASS")
]
Recall = Annotated[float | None, _option("The share of those classes' photos to flag: 0.95 by default.", _ANSWERS)]
Places = Annotated[bool, _option("Add latitude and longitude, from the table or EXIF.", _SURVEY, "--places")]
Counts = Annotated[
    Path | None, _option("Also write counts by class, plot and day: .csv or .xlsx.", _SURVEY, metavar="FILE")
]
CountBy = Annotated[
    list[str] | None,
    _option("Count by this column, or date, instead; class gives totals. May be repeated.", _SURVEY, metavar="COLUMN"),
]
SortInto = Annotated[
    Path | None, _option("Also copy the photos into a folder for each answer.", _SURVEY, metavar="DIR")
]
CacheGb = Annotated[float | None, _option("Disk space for the cache; by default as in training. 0 stores nothing.")]
Rename = Annotated[
    list[str] | None,
    _option("Give a class another name; an existing one merges them. May be repeated.", metavar="OLD=NEW"),
]


def keywords(parameters: dict[str, Any]) -> dict[str, Any]:
    """A command's parameters as the keyword arguments of its Python function, which has the same names."""
    given = {name: value for name, value in parameters.items() if value is not None and name != "as_json"}
    if more := given.pop("with_models", None):
        given["model"] = [given["model"], *more]
    if assignments := given.pop("assignments", None):
        from longleaf.recipes.loading import parse_settings

        given = parse_settings(assignments) | given
    return given

"""`longleaf evaluate`."""

from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np

from longleaf.collection import Collection, Data, PixelCache, read_collection
from longleaf.collection.class_names import as_known_names
from longleaf.collection.decisions.ledger import Renames, read_renames
from longleaf.collection.readers.read import short_name
from longleaf.encoding.team import with_team
from longleaf.errors import InputError
from longleaf.evaluation.held_up import held_up
from longleaf.evaluation.results import EvaluationMetrics
from longleaf.evaluation.unseen import Scored, unseen_photos
from longleaf.kinds.registry import SCORED_AS, kind_of
from longleaf.model.answers import ClassNames, MustFind
from longleaf.model.model_file import MODEL_FILE
from longleaf.model.predictor import Predictor
from longleaf.progress import remark
from longleaf.storage.files import PathLike, write_json
from longleaf.storage.outputs import writing_to
from longleaf.workflows.arguments import columns_and_settings
from longleaf.workflows.loaded import AnswerOptions, Model, ModelSource, as_predictor, model_files


@with_team
def evaluate(
    model: ModelSource,
    data: Data,
    out: PathLike | None = None,
    *,
    split: str | None = None,
    against: ModelSource | None = None,
    rename: Renames = (),
    tiles: bool | None = None,
    must_find: ClassNames = (),
    recall: float | None = None,
    overwrite: bool = False,
    **options: Unpack[AnswerOptions],
) -> EvaluationMetrics:
    """Score a model on labelled photos, leaving out those that it learned from and their relatives.

    Args:
        model: A run, a model file or a `Model`; or a list of runs and files, as an ensemble.
        data: A folder, a table or a data frame of labelled photos.
        out: A folder for `report.html` and `metrics.json`, or the name of an HTML file.
        split: Score only this part of the collection, such as `test`.
        against: A second model, to score on the same photos.
        rename: From the names in `data`, and those of `against`, to the model's.
        tiles: As for `predict`. Each label then lists the species of a plot, and is scored by its F1.
        must_find: As for `predict`, whose flags are then scored.
        recall: As for `predict`.
        overwrite: Replace files in `out` that this command did not write.
        **options: The table options, and those of `load`.

    Returns:
        The contents of `metrics.json`.
    """
    columns, answering = columns_and_settings(options)
    ours, *others = _predictors(model, against, answering)
    flags = ours.must_find(must_find, recall)
    predictors = [ours.for_survey(tiles, flags), *(other.for_survey(tiles) for other in others)]
    first = predictors[0].members[0]
    columns = columns.for_model(kind_of(*predictors).name, first.train_counts, first.order)
    # Names are matched to the model's, and not merged among themselves.
    collection = read_collection(data, columns, merge_names=False, takes_marks=True)
    wanted = np.ones(len(collection), bool) if split is None else collection.in_split(split.lower())
    if not wanted.any():
        raise InputError(f"{short_name(data)} has no photos in a split called '{split}'.")
    for sentence in collection.remarks:
        remark(sentence)
    models = {"model": _name(model, ours)} | ({"other_model": _name(against, others[0])} if against else {})

    def score() -> Scored:
        return _scored(predictors, collection, wanted, rename, flags, models)

    if out is None:
        return cast(EvaluationMetrics, score().metrics)
    folder, names = Path(out).expanduser(), ["report.html", "metrics.json"]
    if folder.suffix.lower() in (".html", ".htm"):
        folder, names = folder.parent, [folder.name]
    inputs = [data, *collection.sources, *model_files(model, answering), *model_files(against or [], {})]
    with writing_to(folder, names, command="evaluate", overwrite=overwrite, inputs=inputs) as outputs:
        scored = score()
        with outputs.writing(names[0]) as file:
            SCORED_AS[scored.metrics["kind"]].write_report(file, scored, title=short_name(data))
        for name in names[1:]:
            with outputs.writing(name) as file:
                write_json(file, scored.metrics)
    return cast(EvaluationMetrics, {**scored.metrics, **outputs.summary()})


def _predictors(model: ModelSource, against: ModelSource | None, answering: dict[str, Any]) -> list[Predictor]:
    first = as_predictor(model, **answering)
    if against is None:
        return [first]
    alike: dict[str, Any] = answering | {"pool_photos": first.pool_photos, "device": str(first.device)}
    other = as_predictor(against, **{} if isinstance(against, Model) else alike)
    if (other.pool_photos == "none") != (first.pool_photos == "none"):
        raise InputError("Both models must answer by photo, or both by observation. Load them with one pool_photos.")
    return [first, other]


def _name(source: ModelSource, predictor: Predictor) -> str:
    """As in "run5 (1f3a9c02)". A model that is already loaded has only its id."""
    ids = " + ".join(member.id for member in predictor.members)
    files = [file.resolve() for file in model_files(source, {}) if isinstance(file, Path)]
    names = " + ".join(file.parent.name if file.name == MODEL_FILE else file.name for file in files)
    return f"{names} ({ids})" if names else ids


def _scored(
    predictors: list[Predictor],
    collection: Collection,
    wanted: np.ndarray,
    rename: Renames,
    must_find: MustFind | None,
    models: dict[str, str],
) -> Scored:
    first, against = predictors[0], next(iter(predictors[1:]), None)
    kind = kind_of(*predictors)
    names = dict.fromkeys([*collection.class_names(), *(against.classes if against else ())])
    renames = read_renames(rename, list(names))
    collection = collection.relabelled(as_known_names(set(collection.names()), list(renames))).relabelled(renames)
    collection = collection.relabelled(as_known_names(set(collection.names()), first.classes))
    photos = unseen_photos(predictors, collection, wanted, kind.targets(collection, first.classes), renames)
    scores, predictions = kind.evaluate(first, photos, against, must_find)
    pixels = PixelCache(collection.paths[wanted], photos.pixels.views, first.store)
    metrics = {"kind": kind.name, **models, **scores, **photos.counts}
    metrics["held_up"] = held_up(scores, first.members, kind.yardsticks)
    return Scored(metrics, photos.collection.take(wanted), predictions[wanted], pixels)

"""`longleaf evaluate`."""

from functools import partial
from pathlib import Path
from typing import Any, Unpack

from longleaf.collection import Collection, Data, read_collection
from longleaf.collection.decisions.ledger import Renames, read_renames
from longleaf.collection.readers.read import short_name
from longleaf.errors import InputError
from longleaf.evaluation.results import EvaluationMetrics
from longleaf.kinds.one_name.must_find import ClassNames
from longleaf.kinds.one_name.scoring import Evaluation, evaluate_model
from longleaf.model.predictor import Model, ModelSource, as_model
from longleaf.progress import remark
from longleaf.report.score_report import pictured_confusions, write_score_report
from longleaf.storage.files import PathLike, write_json
from longleaf.storage.outputs import writing_to
from longleaf.workflows.arguments import columns_and_settings
from longleaf.workflows.loaded import AnswerOptions, model_files


def evaluate(
    model: ModelSource,
    data: Data,
    out: PathLike | None = None,
    *,
    split: str | None = None,
    against: ModelSource | None = None,
    rename: Renames = (),
    must_find: ClassNames = (),
    recall: float | None = None,
    overwrite: bool = False,
    **options: Unpack[AnswerOptions],
) -> EvaluationMetrics:
    """Score a model, or a list of them as an ensemble, on labelled photos that it has not learned from.

    `out` is a folder for `report.html` and `metrics.json`, or the name of an HTML file. `split` takes only that
    part of the collection. `against` is a second model, to score on the same photos. `rename` turns names in `data`,
    and those of `against`, into the model's. `must_find` and `recall` are those of `predict`, whose flags are then
    scored. `options` are the table options, and those of `load`.
    """
    columns, answering = columns_and_settings(options)
    collection = read_collection(data, columns, merge_names=False)  # names are matched to the model's instead
    if split is not None and not collection.in_split(split.lower()).any():
        raise InputError(f"{short_name(data)} has no photos in a split called '{split}'.")
    for sentence in collection.remarks:
        remark(sentence)
    scored = partial(_evaluation, model, collection, split, against, rename, must_find, recall, answering)
    if out is None:
        return scored().metrics
    folder, (report, *figures) = _targets(Path(out).expanduser())
    inputs = [data, *collection.sources, *model_files(model, answering), *model_files(against or [], {})]
    with writing_to(folder, [report, *figures], command="evaluate", overwrite=overwrite, inputs=inputs) as outputs:
        evaluation = scored()
        metrics = evaluation.metrics
        with outputs.writing(report) as file:
            confusions = pictured_confusions(metrics, evaluation.collection, evaluation.predictions, evaluation.pixels)
            write_score_report(file, metrics, confusions, title=short_name(data))
        for name in figures:
            with outputs.writing(name) as file:
                write_json(file, metrics)
    if outputs.kept_as:
        metrics["kept_as"] = outputs.kept_as
    return metrics


def _evaluation(
    model: ModelSource,
    collection: Collection,
    split: str | None,
    against: ModelSource | None,
    rename: Renames,
    must_find: ClassNames,
    recall: float | None,
    answering: dict[str, Any],
) -> Evaluation:
    loaded, other = as_model(model, **answering), None
    if isinstance(against, Model):
        other = against
    elif against is not None:
        alike: dict[str, Any] = {"pool_photos": loaded.pool_photos, "device": str(loaded.device)}
        other = as_model(against, **answering | alike)
    if other and (other.pool_photos == "none") != (loaded.pool_photos == "none"):
        raise InputError("Both models must answer by photo, or both by observation. Load them with one pool_photos.")
    names = list(dict.fromkeys([*collection.class_sizes(), *(other.classes if other else ())]))
    return evaluate_model(
        loaded,
        collection,
        split=split and split.lower(),
        against=other,
        renames=read_renames(rename, names),
        must_find=loaded.must_find(must_find, recall),
    )


def _targets(out: Path) -> tuple[Path, list[str]]:
    """The folder to write to, and the names of the report and of any file of figures."""
    if out.suffix.lower() in (".html", ".htm"):
        return out.parent, [out.name]
    return out, ["report.html", "metrics.json"]

"""`longleaf evaluate`."""

from pathlib import Path
from typing import Any

from longleaf.collection import Data, read_collection
from longleaf.collection.tables.columns import take_columns
from longleaf.collection.tables.read import short_name
from longleaf.errors import InputError
from longleaf.evaluation import evaluate_model
from longleaf.files import PathLike, write_json
from longleaf.inference.model import ModelSource, as_model
from longleaf.jobs.inputs import model_files
from longleaf.outputs import writing_to
from longleaf.progress import remark
from longleaf.report.scores import write_score_report


def evaluate(
    model: ModelSource,
    data: Data,
    out: PathLike | None = None,
    *,
    split: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Score a model, or a list of them as an ensemble, on labelled photos that it has not learned from.

    `out` is a folder for `report.html` and `metrics.json`, or the name of an HTML file. `split` takes only that
    part of the collection. `options` are the table options of `train`, and those of `load`.
    """
    columns = take_columns(options)
    collection = read_collection(data, columns, merge_names=False)  # names are matched to the model's instead
    if split is not None and not collection.in_split(split.lower()).any():
        raise InputError(f"{short_name(data)} has no photos in a split called '{split}'.")
    if split is not None:
        collection = collection.take(collection.in_split(split.lower()))
    for sentence in collection.remarks:
        remark(sentence)
    if out is None:
        return evaluate_model(as_model(model, **options), collection).metrics
    folder, (report, *figures) = _targets(Path(out).expanduser())
    inputs = [data, *collection.sources, *model_files(model, options)]
    with writing_to(folder, [report, *figures], command="evaluate", overwrite=overwrite, inputs=inputs) as outputs:
        evaluation = evaluate_model(as_model(model, **options), collection)
        with outputs.writing(report) as file:
            write_score_report(
                file, evaluation.metrics, evaluation.collection, evaluation.predictions, title=short_name(data)
            )
        for name in figures:
            with outputs.writing(name) as file:
                write_json(file, evaluation.metrics)
    return evaluation.metrics | outputs.summary()


def _targets(out: Path) -> tuple[Path, list[str]]:
    """The folder to write to, and the names of the report and of any file of figures."""
    if out.suffix.lower() in (".html", ".htm"):
        return out.parent, [out.name]
    return out, ["report.html", "metrics.json"]

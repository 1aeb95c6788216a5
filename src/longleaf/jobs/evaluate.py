"""`longleaf evaluate`."""

from pathlib import Path
from typing import Any

from longleaf.collection import Data, read_collection
from longleaf.collection.tables.columns import take_columns
from longleaf.collection.tables.read import short_name
from longleaf.errors import InputError
from longleaf.evaluation import evaluate_model
from longleaf.files import PathLike, check_output_folder, write_json
from longleaf.inference.model import ModelSource, as_model
from longleaf.report.scores import write_score_report


def evaluate(
    model: ModelSource,
    data: Data,
    out: PathLike | None = None,
    *,
    split: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score a model, or a list of them as an ensemble, on labelled photos that it has not learned from.

    `out` is a folder for `report.html` and `metrics.json`, or the name of an HTML file. `split` takes only that
    part of the collection. `options` are the table options of `train`, and those of `load`.
    """
    columns = take_columns(options)
    targets = _targets(Path(out).expanduser()) if out is not None else []
    for target in targets:
        check_output_folder(target.parent, outputs=[target.name])
    collection = read_collection(data, columns, merge_names=False)  # names are matched to the model's instead
    if split is not None and not collection.in_split(split.lower()).any():
        raise InputError(f"{short_name(data)} has no photos in a split called '{split}'.")
    if split is not None:
        collection = collection.take(collection.in_split(split.lower()))
    evaluation = evaluate_model(as_model(model, **options), collection)
    for report in targets[:1]:
        write_score_report(
            report, evaluation.metrics, evaluation.collection, evaluation.predictions, title=short_name(data)
        )
    for figures in targets[1:]:
        write_json(figures, evaluation.metrics)
    return evaluation.metrics


def _targets(out: Path) -> list[Path]:
    return [out] if out.suffix.lower() in (".html", ".htm") else [out / "report.html", out / "metrics.json"]

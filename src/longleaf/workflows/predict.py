"""`longleaf predict`."""

import itertools
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from longleaf.collection import Data, read_photos
from longleaf.collection.readers.read import as_sources
from longleaf.errors import InputError
from longleaf.kinds.one_name.answer_columns import MOST_RANKS, run_lines
from longleaf.kinds.one_name.must_find import ClassNames
from longleaf.model.predictor import ModelSource, as_model
from longleaf.progress import remark
from longleaf.storage.files import PathLike
from longleaf.survey.extras import Extras
from longleaf.survey.table_files import TableFile, output_format, write_stream
from longleaf.survey.tally import Tally
from longleaf.workflows.arguments import columns_and_settings
from longleaf.workflows.loaded import AnswerOptions, model_files


def predict(
    model: ModelSource,
    photos: Data | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    format: str | None = None,
    top_k: int | None = None,
    all_probabilities: bool = False,
    embeddings: bool = False,
    must_find: ClassNames = (),
    recall: float | None = None,
    places: bool = False,
    counts: PathLike | None = None,
    count_by: str | Iterable[str] = (),
    sort_into: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[AnswerOptions],
) -> Tally:
    """Write an answer for each photo to `out`, or else to standard output, and return their tally.

    `must_find` names classes of which a share `recall`, 0.95 by default, is to be `flagged`. `places` adds each
    photo's position, which GeoJSON always has. `counts` is a file for the counts by class, plot and day, or by
    class and the columns `count_by`. `sort_into` is a folder for copies of the photos. `options` are the table
    options, and those of `load`.

    For a data frame instead, use `longleaf.load(model).predict(photos)`.
    """
    target, sources = None if out is None else Path(out).expanduser(), as_sources(photos)
    kind = output_format(target, format)
    places = places or kind == "geojson"
    _check_apart({"--out": out, "--counts": counts, "--sort-into": sort_into})
    columns, answering = columns_and_settings(options)
    table = read_photos(sources, columns)
    for sentence in table.remarks:
        remark(sentence)
    inputs = [*sources, *table.sources, *table.paths, *model_files(model, answering)]
    file = target and TableFile(target, kind, command="predict", overwrite=overwrite, inputs=inputs)
    extras = Extras(
        table, counts=counts, count_by=count_by, sort_into=sort_into, places=places, overwrite=overwrite, inputs=inputs
    )

    loaded = as_model(model, **answering)
    if top_k is None:
        top_k = MOST_RANKS if kind == "plantclef" else 1
    layout = loaded.layout(table, top_k=top_k, all_probabilities=all_probabilities, embeddings=embeddings)
    survey = loaded.survey(layout, must_find=must_find, recall=recall, places=places)
    rows = run_lines(layout, survey.noted()) if kind == "plantclef" else survey.rows()
    if file:
        file.check_size(len(table), len(survey.header))
        file.write(survey.header, rows, title="Answers", date_column="taken_at")
    else:
        write_stream(sys.stdout, kind, survey.header, rows)
        sys.stdout.flush()

    tally = extras.finish(survey)
    if file and file.kept_as:
        tally["kept_as"] = file.kept_as | tally.get("kept_as", {})
    return tally


def _check_apart(outputs: dict[str, PathLike | None]) -> None:
    given = {option: os.path.realpath(Path(path).expanduser()) for option, path in outputs.items() if path is not None}
    for one, other in itertools.combinations(given, 2):
        if given[one].casefold() == given[other].casefold():
            raise InputError(f"{one} and {other} both name {outputs[one]}. Give each a name of its own.")

"""`longleaf predict`."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from longleaf.collection import Collection, Data, read_photos
from longleaf.collection.tables.read import as_sources
from longleaf.collection.tables.walk import is_photo_name
from longleaf.errors import InputError
from longleaf.files import PathLike, atomic_text, spreadsheet_text
from longleaf.inference import Answer
from longleaf.inference.model import Model, ModelSource, as_model
from longleaf.inference.output import MOST_RANKS, output_format
from longleaf.jobs.inputs import model_files
from longleaf.jobs.keywords import columns_and_settings
from longleaf.outputs import writing_to
from longleaf.progress import remark


def predict(
    model: ModelSource,
    photos: Data | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    format: str | None = None,
    top_k: int | None = None,
    all_probabilities: bool = False,
    embeddings: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write an answer for each photo to `out`, or else to standard output, and return their tally.

    For a data frame instead, use `longleaf.load(model).predict(photos)`.
    """
    target, sources = None if out is None else Path(out).expanduser(), as_sources(photos)
    kind = output_format(target, format)
    columns, options = columns_and_settings(options)
    table = read_photos(sources, columns)
    for sentence in table.remarks:
        remark(sentence)
    write = partial(_write_answers, kind=kind, top_k=top_k, all_probabilities=all_probabilities, embeddings=embeddings)
    if target is None:
        return write(as_model(model, **options), table, sys.stdout)
    if is_photo_name(target.name):
        raise InputError(f"{target} has the name of a photo, so Longleaf will not overwrite or make it.")
    inputs = itertools.chain(sources, table.sources, table.paths, model_files(model, options))
    with writing_to(target.parent, [target.name], command="predict", overwrite=overwrite, inputs=inputs) as outputs:
        loaded = as_model(model, **options)
        text = spreadsheet_text if kind in ("csv", "tsv") else atomic_text
        with outputs.writing(target.name) as file, text(file) as stream:
            tally = write(loaded, table, stream)
    return tally | outputs.summary()


def _write_answers(
    loaded: Model,
    table: Collection,
    stream: TextIO,
    *,
    kind: str,
    top_k: int | None,
    all_probabilities: bool,
    embeddings: bool,
) -> dict[str, Any]:
    top_k = top_k if top_k is not None else MOST_RANKS if kind == "plantclef" else 1
    layout = loaded.layout(table, top_k=top_k, all_probabilities=all_probabilities, embeddings=embeddings)
    labels: Counter[str] = Counter()
    statuses = dict.fromkeys(("ok", "unsure", "unknown"), 0)

    def tallied() -> Iterator[Answer]:
        for answer in loaded.answers(table):
            if verdict := answer.verdict:
                readable = sum(not photo.problem for photo in answer.photos)
                labels[loaded.classes[verdict.candidates[0]]] += readable
                statuses[verdict.status] += readable
            yield answer

    layout.write(tallied(), stream, kind)
    tally = {"photos": len(table), **statuses, "unreadable": len(table) - labels.total()}
    return tally | {"labels": dict(labels.most_common()), "note": loaded.conformal.caveat}

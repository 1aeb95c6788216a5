"""`longleaf predict`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from longleaf.collection import Data, read_photos
from longleaf.collection.tables.columns import take_columns
from longleaf.collection.tables.folders import is_photo_name
from longleaf.collection.tables.read import as_sources
from longleaf.errors import InputError
from longleaf.files import PathLike, atomic_text, check_output_folder
from longleaf.inference import Answer
from longleaf.inference.model import ModelSource, as_model
from longleaf.inference.output import MOST_RANKS, output_format


def predict(
    model: ModelSource,
    photos: Data | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    format: str | None = None,
    top_k: int | None = None,
    all_probabilities: bool = False,
    embeddings: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write an answer for each photo to `out`, or else to standard output, and return their tally.

    For a data frame instead, use `longleaf.load(model).predict(photos)`.
    """
    target, sources = None if out is None else Path(out).expanduser(), as_sources(photos)
    kind = output_format(target, format)
    table = read_photos(sources, take_columns(options))
    if target:
        files = (source for source in sources if isinstance(source, str | os.PathLike))
        _check_target(target, [*files, *table.paths])
    loaded = as_model(model, **options)
    top_k = top_k if top_k is not None else MOST_RANKS if kind == "plantclef" else 1
    layout = loaded.layout(table, top_k=top_k, all_probabilities=all_probabilities, embeddings=embeddings)
    labels: Counter[str] = Counter()
    statuses = dict.fromkeys(("ok", "unsure", "unknown"), 0)

    def tallied() -> Iterator[Answer]:
        for answer in loaded.answers(table):
            if verdict := answer.verdict:
                readable = sum(not sighting.problem for sighting in answer.sightings)
                labels[loaded.classes[verdict.candidates[0]]] += readable
                statuses[verdict.status] += readable
            yield answer

    with atomic_text(target) if target else nullcontext(sys.stdout) as stream:
        layout.write(tallied(), stream, kind)
    tally = {"photos": len(table), **statuses, "unreadable": len(table) - labels.total()}
    return tally | {"labels": dict(labels.most_common()), "note": loaded.judge.caveat}


def _check_target(target: Path, inputs: list[PathLike]) -> None:
    """Earlier answers may be replaced; a photo, a model or a table of labels may not."""
    check_output_folder(target.parent)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give --out a file name, such as answers.csv.")
    if is_photo_name(target.name) or (target.exists() and not _holds_answers(target)):
        raise InputError(f"{target} is not a file of earlier answers, so Longleaf will not overwrite it.")
    if target.exists() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise InputError(f"{target} is also an input. Choose another --out.")


def _holds_answers(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        first = file.readline(4096).rstrip()
    return (
        not first
        or (b"probability" in first and b"status" in first)
        or (first.count(b";") >= 3 and first.endswith(b";1"))
    )

"""What a command that uses a model is given: its options, and the files that none of its outputs may replace."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from longleaf.model.model_file import model_path
from longleaf.model.predictor import LoadOptions, Model, ModelSource
from longleaf.workflows.arguments import TableOptions


class AnswerOptions(TableOptions, LoadOptions, total=False):
    """How to read the photos, and how the model answers."""


def model_files(model: ModelSource, options: Mapping[str, Any]) -> Iterator[object]:
    """The file of each model, and the lists that `load`'s `options` may name."""
    if not isinstance(model, Model):
        yield from map(model_path, [model] if isinstance(model, str | os.PathLike) else model)
    yield from (options.get("prior"), options.get("only"))

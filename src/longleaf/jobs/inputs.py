"""The files that a command reads, which none of its outputs may replace."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from longleaf.inference.model import Model, ModelSource
from longleaf.models.file import model_path


def model_files(model: ModelSource, options: Mapping[str, Any]) -> Iterator[object]:
    """The file of each model, and the lists that `load`'s `options` may name."""
    if not isinstance(model, Model):
        yield from map(model_path, [model] if isinstance(model, str | os.PathLike) else model)
    yield from (options.get("prior"), options.get("only"))

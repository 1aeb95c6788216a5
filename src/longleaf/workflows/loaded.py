"""`longleaf.load`, the `Model` that it gives, and the ways in which other functions are given a model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict, Unpack

import numpy as np
import pandas as pd

from longleaf.collection import Columns
from longleaf.errors import InputError, listed
from longleaf.kinds.registry import load_model, predictor_of
from longleaf.model.answers import Only, Prior
from longleaf.model.model_file import model_path
from longleaf.model.predictor import Predictor
from longleaf.progress import remark
from longleaf.storage.files import PathLike
from longleaf.survey.survey import Photos, SurveyOptions, read_pile, survey
from longleaf.workflows.arguments import TableOptions, columns_and_settings, refuse_unknown


class LoadOptions(TypedDict, total=False):
    """The keywords of `load`."""

    device: str
    pool_models: str
    pool_photos: str
    prior: Prior
    only: Only
    coverage: float
    closed_list: bool
    cache_gb: float | None


class AnswerOptions(TableOptions, LoadOptions, total=False):
    """How to read the photos, and how the model answers."""


class PileOptions(TableOptions, SurveyOptions, total=False):
    """How to read the photos, and what to write of the answers."""


class Model:
    """One trained model, or an ensemble. It is made by `longleaf.load`.

    Attributes:
        classes: The names that it knows.
        train_counts: How many photos of each class it learned from.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.classes: list[str] = list(predictor.classes)
        self.train_counts: dict[str, int] = dict(predictor.members[0].train_counts)

    def predict(self, photos: Photos, **options: Unpack[PileOptions]) -> pd.DataFrame:
        """Answer photos, as `longleaf.predict` does, in a data frame.

        Args:
            photos: Paths, folders, a table or a data frame; or PIL images, arrays of `uint8` (height by width by 3) and
                the bytes of files, alone or in a list. Nothing is stored of a photo that is in memory.
            **options: The keywords of `longleaf.predict`, such as `top_k` and `counts`, and the table options.

        Returns:
            A row for each photo. One in memory has the `path` `photo 1`, `photo 2` and so on. The answers to a data
            frame have its index.
        """
        refuse_unknown(options, PileOptions)
        columns, writing = columns_and_settings(options)
        tally, answers = survey(photos, columns, lambda: self._predictor, form="frame", **writing)
        for sentence in tally["remarks"]:
            remark(sentence)
        return answers

    def embed(self, photos: Photos, *, path_column: str | None = None, root: PathLike | None = None) -> np.ndarray:
        """The embeddings of `photos`, which are given as to `predict`.

        Returns:
            `float32`, photos by columns, in the order of `predict`. An unreadable photo's row is NaN. An ensemble's
            columns are those of its models, one after another.
        """
        table, held = read_pile(photos, Columns(path_column=path_column, root=root))
        embeddings = np.full((len(table), self._predictor.width), np.nan, np.float32)
        for photo in self._predictor.each_photo(table, "Embedding", held):
            if not photo.problem:
                embeddings[photo.row] = photo.embedding
        return embeddings


ModelSource: TypeAlias = Model | PathLike | Sequence[PathLike]


def load(model: PathLike, *more: PathLike, **options: Unpack[LoadOptions]) -> Model:
    """Open a model. It needs no network, and runs no code from the file.

    Args:
        model: A run, its folder, or a model file.
        *more: Others of the same classes, which make an ensemble.

    Keyword Args:
        device (str): `auto`, `cpu`, `cuda`, `cuda:1` or `mps`.
        pool_models (str): `mean` or `max`, over an ensemble's log-probabilities.
        pool_photos (str): `mean`, `max` or `none`, over the photos of an observation.
        prior (str | dict): How common each class is: `even`, `train`, a table, or counts by name.
        only (str | list): The classes that may be answered, as a list or a file.
        coverage (float): How often the candidates should hold the truth; 0.9 by default.
        closed_list (bool): Take every plant to be of one of the classes.
        cache_gb (float): The most that the cache may hold. 0 turns it off.
    """
    refuse_unknown(options, LoadOptions)
    return Model(predictor_of([load_model(source) for source in (model, *more)], **options))


def as_predictor(source: ModelSource, **options: Unpack[LoadOptions]) -> Predictor:
    if not isinstance(source, Model):
        return load(*_paths(source), **options)._predictor
    if options:
        raise InputError(f"The model is already loaded, so pass {listed(options)} to longleaf.load instead.")
    return source._predictor


def model_files(model: ModelSource, options: Mapping[str, Any]) -> Iterator[object]:
    """What no output may replace: the file of each model, and the lists that `load`'s `options` may name."""
    if not isinstance(model, Model):
        yield from map(model_path, _paths(model))
    yield from (options.get("prior"), options.get("only"))


def _paths(source: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [source] if isinstance(source, str | os.PathLike) else source

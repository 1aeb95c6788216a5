"""One model or an ensemble, ready to answer."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import torch

from longleaf.collection import Collection, Columns, Data, UnreadablePhoto, read_photos, square_pixels
from longleaf.collection.photos.decode import decode, photo_bytes
from longleaf.errors import InputError, listed, unknown_name
from longleaf.files import PathLike
from longleaf.inference.answers import Answer, Sighting
from longleaf.inference.device import choose_device, inference_batch_size, memory_format, to_device
from longleaf.inference.judge import COVERAGE, Judge
from longleaf.inference.output import Layout
from longleaf.inference.pooling import POOLINGS, pool
from longleaf.inference.prior import Only, Prior, read_prior
from longleaf.inference.scorer import Scorer
from longleaf.models import SavedModel, load_model
from longleaf.parallel import map_ahead
from longleaf.progress import bar, remark

Prepared = dict[int, np.ndarray]  # a photo's pixels at each size that the models take


class Model:
    """Made by `longleaf.load`. `classes` are in the first model's order; the others are aligned to it by name."""

    def __init__(
        self,
        members: Sequence[SavedModel],
        *,
        device: str = "auto",
        pool_models: str = "mean",
        pool_photos: str = "mean",
        prior: Prior = None,
        only: Only = None,
        coverage: float = COVERAGE,
    ) -> None:
        for choice, known in ((pool_models, POOLINGS), (pool_photos, (*POOLINGS, "none"))):
            if choice not in known:
                raise unknown_name("pooling", choice, known)
        self.members, self.pool_photos = list(members), pool_photos
        self.train_counts = members[0].train_counts
        self.classes = list(self.train_counts)
        self.device = choose_device(device)
        log_prior, self.allowed = read_prior(prior, only, self.train_counts)
        self.scorer = Scorer(members, log_prior, self.allowed, pool_models)
        self.scorer.to(self.device, memory_format=memory_format(self.device))  # type: ignore[call-overload]
        taxonomy = next((member.taxonomy for member in members if member.taxonomy), {})
        calibrations = [member.calibration for member in members]
        self.judge = Judge(calibrations, self.classes, taxonomy, prior=self.scorer.prior, coverage=coverage)

    def predict(
        self,
        photos: Data | Iterable[PathLike],
        *,
        top_k: int = 1,
        all_probabilities: bool = False,
        embeddings: bool = False,
        **columns: Any,
    ) -> pd.DataFrame:
        """A row for each photo, with the columns of `longleaf predict`'s CSV."""
        table = read_photos(photos, Columns(**columns))
        layout = self.layout(table, top_k=top_k, all_probabilities=all_probabilities, embeddings=embeddings)
        return pd.DataFrame(layout.rows(self.answers(table)), columns=layout.header())

    def layout(
        self, table: Collection, *, top_k: int = 1, all_probabilities: bool = False, embeddings: bool = False
    ) -> Layout:
        if top_k < 1:
            raise InputError(f"--top-k must be at least 1, not {top_k}.")
        width = sum(member.network.feature_width for member in self.members) if embeddings else 0
        observed = bool((table.observations != "").any())
        return Layout(table, self.judge, observed, min(top_k, int(self.allowed.sum())), all_probabilities, width)

    def answers(self, table: Collection) -> Iterator[Answer]:
        """An answer for each observation of a photo table, in the order of their first photos."""
        observations: dict[object, list[int]] = {}
        for row, name in enumerate(table.observations):
            observations.setdefault(name if name and self.pool_photos != "none" else row, []).append(row)
        sightings = self._sightings(table, list(itertools.chain(*observations.values())))
        if self.judge.caveat:
            remark(self.judge.caveat)
        with bar("Predicting", len(table)) as advance:
            for rows in observations.values():
                yield self.answer(list(itertools.islice(sightings, len(rows))))
                advance(len(rows))

    def answer(self, sightings: list[Sighting]) -> Answer:
        """One answer from all the photos of a plant."""
        if not (readable := [sighting for sighting in sightings if not sighting.problem]):
            return Answer(sightings, None)
        how = "max" if self.pool_photos == "max" else "mean"
        scores = pool(np.stack([sighting.scores for sighting in readable]), how)
        return Answer(sightings, self.judge.verdict(scores, fmean(sighting.strangeness for sighting in readable)))

    def prepare(self, data: bytes) -> Prepared:
        return {size: square_pixels(decode(data, size), size) for size in self.scorer.sizes}

    @torch.inference_mode()
    def look(self, photos: Sequence[tuple[int, Prepared | str]]) -> Iterator[Sighting]:
        """The sightings of a batch of numbered photos. An unreadable one is given as the reason."""
        results: Iterator[Any] = iter(())
        if readable := [photo for _, photo in photos if not isinstance(photo, str)]:
            batch = {size: to_device(np.stack([p[size] for p in readable]), self.device) for size in self.scorer.sizes}
            results = zip(*(output.cpu().numpy() for output in self.scorer(batch)), strict=True)
        for row, photo in photos:
            yield Sighting(row, photo) if isinstance(photo, str) else Sighting(row, "", *next(results))

    def _sightings(self, table: Collection, rows: list[int]) -> Iterator[Sighting]:
        def read(photo: tuple[str, str]) -> Prepared | str:
            path, problem = photo
            if problem:
                return problem
            try:
                with photo_bytes(path) as data:
                    return self.prepare(data)
            except UnreadablePhoto as error:
                return str(error)

        batch_size = inference_batch_size(self.device)
        photos = map_ahead(read, zip(table.paths[rows], table.reasons[rows], strict=True), ahead=2 * batch_size)
        numbered = zip(rows, photos, strict=True)
        while batch := list(itertools.islice(numbered, batch_size)):
            yield from self.look(batch)


def load(model: PathLike, *more: PathLike, **options: Any) -> Model:
    """Open a model file or a run folder, or several as an ensemble. Needs no network.

    `options` are `device`, `pool_models`, `pool_photos`, `prior`, `only` and `coverage`.
    """
    return Model([load_model(source) for source in (model, *more)], **options)


ModelSource = Model | PathLike | Sequence[PathLike]


def as_model(source: ModelSource, **options: Any) -> Model:
    if isinstance(source, Model):
        if options:
            raise InputError(f"The model is already loaded, so pass {listed(options)} to longleaf.load instead.")
        return source
    return load(source, **options) if isinstance(source, str | os.PathLike) else load(*source, **options)

"""One model or an ensemble, ready to answer."""

import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import TypeAlias, TypedDict, Unpack

import numpy as np
import pandas as pd
import torch

from longleaf.collection import Collection, Columns, Data, read_photos
from longleaf.collection.photos.views import GivenPhotos, HeldPhoto, Photo, PhotoSource, Views, held_photos
from longleaf.collection.plants import plant_names
from longleaf.encoding import EmbeddingEngine
from longleaf.encoding.device import choose_device
from longleaf.errors import InputError, listed, unknown_name
from longleaf.estimators.calibration import COVERAGE
from longleaf.kinds.one_name.answer_columns import Layout
from longleaf.kinds.one_name.must_find import RECALL, ClassNames, MustFind
from longleaf.kinds.one_name.scorer import Only, Prior, Scorer, read_prior
from longleaf.kinds.one_name.verdicts import ConformalPredictor
from longleaf.model.answers import POOLINGS, Answer, PhotoPrediction, pool
from longleaf.model.model_file import SavedModel, load_model
from longleaf.progress import bar, remark
from longleaf.storage.files import PathLike
from longleaf.storage.store import DEFAULT_BUDGET_GB, Store
from longleaf.survey.answer_table import Survey
from longleaf.survey.extras import Extras
from longleaf.survey.pile_record import Findings

Photos: TypeAlias = Data | Photo | Iterable[Photo]
Sources: TypeAlias = Callable[[Views], PhotoSource]  # the same photos, as each encoder wants to see them
_SCORED_AT_ONCE = 16


class LoadOptions(TypedDict, total=False):
    """How a model answers. docs/reference/answers.md explains each."""

    device: str
    pool_models: str
    pool_photos: str
    prior: Prior
    only: Only
    coverage: float
    closed_list: bool
    cache_gb: float | None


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
        closed_list: bool = False,
        cache_gb: float | None = None,
    ) -> None:
        for choice, known in ((pool_models, POOLINGS), (pool_photos, (*POOLINGS, "none"))):
            if choice not in known:
                raise unknown_name("pooling", choice, known)
        if cache_gb is not None and not 0 <= cache_gb < np.inf:
            raise InputError(f"--cache-gb must be 0 or more, not {cache_gb:g}.")
        self.members, self.pool_photos = list(members), pool_photos
        self.train_counts = members[0].train_counts
        self.classes = list(self.train_counts)
        self.device = choose_device(device)
        self.store = Store(
            budget_gb=members[0].recipe.get("cache_gb", DEFAULT_BUDGET_GB) if cache_gb is None else cache_gb
        )
        log_prior, self.allowed = read_prior(prior, only, self.train_counts)
        self.scorer = Scorer(members, log_prior, self.allowed, pool_models).to(self.device)
        embedders = [EmbeddingEngine(member.encoder, self.device, self.store) for member in members]
        distinct = {embedder.fingerprint: embedder for embedder in embedders}
        self.embedders = list(distinct.values())  # models that share an encoder share its work
        self.embedder_places = [list(distinct).index(embedder.fingerprint) for embedder in embedders]  # by model
        self.conformal = ConformalPredictor(
            [member.calibration for member in members],
            self.classes,
            next((member.taxonomy for member in members if member.taxonomy), {}),
            log_prior=self.scorer.log_prior,
            coverage=coverage,
            closed_list=closed_list,
        )

    @property
    def width(self) -> int:
        """The length of an embedding. An ensemble's is that of its models, one after another."""
        return sum(member.encoder.width for member in self.members)

    def predict(
        self,
        photos: Photos,
        *,
        top_k: int = 1,
        all_probabilities: bool = False,
        embeddings: bool = False,
        must_find: ClassNames = (),
        recall: float | None = None,
        places: bool = False,
        counts: PathLike | None = None,
        count_by: str | Iterable[str] = (),
        sort_into: PathLike | None = None,
        overwrite: bool = False,
        path_column: str | None = None,
        observation_column: str | None = None,
        root: PathLike | None = None,
    ) -> pd.DataFrame:
        """A row for each photo. The columns and the options are those of `longleaf.predict`.

        `photos` are paths, folders or a table; or PIL images, RGB arrays of uint8 or the bytes of files, alone or in a
        list. A photo in memory stands under `photo 1`, `photo 2` and so on, and nothing of it is stored. The answers
        to a data frame have its index.
        """
        table, held = _read(photos, Columns(path_column=path_column, observation_column=observation_column, root=root))
        if held and sort_into is not None:
            raise InputError("sort_into copies files, so it cannot take photos that are in memory.")
        inputs = [*table.sources, *table.paths]
        extras = Extras(
            table,
            counts=counts,
            count_by=count_by,
            sort_into=sort_into,
            places=places,
            overwrite=overwrite,
            inputs=inputs,
        )
        layout = self.layout(table, top_k=top_k, all_probabilities=all_probabilities, embeddings=embeddings)
        survey = self.survey(layout, held, must_find=must_find, recall=recall, places=places)
        answers = pd.DataFrame(survey.rows(), columns=survey.header)
        if isinstance(photos, pd.DataFrame):
            answers.index = photos.index[table.lines - 1]
        elif isinstance(photos, pd.Series) and len(photos) == len(answers):
            answers.index = photos.index
        for sentence in (*table.remarks, *extras.finish(survey)["remarks"]):
            remark(sentence)
        return answers

    def embed(self, photos: Photos, *, path_column: str | None = None, root: PathLike | None = None) -> np.ndarray:
        """Float32, a row for each of `photos` in the order of `predict`. That of an unreadable one is NaN."""
        table, held = _read(photos, Columns(path_column=path_column, root=root))
        embeddings = np.full((len(table), self.width), np.nan, np.float32)
        with bar("Embedding", len(table)) as advance:
            for photo in self.predictions(files_of(table, held), range(len(table))):
                if not photo.problem:
                    embeddings[photo.row] = photo.embedding
                advance(1)
        return embeddings

    def layout(
        self, table: Collection, *, top_k: int = 1, all_probabilities: bool = False, embeddings: bool = False
    ) -> Layout:
        if top_k < 1:
            raise InputError(f"--top-k must be at least 1, not {top_k}.")
        observed, ranks = bool((table.observations != "").any()), min(top_k, int(self.allowed.sum()))
        return Layout(table, self.conformal, observed, ranks, all_probabilities, self.width if embeddings else 0)

    def must_find(self, classes: ClassNames, recall: float | None = None) -> MustFind | None:
        """What flags the photos of these classes. None if there are none."""
        if names := [classes] if isinstance(classes, str) else list(classes):
            recall = RECALL if recall is None else recall
            return MustFind(self.members, names, recall, log_prior=self.conformal.log_prior, allowed=self.allowed)
        if recall is not None:
            raise InputError("--recall is the share of the --must-find classes to flag, so name at least one of them.")
        return None

    def survey(
        self,
        layout: Layout,
        held: Sequence[Photo] | None = None,
        *,
        must_find: ClassNames = (),
        recall: float | None = None,
        places: bool = False,
    ) -> Survey:
        """Of the layout's table, with no photo opened yet. `held` are photos in memory, which stand for its files."""
        table, wanted = layout.table, self.must_find(must_find, recall)
        findings = Findings(table, held, self.classes, wanted, self.store, places=places)
        return Survey(layout, findings, self.answers(table, files_of(table, held)), self.members[0])

    def answers(
        self, table: Collection, sources: Sources | None = None, rows: Iterable[int] | None = None
    ) -> Iterator[Answer]:
        """An answer for each observation of a table, or of some of its `rows`, in the order of their first photos."""
        observations: dict[object, list[int]] = {}
        plants = plant_names(table) if self.pool_photos != "none" else None
        for row in range(len(table)) if rows is None else rows:
            observations.setdefault(row if plants is None else plants[row] or row, []).append(row)
        order = list(itertools.chain(*observations.values()))
        predictions = self.predictions(sources or files_of(table), order)
        if self.conformal.caveat:
            remark(self.conformal.caveat)
        with bar("Predicting", len(order)) as advance:
            for together in observations.values():
                yield self.answer(list(itertools.islice(predictions, len(together))))
                advance(len(together))

    def answer(self, photos: list[PhotoPrediction]) -> Answer:
        """One answer from all the photos of a plant. It is never `ok` where one of them alone is `ok` as another."""
        if not (readable := [photo for photo in photos if not photo.problem]):
            return Answer(photos, None)
        scores = pool(np.stack([photo.scores for photo in readable]), "max" if self.pool_photos == "max" else "mean")
        alone = (self.conformal.verdict(photo.scores, photo.strangeness) for photo in readable if len(readable) > 1)
        rivals = [verdict.candidates[0] for verdict in alone if verdict.status == "ok"]
        return Answer(photos, self.conformal.verdict(scores, fmean(photo.strangeness for photo in readable), rivals))

    def predictions(self, sources: Sources, rows: Sequence[int]) -> Iterator[PhotoPrediction]:
        """What the models make of each of `rows` on its own."""
        streams = [embedder.each(sources(embedder.encoder.spec.views), rows) for embedder in self.embedders]
        places = self.embedder_places
        photos = ((row, [found[place] for place in places]) for row, *found in zip(rows, *streams, strict=True))
        while batch := list(itertools.islice(photos, _SCORED_AT_ONCE)):
            yield from self._scored(batch)

    @torch.inference_mode()
    def _scored(self, batch: list[tuple[int, list[np.ndarray | str]]]) -> list[PhotoPrediction]:
        problems = [next((part for part in parts if isinstance(part, str)), "") for _, parts in batch]
        results: Iterator[tuple[np.ndarray, float, np.ndarray]] = iter(())
        if readable := [parts for (_, parts), problem in zip(batch, problems, strict=True) if not problem]:
            embeddings = [np.stack(of_model) for of_model in zip(*readable, strict=True)]
            scores, strangeness = self.scorer([torch.from_numpy(part).to(self.device) for part in embeddings])
            results = zip(scores.cpu().numpy(), strangeness.tolist(), np.concatenate(embeddings, 1), strict=True)
        return [
            PhotoPrediction(row, problem) if problem else PhotoPrediction(row, "", *next(results))
            for (row, _), problem in zip(batch, problems, strict=True)
        ]


def files_of(table: Collection, held: Sequence[Photo] | None = None) -> Sources:
    """Or the photos `held` in memory for its rows."""
    return lambda views: GivenPhotos(held or table.paths.tolist(), views, table.reasons.tolist())


def _read(photos: Photos, columns: Columns) -> tuple[Collection, list[Photo] | None]:
    if isinstance(photos, Iterable) and not isinstance(photos, str | HeldPhoto | pd.DataFrame | io.IOBase):
        photos = list(photos)
    if (held := held_photos(photos)) is None:
        return read_photos(photos, columns), None
    names = (os.fspath(p) if isinstance(p, str | os.PathLike) else f"photo {n}" for n, p in enumerate(held, 1))
    return Collection.of(names), held


def load(model: PathLike, *more: PathLike, **options: Unpack[LoadOptions]) -> Model:
    """Open a model file or a run folder, or several as an ensemble. Needs no network."""
    for name in options.keys() - LoadOptions.__optional_keys__:
        raise unknown_name("option", name, sorted(LoadOptions.__optional_keys__))
    return Model([load_model(source) for source in (model, *more)], **options)


ModelSource = Model | PathLike | Sequence[PathLike]


def as_model(source: ModelSource, **options: Unpack[LoadOptions]) -> Model:
    if isinstance(source, Model):
        if options:
            raise InputError(f"The model is already loaded, so pass {listed(options)} to longleaf.load instead.")
        return source
    return load(source, **options) if isinstance(source, str | os.PathLike) else load(*source, **options)

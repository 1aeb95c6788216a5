"""One model or an ensemble, ready to answer."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from longleaf.collection import Columns, Data, UnreadablePhoto, open_photo, read_photos, square_pixels
from longleaf.errors import InputError, listed, unknown_name
from longleaf.files import PathLike
from longleaf.inference.answers import Answer, Sighting
from longleaf.inference.device import choose_device, inference_batch_size, mixed_precision, to_device
from longleaf.inference.output import Layout
from longleaf.inference.pooling import POOLINGS, pool, probabilities
from longleaf.models import SavedModel, load_model
from longleaf.parallel import map_ahead
from longleaf.progress import bar


class Model:
    """Made by `longleaf.load`. `classes` are in the first model's order; the others are aligned to it by name."""

    def __init__(
        self,
        members: Sequence[SavedModel],
        *,
        device: str = "auto",
        pool_models: str = "mean",
        pool_photos: str = "mean",
    ) -> None:
        for choice, known in ((pool_models, POOLINGS), (pool_photos, (*POOLINGS, "none"))):
            if choice not in known:
                raise unknown_name("pooling", choice, known)
        self.members, self.pool_models, self.pool_photos = list(members), pool_models, pool_photos
        self.train_counts = members[0].train_counts
        self.classes = list(self.train_counts)
        self.device = choose_device(device)
        self._orders = [self._order(member, number) for number, member in enumerate(members, 1)]
        for member in members:
            member.network.to(self.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def _order(self, member: SavedModel, number: int) -> list[int]:
        places = {name: place for place, name in enumerate(member.train_counts)}
        if places.keys() != set(self.classes):
            sides = ((1, set(self.classes) - places.keys()), (number, places.keys() - set(self.classes)))
            differences = "; ".join(f"only model {who} knows {listed(sorted(names))}" for who, names in sides if names)
            raise InputError(f"The models of an ensemble must know the same classes, but {differences}.")
        return [places[name] for name in self.classes]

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

    def layout(self, table: pd.DataFrame, *, top_k: int, all_probabilities: bool, embeddings: bool) -> Layout:
        if top_k < 1:
            raise InputError(f"--top-k must be at least 1, not {top_k}.")
        width = sum(member.network.feature_width for member in self.members) if embeddings else 0
        return Layout(table, self.classes, min(top_k, len(self.classes)), all_probabilities, width)

    def answers(self, table: pd.DataFrame) -> Iterator[Answer]:
        """An answer for each observation of a photo table, in the order of their first photos."""
        observations: dict[object, list[int]] = {}
        for row, name in table["observation"].items():
            observations.setdefault(name if name and self.pool_photos != "none" else row, []).append(row)
        sightings = self._sightings(table.loc[list(itertools.chain(*observations.values()))])
        with bar("Predicting", len(table)) as advance:
            for rows in observations.values():
                seen = list(itertools.islice(sightings, len(rows)))
                scores = [sighting.scores for sighting in seen if not sighting.problem]
                how = self.pool_photos if len(scores) > 1 else "mean"
                yield Answer(seen, probabilities(pool(np.stack(scores), how)) if scores else None)
                advance(len(rows))

    def _sightings(self, table: pd.DataFrame) -> Iterator[Sighting]:
        sizes = {member.network.architecture.image_size for member in self.members}

        def read(photo: tuple[str, str]) -> dict[int, np.ndarray] | str:
            path, problem = photo
            try:
                return problem or {size: square_pixels(open_photo(path, size), size) for size in sizes}
            except UnreadablePhoto as error:
                return str(error)

        batch_size = inference_batch_size(self.device)
        photos = map_ahead(read, zip(table["path"], table["reason"], strict=True), ahead=2 * batch_size)
        numbered = zip(table.index, photos, strict=True)
        while batch := list(itertools.islice(numbered, batch_size)):
            readable = [pixels for _, pixels in batch if not isinstance(pixels, str)]
            results = zip(*self._run(readable), strict=True) if readable else iter(())
            for row, pixels in batch:
                yield Sighting(row, pixels) if isinstance(pixels, str) else Sighting(row, "", *next(results))

    @torch.inference_mode()
    def _run(self, photos: list[dict[int, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        scores, embeddings = [], []
        for member, order in zip(self.members, self._orders, strict=True):
            pixels = np.stack([photo[member.network.architecture.image_size] for photo in photos])
            with mixed_precision(self.device):
                features = member.network.features(to_device(pixels, self.device))
            embeddings.append(features.float().cpu().numpy())
            scores.append(member.network.classify(features.float()).log_softmax(1).cpu().numpy()[:, order])
        return pool(np.stack(scores), self.pool_models), np.concatenate(embeddings, 1)


def load(
    model: PathLike, *more: PathLike, device: str = "auto", pool_models: str = "mean", pool_photos: str = "mean"
) -> Model:
    """Open a model file or a run folder, or several as an ensemble. Needs no network."""
    members = [load_model(source) for source in (model, *more)]
    return Model(members, device=device, pool_models=pool_models, pool_photos=pool_photos)


ModelSource = Model | PathLike | Sequence[PathLike]


def as_model(source: ModelSource, **options: Any) -> Model:
    if isinstance(source, Model):
        if options:
            raise InputError(f"The model is already loaded, so pass {listed(options)} to longleaf.load instead.")
        return source
    return load(source, **options) if isinstance(source, str | os.PathLike) else load(*source, **options)

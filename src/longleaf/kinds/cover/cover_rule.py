"""How a model of cover answers: each class's share of the photo, and a map."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from longleaf.collection.class_names import known_class
from longleaf.errors import InputError
from longleaf.estimators.calibration import COVERAGE
from longleaf.estimators.query_strategy import SKETCH, QueryStrategy
from longleaf.kinds.cover.cover_scores import Checked
from longleaf.kinds.cover.mean_cover import MeanCover
from longleaf.model.answers import Detail, Only, PhotoPrediction, Prior, Verdict, rounded
from longleaf.model.mappers import MOSTLY_UNKNOWN, PARTLY_UNKNOWN
from longleaf.model.model_file import SavedModel, refuse_cover

_MORE_DOUBT = 1.5  # times the most that a held-out photo had
_SHIFTED = 0.25  # of a pile's photos are at least partly unknown


@dataclass(frozen=True, kw_only=True)
class CoverCalibration:
    span: float  # the working scale, in a photo of the usual size
    side: float  # of a square with that photo's area
    zoom: np.ndarray  # the weights of `zoom_of`
    doubt_above: float | None  # a photo with more is unsure
    true_covers: np.ndarray  # held-out photos with masks, by classes
    measured_covers: np.ndarray
    metres_a_pixel: float | None = None  # on the ground, if it learned from GeoTIFFs

    @classmethod
    def of(
        cls, span: float, side: float, zoom: np.ndarray, held_out: Sequence[Checked], classes: int
    ) -> "CoverCalibration":
        covers = np.array([one.covers for one in held_out if one.pixels.any()]).reshape(-1, 2, classes)
        doubt = _MORE_DOUBT * max(one.doubt for one in held_out) if held_out else None
        return cls(
            span=span,
            side=side,
            zoom=zoom,
            doubt_above=doubt,
            true_covers=covers[:, 0].copy(),
            measured_covers=covers[:, 1].copy(),
        )


@dataclass(frozen=True)
class MappedPhoto(PhotoPrediction):
    """Its `scores` are each class's share of all pixels, and its `embedding` is the mean of its patches."""

    numbers: np.ndarray | None = None  # the map, at the size of the upright photo
    doubt: float = 0.0


class CoverRule:
    """See `AnswerRule`. A verdict's `probabilities` are the classes' shares of what is known and not left out.

    They are all NaN where nothing is measured.
    """

    def __init__(
        self,
        members: Sequence[SavedModel[CoverCalibration]],
        *,
        prior: Prior = None,
        only: Only = None,
        pool_models: str = "mean",  # these three have nothing to act on
        coverage: float = COVERAGE,
        closed_list: bool = False,
    ) -> None:
        if prior is not None or only is not None:
            raise InputError("--prior and --only choose among names. For shares of some classes, add --leave-out.")
        self.calibration, self.classes = members[0].calibration, list(members[0].train_counts)
        self.allowed, self.scorer = np.ones(len(self.classes), bool), nn.Identity()
        self.caveat = ""

    def leaving_out(self, names: Sequence[str]) -> "CoverRule":
        other, left_out = copy.copy(self), {known_class(str(name), self.classes) for name in names}
        other.allowed = np.array([name not in left_out for name in self.classes])
        if not other.allowed.any():
            raise InputError("--leave-out names every class, so nothing is left to measure.")
        return other

    def verdict(self, photos: Sequence[PhotoPrediction], pooling: str = "mean") -> Verdict:
        [photo] = photos
        assert isinstance(photo, MappedPhoto)
        areas, unmeasured = photo.scores * self.allowed, max(0, 1 - photo.scores.sum())
        largest = np.argsort(-np.where(self.allowed, areas, -1), kind="stable")[: max(1, np.count_nonzero(areas))]
        label, nothing = self.classes[largest[0]], np.full(len(areas), np.nan)
        # What is unknown may be of any class, so it weighs against those that are not left out.
        if unmeasured >= MOSTLY_UNKNOWN * (unmeasured + areas.sum()):
            return Verdict(label, "unknown", nothing, largest.tolist(), photo.strangeness)
        is_unsure = unmeasured > PARTLY_UNKNOWN * (unmeasured + areas.sum())
        is_unsure |= photo.doubt > (self.calibration.doubt_above or 1)
        shares = areas / areas.sum()
        cover = {self.classes[place]: float(shares[place]) for place in np.flatnonzero(self.allowed)}
        return Verdict(label, "unsure" if is_unsure else "ok", shares, largest.tolist(), photo.strangeness, cover=cover)

    def columns(self, detail: Detail) -> list[str]:
        covers = [f"cover_{name}" for name, is_kept in zip(self.classes, self.allowed, strict=True) if is_kept]
        return ["path", "label", *covers, "unmeasured", "status", "problem", "strangeness"] + ["observation"] * bool(
            detail.observations
        )

    def cells(self, photo: PhotoPrediction, verdict: Verdict, detail: Detail) -> dict[str, Any]:
        cells = {"unmeasured": _percent(1 - photo.scores.sum()), "strangeness": rounded(photo.strangeness)}
        if verdict.status == "unknown":
            return cells
        covers = {f"cover_{name}": _percent(share) for name, share in verdict.cover.items()}
        return {"label": verdict.label, **covers, **cells}

    def json_fields(self, verdict: Verdict) -> dict[str, Any]:
        shares = np.nan_to_num(verdict.probabilities)
        return {"candidates": {self.classes[place]: shares[place] for place in verdict.candidates}, "probability": None}

    def map(self, photo: PhotoPrediction, verdict: Verdict) -> tuple[np.ndarray, tuple[int, int]]:
        assert isinstance(photo, MappedPhoto) and photo.numbers is not None
        return photo.numbers, (photo.numbers.shape[1], photo.numbers.shape[0])

    def query_strategy(self) -> QueryStrategy:
        return _Strangest()

    def is_shifted(self, strangeness: np.ndarray) -> bool:
        return len(strangeness) > 1 and bool((strangeness > 1).mean() > _SHIFTED)

    def onnx_metadata(self) -> dict[str, Any]:
        return {"patch_span": self.calibration.span, "photo_side": self.calibration.side}

    def probabilities(self, scores: Tensor) -> Tensor:
        return torch.softmax(scores, 0)

    def must_find(self, classes: list[str], recall: float | None) -> NoReturn:
        refuse_cover("--must-find")

    def contrast(self, place: int) -> NoReturn:
        refuse_cover("explain")

    def quantities(self) -> MeanCover:
        return MeanCover(self.classes, self.allowed, self.calibration.true_covers, self.calibration.measured_covers)


class _Strangest(QueryStrategy):
    """A photo's embedding ends in its doubt and its strangeness."""

    def __init__(self) -> None:
        pass

    def sketch(self, embeddings: np.ndarray) -> np.ndarray:
        sketches, directions = np.zeros(len(embeddings), SKETCH), embeddings[:, :-2][:, : SKETCH["direction"].shape[0]]
        sketches["margin"], sketches["log_evidence"] = -embeddings[:, -2], -embeddings[:, -1]
        sketches["direction"][:, : directions.shape[1]] = directions
        return sketches


def _percent(share: float) -> float:
    return round(100 * max(0.0, float(share)), 4)

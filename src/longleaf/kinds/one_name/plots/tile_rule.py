"""From the tiles of a photo to the list of its species, each with a probability and a share of the area."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
import torch

from longleaf.collection.label_lists import label_of, names_of
from longleaf.estimators import Calibration
from longleaf.kinds.one_name.plots.tile_scorer import TileScorer
from longleaf.model.answers import AnswerRule, Detail, PhotoPrediction, Verdict, rounded
from longleaf.model.model_file import SavedModel

_RULED_OUT_WEIGHT = 0.1  # of the rarest class. With none, a plant that is off the list would take a name that is on it
# Chosen on plots that were made from the held-out training photos of four collections:
_TILE_LIMIT, _TILE_STEEPNESS = 1.2, 12  # the distance at which a tile is as likely of no class as of one
_PHOTO_LIMIT, _PHOTO_STEEPNESS = 1.25, 20  # the same for a photo's most familiar view, as in a photo of bare soil
_LEAST_NEAREST = 0.7  # which keeps a tile's limit at or above that of `unknown`
_OF_THE_ACCURACY = 0.42  # the best threshold is about half of the F1 that can be reached (Lipton et al. 2014)
_ACCURACIES = (0.6, 0.95)
_ON_THE_MAP = 0.25  # of the threshold: what a tile needs, once its species is known to be in the plot


@dataclass(frozen=True)
class PlotVerdict(Verdict):
    shares: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the area, for each class


class TileRule:
    """An `AnswerRule`. What it does not say of its own, it takes from the rule for `whole` photos.

    No list is `ok`, since a plant may hide between the tiles. A photo with no name is `unknown`.
    """

    def __init__(
        self,
        whole: AnswerRule,
        members: Sequence[SavedModel[Calibration]],
        scorer: TileScorer,
        *,
        log_prior: np.ndarray,
        closed_list: bool,
    ) -> None:
        self._whole, self._scorer, self._closed_list = whole, scorer, closed_list
        self.classes, self.allowed = whole.classes, whole.allowed
        self._ends = np.cumsum([member.encoder.width for member in members])[:-1]
        self._log_prior = np.where(self.allowed, log_prior, log_prior[self.allowed].min() + np.log(_RULED_OUT_WEIGHT))
        self.threshold = _OF_THE_ACCURACY * fmean(_accuracy(member.calibration) for member in members)
        is_limited = all(member.calibration.unknown_above for member in members)
        self.caveat = "" if is_limited else "Too few photos were held out, so soil and other plants may get names."

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def verdict(self, photos: Sequence[PhotoPrediction], pooling: str = "mean") -> Verdict:
        """A plot has every species that any of its photos shows."""
        chances, distances = zip(*map(self._chances, photos), strict=True)
        likeliest = np.concatenate(chances).max(0)
        listed = np.flatnonzero(likeliest >= self.threshold)
        listed = listed[np.argsort(-likeliest[listed], kind="stable")].tolist()
        maps = [self._map(photo, one, listed) for photo, one in zip(photos, chances, strict=True)]
        shares = np.mean([np.bincount(one[one >= 0], minlength=len(self.classes)) / one.size for one in maps], 0)
        label = label_of(self.classes[place] for place in listed)
        return PlotVerdict(label, "unsure" if listed else "unknown", likeliest, listed, min(distances), shares=shares)

    def map(self, photo: PhotoPrediction, verdict: Verdict) -> tuple[np.ndarray, tuple[int, int]]:
        assert photo.tiles
        return self._map(photo, self._chances(photo)[0], verdict.candidates), photo.tiles.size

    def columns(self, detail: Detail) -> list[str]:
        names = ["path", "label", "probability", "area_share", "status", "problem", "candidates", "strangeness"]
        return names + detail.columns(self.classes, self.caveat)

    def cells(self, photo: PhotoPrediction, verdict: Verdict, detail: Detail) -> dict[str, Any]:
        assert isinstance(verdict, PlotVerdict)
        place_of = {self.classes[place]: place for place in verdict.candidates}
        places = [place_of[name] for name in names_of(verdict.label)]
        cells = {
            "label": verdict.label if places else None,
            "probability": verdict.probabilities[places].round(3).tolist(),
            "area_share": verdict.shares[places].round(3).tolist(),
            "candidates": [verdict.label],  # by which a person's correction of the label is told from the answer
            "strangeness": rounded(verdict.strangeness or 0),
            "note": self.caveat,
        }
        if detail.observations:
            alone = self.verdict([photo])
            cells["photo_label"] = alone.label if alone.candidates else None
        return cells | detail.cells(self.classes, verdict.probabilities, verdict.ranking())

    def _chances(self, photo: PhotoPrediction) -> tuple[np.ndarray, float]:
        """That each view shows each class, with the whole photo last; and the distance of the most familiar view."""
        assert photo.tiles
        views = zip(photo.tiles.embeddings, np.split(photo.embedding, self._ends), strict=True)
        scores, distances = self._scorer([np.vstack(of_member) for of_member in views])
        nearest = float(distances.min())
        if self._closed_list:  # however strange the photo, its most familiar view is of a class
            distances = distances / max(1, nearest)
        # Painting over makes every tile of some photos strange, so a tile is judged partly against the nearest.
        is_known = _below(distances / np.sqrt(max(_LEAST_NEAREST, distances.min())), _TILE_LIMIT, _TILE_STEEPNESS)
        is_known *= _below(distances.min(), _PHOTO_LIMIT, _PHOTO_STEEPNESS)
        chances = torch.from_numpy(scores + self._log_prior).softmax(1).numpy()
        return chances * self.allowed * is_known[:, None], nearest

    def _map(self, photo: PhotoPrediction, chances: np.ndarray, listed: list[int]) -> np.ndarray:
        """The class of each cell, or -1. A species that this photo shows has at least its likeliest tile."""
        assert photo.tiles
        tiles, classes = chances[:-1], np.full(len(chances) - 1, -1)
        if listed:
            best = np.array(listed)[tiles[:, listed].argmax(1)]
            classes = np.where(tiles[:, listed].max(1) >= _ON_THE_MAP * self.threshold, best, -1)
        for place in reversed(listed):
            if chances[:, place].max() >= self.threshold:
                classes[tiles[:, place].argmax()] = place
        return classes[photo.tiles.grid]


def _below(values: np.ndarray, limit: float, steepness: float) -> np.ndarray:
    """Falls smoothly from 1 to 0, and is a half at the `limit`."""
    return 1 / (1 + (values / limit) ** steepness)


def _accuracy(calibration: Calibration) -> float:
    """The share of held-out training photos whose own class was more likely than not."""
    if not len(calibration.truth_scores):
        return _ACCURACIES[1]
    right = np.average(calibration.truth_scores > np.log(0.5), weights=calibration.truth_weights)
    return float(np.clip(right, *_ACCURACIES))

"""The photos that a model may be scored on: those of which it has seen neither the photo nor a relative."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from longleaf.collection import Collection, PixelCache, related_sets
from longleaf.collection.copies.thumbnails import among
from longleaf.collection.plants import plant_names
from longleaf.collection.scan import SEEN, drop_seen, scan
from longleaf.errors import InputError, listed
from longleaf.evaluation.results import ChangedPhoto
from longleaf.model.answers import PhotoPrediction, Verdict
from longleaf.model.predictor import Predictor, files_of

UNTRAINED = "the model does not know its label"


class Scored(NamedTuple):
    """All that a report shows."""

    metrics: Mapping[str, Any]
    collection: Collection
    predictions: np.ndarray  # by row, the answer to each photo that was scored: for most kinds, its label
    pixels: PixelCache  # of the same rows


@dataclass(frozen=True, kw_only=True)
class UnseenPhotos:
    """The arrays have a row for each of the collection's."""

    collection: Collection
    pixels: PixelCache
    targets: np.ndarray
    groups: np.ndarray  # a number that relatives share
    scored: np.ndarray  # a mask
    untrained: np.ndarray  # a mask of those that would be scored, if the model knew their label
    calibrated_on: np.ndarray  # a mask of those that may score the model's answers, but not its calibration
    renames: Mapping[str, str]  # from another model's classes to this one's
    counts: dict[str, Any]  # of what was left out, for the metrics

    def verdicts(
        self, predictor: Predictor, mask: np.ndarray | None = None
    ) -> Iterator[tuple[list[PhotoPrediction], Verdict]]:
        """For each scored observation, or each within `mask`, its photos and the predictor's verdict."""
        files, rows = files_of(self.collection), np.flatnonzero(self.scored if mask is None else mask).tolist()
        for answer in predictor.answers(
            self.collection, lambda views: self.pixels if views == self.pixels.views else files(views), rows
        ):
            if not answer.verdict:
                first = answer.photos[0]
                raise InputError(f"{self.collection.paths[first.row]} changed meanwhile: {first.problem}.")
            yield answer.photos, answer.verdict

    def changed(self, rows: np.ndarray, ours: np.ndarray, theirs: np.ndarray, gains: np.ndarray) -> list[ChangedPhoto]:
        """Those of `rows` on which two models' answers are not equally good, the largest gain or loss first."""
        paths, labels = self.collection.paths, self.collection.subjects
        return [
            ChangedPhoto(
                path=paths[rows[place]],
                label=labels[rows[place]],
                this=ours[place],
                other=theirs[place],
                is_better=bool(gains[place] > 0),
            )
            for place in np.argsort(-np.abs(gains), kind="stable")[: np.count_nonzero(gains)]
        ]


def unseen_photos(
    predictors: Sequence[Predictor],
    collection: Collection,
    wanted: np.ndarray,
    targets: np.ndarray,
    renames: Mapping[str, str],
) -> UnseenPhotos:
    """Those within the mask `wanted` that none of the predictors has seen. The other rows still tell what is related.

    `targets` are in the classes of the first predictor.
    """
    first, asked = predictors[0], collection.usable & wanted
    unknown = dict(Counter(collection.labels[asked & (targets < 0)]).most_common())
    pooled = first.pool_photos != "none" and bool((collection.observations[wanted] != "").any())
    plants = plant_names(collection) if pooled else np.full(len(collection), "", object)
    _check_observations(plants[asked], collection.take(asked))

    scanned = scan(collection, first.members[0].encoder.spec.views, first.store)
    readable, groups = scanned.collection.usable & wanted, related_sets(scanned.collection, scanned.links)
    unseen = drop_seen(scanned, groups, (member.fingerprints for one in predictors for member in one.members))
    without_untrained = unseen.drop(targets < 0, UNTRAINED)
    if not (scored := without_untrained.usable & wanted).any():
        labels = f" Unknown labels: {listed(unknown)}." if unknown else ""
        why = without_untrained.take(wanted).why_dropped()
        raise InputError(f"No photo is left to score: {why}.{labels} Evaluate on new photos of its classes.")
    calibrating = np.concatenate([member.calibration_digests for member in first.members])
    return UnseenPhotos(
        collection=unseen,
        pixels=scanned.pixels,
        targets=targets,
        groups=groups,
        scored=scored,
        untrained=unseen.usable & wanted & (targets < 0),
        calibrated_on=among(scanned.pixels.digests, calibrating),
        renames=renames,
        counts={
            "unit": "observation" if pooled else "photo",
            "unanswered_observations": len(set(plants[asked]) - set(plants[readable]) - {""}),
            "left_out_as_seen": int((readable & ~unseen.usable).sum()),
            "unknown_labels": unknown,
            "skipped": without_untrained.take(wanted & (unseen.reasons != SEEN)).skipped(),
        },
    )


def _check_observations(plants: np.ndarray, collection: Collection) -> None:
    labels = Counter(plant for plant, _ in set(zip(plants, collection.labels, strict=True)) if plant)
    if mixed := {name for name, plant in zip(collection.observations, plants, strict=True) if labels[plant] > 1}:
        raise InputError(
            f"The photos of an observation must share a label, and those of {listed(sorted(mixed))} do not. "
            "Correct the table, or score photo by photo with --pool-photos none."
        )

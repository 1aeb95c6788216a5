"""From embeddings to a model and its scores. `train`, `compare` and `update` all end here."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import torch

from longleaf.collection import Split
from longleaf.collection.splits.roles import Roles
from longleaf.encoding import Encoder
from longleaf.evaluation.results import Course, RunMetrics, Seconds
from longleaf.kinds.kind import Lesson
from longleaf.kinds.registry import KINDS
from longleaf.model.model_file import SavedModel
from longleaf.recipes import Recipe
from longleaf.training.events import Callback, Event, tell
from longleaf.training.refit.embedded import EmbeddedPhotos
from longleaf.training.refit.unlabelled import Unlabelled
from longleaf.training.tuning.tune import Tuned

_ALL_RELATED = "Every photo that could be scored is related to one that the model learned from."


@dataclass(frozen=True)
class Fitted:
    model: SavedModel
    metrics: RunMetrics
    photos: EmbeddedPhotos
    predictions: np.ndarray  # by row, what the report is to know of each scored photo's answer


def learn(
    photos: EmbeddedPhotos,
    split: Split,
    recipe: Recipe,
    encoder: Encoder,
    device: torch.device,
    *,
    tuned: Tuned | None = None,
    unlabelled: Unlabelled | None = None,
    seconds: float = 0.0,
    callback: Callback | None = None,
) -> Fitted:
    """Fit and score, as the kind of labels asks. `seconds` were spent on the embeddings."""
    began, collection = time.perf_counter(), split.collection
    photos, tuned = replace(photos, collection=collection), tuned or Tuned(rows=photos.tuned_on)
    kind, roles = KINDS[collection.kind], Roles.of(split, recipe, photos.tuned_on)
    seen = photos.fingerprints.take(roles.seen)
    model = partial(
        SavedModel,
        kind=kind.name,
        encoder=encoder,
        order=collection.order,
        taxonomy=collection.taxonomy(),
        fingerprints=seen.concatenate([seen, unlabelled.fingerprints]) if unlabelled else seen,
        calibration_digests=photos.fingerprints.digests[roles.calibrated_on & ~roles.learned],
        recipe=recipe.settings(),
        photos_digest=photos.digest(),
    )
    lesson = Lesson(
        split=split,
        roles=roles,
        recipe=recipe,
        encoder=encoder,
        device=device,
        embeddings=photos.embeddings,
        ids=photos.ids,
        kept=photos.kept,
        tuned_head=tuned.head,
        with_unlabelled=unlabelled.self_trained if unlabelled else lambda refit, _: (refit, ""),
        model=model,
    )
    learned = kind.fit(lesson)
    scores, trained = {"scored_on": roles.scored_on, **learned.scores}, learned.trained
    copies, validation = np.bincount(photos.links.copies[collection.usable]), tuned.curve.validation_seconds
    metrics = {
        "kind": kind.name,
        **scores,
        "learned_held_out": bool((roles.learned & collection.in_split("val")).any()),
        **_course(recipe, split, tuned, int(roles.learned.sum())),
        "seconds": Seconds(
            training=seconds + trained - began - validation,
            validation=validation,
            scoring=time.perf_counter() - trained,
        ),
        "split_sizes": {name: int(collection.in_split(name).sum()) for name in ("train", "val", "test", "dropped")},
        "copies": int(copies[copies > 1].sum()),
        "merged_names": collection.merged_names(),
        "skipped": collection.skipped(),
        "remarks": [*collection.remarks, *split.grouping, *filter(None, [learned.remark])],
        "why_unmeasured": "" if scores["support"] else split.why_unmeasured or _ALL_RELATED,
        "recipe": recipe.settings(),
    }
    headline = {name: scores.get(name) for name in ("macro_f1", "accuracy")}
    tell(callback, Event(stage="scored", photos_seen=scores["support"]), headline)
    photos = replace(photos, predictions=learned.predictions, kept=learned.kept)
    return Fitted(replace(learned.model, scores=scores), cast(RunMetrics, metrics), photos, learned.shown)


def _course(recipe: Recipe, split: Split, tuned: Tuned, learned: int) -> Course:
    """How many photos the model was shown, and by what schedule."""
    if schedule := tuned.schedule:
        return Course(
            photos_seen=schedule.photos_seen,
            steps=schedule.steps(recipe.batch_size),
            schedule=schedule.details,
            curve=tuned.curve.points,
            fold_changes=np.cumsum([0, *schedule.sizes])[schedule.fold_starts[1:]].tolist(),
        )
    if not recipe.tunes and recipe.classifier_retraining == "none" and recipe.discriminant_share < 1:
        schedule = recipe.schedule(split.training_targets)  # which then shapes the head
        return Course(photos_seen=schedule.photos_seen, steps=0, schedule=schedule.details, curve=[], fold_changes=[])
    return Course(photos_seen=learned, steps=0, schedule={}, curve=[], fold_changes=[])

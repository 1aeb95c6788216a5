"""From embeddings to a model and its scores. `train`, `compare` and `update` all end here."""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch

from longleaf.collection import Collection, Split
from longleaf.encoding import Encoder
from longleaf.encoding.encoder import USUAL_DECAY
from longleaf.estimators.cross_validation import Folds, Refit
from longleaf.estimators.domains import domain_weights
from longleaf.estimators.selection import best_scaling
from longleaf.evaluation.results import RunMetrics, Seconds
from longleaf.kinds.one_name.heads import head_maker
from longleaf.kinds.one_name.run_scores import run_metrics
from longleaf.model.model_file import SavedModel
from longleaf.recipes import Recipe
from longleaf.training.events import Callback, Event, tell
from longleaf.training.refit.embedded import EmbeddedPhotos
from longleaf.training.refit.out_of_fold import fold_numbers, judge
from longleaf.training.refit.unlabelled import Unnamed
from longleaf.training.roles import learned_rows
from longleaf.training.tuning.tune import Tuned

_DECAYS = (USUAL_DECAY, 1.0, 0.15)


@dataclass(frozen=True)
class Fitted:
    model: SavedModel
    metrics: RunMetrics
    photos: EmbeddedPhotos

    @property
    def predictions(self) -> np.ndarray:
        """By row, the name given to each photo that was scored."""
        assert self.photos.predictions is not None
        return self.photos.predictions

    @property
    def collection(self) -> Collection:
        return self.photos.collection


def learn(
    photos: EmbeddedPhotos,
    split: Split,
    recipe: Recipe,
    encoder: Encoder,
    device: torch.device,
    *,
    tuned: Tuned | None = None,
    unnamed: Unnamed | None = None,
    seconds: float = 0.0,
    callback: Callback | None = None,
) -> Fitted:
    """Fit the head and the novelty score, calibrate them, and score. `seconds` were spent on the embeddings."""
    began, collection = time.perf_counter(), split.collection
    photos, tuned = replace(photos, collection=collection), tuned or Tuned(rows=photos.tuned_on)
    classes, learned = list(collection.class_sizes("train")), learned_rows(split, recipe)
    targets = collection.targets(classes)
    unseen = ~np.isin(split.groups, split.groups[photos.tuned_on])
    val, test = (collection.in_split(name) & unseen & ~learned for name in ("val", "test"))

    learned_targets = np.where(learned, targets, -1)
    folds = Folds(
        embeddings=photos.embeddings,
        targets=learned_targets,
        weights=domain_weights(photos.embeddings, learned_targets, collection.source_numbers),
        numbers=fold_numbers(learned_targets, split.groups, unseen, recipe.seed),
    )
    scaling = best_scaling(folds, [encoder.column_weights(decay) for decay in _DECAYS])
    refit = Refit(scaling=scaling, head=head_maker(recipe, split.training_targets, str(device)), device=device)
    refit, guessed = unnamed.taught(refit, folds) if unnamed else (refit, "")
    head = tuned.head.to(device) if tuned.head else refit.head_on(folds, learned)
    novelty = refit.novelty_on(folds, learned)
    trained = time.perf_counter()

    # Blocks that were tuned on a class cannot be made to forget it, so it is no stranger to them.
    has_strangers = not (photos.tuned_on.any() or recipe.closed_list)
    judged = judge(
        refit, folds, head, novelty, targets, [val, test], calibrating=~test, leaving_classes_out=has_strangers
    )
    chosen_on = collection.in_split("val") & (recipe.keep == "best")
    seen = photos.fingerprints.take(learned | photos.tuned_on | chosen_on)
    model = SavedModel(
        encoder=encoder,
        head=head,
        novelty=novelty,
        calibration=judged.calibration(~test, closed_list=recipe.closed_list),
        train_counts=dict(zip(classes, np.bincount(targets[learned]).tolist(), strict=True)),
        taxonomy=collection.taxonomy(),
        fingerprints=seen.concatenate([seen, unnamed.fingerprints]) if unnamed else seen,
        calibration_digests=photos.fingerprints.digests[val],
        recipe=recipe.settings(),
        photos_digest=photos.digest(),
    )

    metrics, predictions = run_metrics(model, judged, split, photos.links, recipe, tuned)
    metrics["remarks"] += filter(None, [guessed])
    validation = tuned.curve.validation_seconds
    metrics["seconds"] = Seconds(
        training=seconds + trained - began - validation, validation=validation, scoring=time.perf_counter() - trained
    )
    scores = {"macro_f1": metrics["macro_f1"], "accuracy": metrics["accuracy"]}
    tell(callback, Event(stage="scored", photos_seen=metrics["support"]), scores)
    return Fitted(model, metrics, replace(photos, predictions=predictions))

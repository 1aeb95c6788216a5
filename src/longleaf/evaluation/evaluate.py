"""Scoring a model on a collection, without the photos that it has already seen."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from longleaf.collection import Collection, related_sets
from longleaf.collection.copies.fingerprints import recognise
from longleaf.collection.copies.sets import among
from longleaf.collection.names import as_known_names
from longleaf.collection.scan import scan
from longleaf.errors import InputError, listed
from longleaf.evaluation.metrics import rank_scores, score, taxon_scores
from longleaf.evaluation.trust import outcome, trust_scores
from longleaf.inference import Model
from longleaf.inference.output import MOST_RANKS

SEEN = "the model learned from it"
UNKNOWN_LABEL = "the model does not know its label"


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    collection: Collection
    predictions: np.ndarray  # by row, the answer for each photo that was scored


def evaluate_model(model: Model, collection: Collection) -> Evaluation:
    collection = collection.relabelled(as_known_names(set(collection.labels), model.classes))
    targets, asked = collection.targets(model.classes), collection.usable
    unknown = dict(Counter(collection.labels[asked & (targets < 0)]).most_common())
    pooled = model.pool_photos != "none" and bool((collection.observations != "").any())
    if pooled:
        _check_observations(collection.take(asked))
    scanned = scan(collection)
    collection, thumbnails = scanned.collection, scanned.thumbnails
    readable, groups = collection.usable, related_sets(collection, scanned.links)
    for member in model.members:
        matches = recognise(thumbnails, np.flatnonzero(collection.usable), member.memory)
        collection = collection.drop(matches.same_files[:, 0], SEEN)
        collection = collection.drop(matches.copies[:, 0], "copy of a training photo")
        related = np.isin(groups, groups[matches.pairs()[:, 0]])
        collection = collection.drop(related, "related to a training photo")
    seen = int(readable.sum() - collection.usable.sum())
    collection = collection.drop(targets < 0, UNKNOWN_LABEL)
    if not collection.usable.any():
        strangers = f" Unknown labels: {listed(unknown)}." if unknown else ""
        raise InputError(
            f"No photo is left to score: {collection.why_dropped()}.{strangers} Evaluate on new photos of its classes."
        )

    predictions, scored = np.full(len(collection), "", object), np.flatnonzero(collection.usable)
    first_rows, ranks, guesses, photo_hits, outcomes = [], [], [], [], []
    # The model's owner may score with the photos that set its calibration, but not the calibration itself.
    calibrating = among(thumbnails.digests, np.concatenate([member.calibration.digests for member in model.members]))
    for answer in model.answers(collection.take(scored)):
        rows = scored[[sighting.row for sighting in answer.sightings]]
        if not (verdict := answer.verdict):
            collection = collection.drop(rows, answer.sightings[0].problem)
            continue
        truth, guess = int(targets[rows[0]]), verdict.candidates[0]
        first_rows.append(rows[0])
        guesses.append(guess)
        ranks.append(min(np.flatnonzero(verdict.ranking()[:MOST_RANKS] == truth) + 1, default=np.inf))
        if not calibrating[rows].any():
            outcomes.append(outcome(truth, verdict, model.judge))
        photo_hits += [sighting.scores.argmax() == truth for sighting in answer.sightings if not sighting.problem]
        predictions[rows] = model.classes[guess]

    # PlantCLEF counts an observation that got no answer as wrong.
    lost = set(collection.observations[asked]) - set(collection.observations[readable])
    unanswered = len(lost - {""}) if pooled else 0
    truths = targets[first_rows]
    metrics = {
        "unit": "observation" if pooled else "photo",
        **score(truths, np.array(guesses), model.train_counts, groups[first_rows]),
        **rank_scores(np.array(ranks + [np.inf] * unanswered)),
        "ranks": taxon_scores(truths, np.array(guesses), model.classes, model.judge.taxonomy),
        "trust": trust_scores(outcomes, model.train_counts, model.judge),
        "photos": len(photo_hits),
        "photo_accuracy": float(np.mean(photo_hits)),
        "unanswered_observations": unanswered,
        "left_out_as_seen": seen,
        "unknown_labels": unknown,
        "skipped": collection.take(collection.reasons != SEEN).skipped(),
    }
    return Evaluation(metrics, collection, predictions)


def _check_observations(collection: Collection) -> None:
    labels = Counter(name for name, _ in set(zip(collection.observations, collection.labels, strict=True)) if name)
    if mixed := sorted(name for name, count in labels.items() if count > 1):
        raise InputError(
            f"The photos of an observation must share a label, and those of {listed(mixed)} do not. "
            "Correct the table, or score photo by photo with --pool-photos none."
        )

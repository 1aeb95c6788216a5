"""Scoring a model on a collection, without the photos that it has already seen."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from longleaf.collection import Collection, PixelCache, related_sets
from longleaf.collection.class_names import as_known_names
from longleaf.collection.copies.thumbnails import among
from longleaf.collection.photos.views import PhotoSource, Views
from longleaf.collection.plants import plant_names
from longleaf.collection.scan import SEEN, drop_seen, scan
from longleaf.errors import InputError, listed
from longleaf.evaluation import paired
from longleaf.evaluation.metrics import rank_scores, score, taxon_scores
from longleaf.evaluation.results import Against, EvaluationMetrics
from longleaf.kinds.one_name.answer_columns import MOST_RANKS
from longleaf.kinds.one_name.must_find import MustFind, must_find_scores
from longleaf.kinds.one_name.trust import Outcome, outcome, trust_scores
from longleaf.model.predictor import Model, Sources, files_of

UNKNOWN_LABEL = "the model does not know its label"


@dataclass(frozen=True)
class Evaluation:
    metrics: EvaluationMetrics
    collection: Collection
    predictions: np.ndarray  # by row, the name given to each photo that was scored
    pixels: PixelCache  # of the same rows


@dataclass(frozen=True, kw_only=True)
class _Answered:
    """An entry for each observation, but for `names` and `photo_hits`, which are by photo."""

    rows: np.ndarray  # of its first photo
    predictions: np.ndarray
    ranks: list[float]
    outcomes: list[Outcome]
    flagged: list[bool]  # beside the outcomes, where classes must be found
    names: np.ndarray
    photo_hits: list[bool]


def evaluate_model(
    model: Model,
    collection: Collection,
    *,
    split: str | None = None,
    against: Model | None = None,
    renames: Mapping[str, str] | None = None,
    must_find: MustFind | None = None,
) -> Evaluation:
    """Score the rows of `split`, or all. The other rows still tell what is related to a training photo.

    `against` answers the same photos, and `renames` turns its names and those of the collection into the model's.
    """
    renames = renames or {}
    collection = collection.relabelled(as_known_names(set(collection.labels), list(renames))).relabelled(renames)
    collection = collection.relabelled(as_known_names(set(collection.labels), model.classes))
    wanted = collection.in_split(split) if split else np.ones(len(collection), bool)
    targets, asked = collection.targets(model.classes), collection.usable & wanted
    unknown = dict(Counter(collection.labels[asked & (targets < 0)]).most_common())
    pooled = model.pool_photos != "none" and bool((collection.observations[wanted] != "").any())
    plants = plant_names(collection) if pooled else collection.observations
    if pooled:
        _check_observations(plants[asked], collection.take(asked))

    scanned = scan(collection, model.members[0].encoder.spec.views, model.store)
    cache = scanned.pixels
    readable, groups = scanned.collection.usable & wanted, related_sets(scanned.collection, scanned.links)
    members = [*model.members, *(against.members if against else ())]
    unseen = drop_seen(scanned, groups, (member.fingerprints for member in members))
    collection = unseen.drop(targets < 0, UNKNOWN_LABEL)
    rows = np.flatnonzero(collection.usable & wanted)
    if not len(rows):
        strangers = f" Unknown labels: {listed(unknown)}." if unknown else ""
        why = collection.take(wanted).why_dropped()
        raise InputError(f"No photo is left to score: {why}.{strangers} Evaluate on new photos of its classes.")

    def sources(views: Views) -> PhotoSource:
        return cache if views == cache.views else files_of(collection)(views)

    # The model's owner may score with the photos that set its calibration, but not the calibration itself.
    calibrating = among(cache.digests, np.concatenate([member.calibration_digests for member in model.members]))
    answered = _answer(model, collection, sources, rows, targets, calibrating, must_find=must_find)
    # PlantCLEF counts an observation that got no answer as wrong.
    lost = set(plants[asked]) - set(plants[readable])
    unanswered = len(lost - {""}) if pooled else 0
    truths = targets[answered.rows]
    is_open = model.conformal.ok_up_to < 1
    metrics = EvaluationMetrics(
        unit="observation" if pooled else "photo",
        **score(truths, answered.predictions, model.train_counts, groups[answered.rows]),
        **rank_scores(np.array(answered.ranks + [np.inf] * unanswered)),
        ranks=taxon_scores(truths, answered.predictions, model.classes, model.conformal.taxonomy),
        trust=trust_scores(answered.outcomes, model.train_counts, model.conformal),
        doubts_strangers=is_open,
        strangers_ok=model.members[0].calibration.strangers_ok if is_open and len(model.members) == 1 else None,
        photos=len(answered.photo_hits),
        photo_accuracy=float(np.mean(answered.photo_hits)),
        unanswered_observations=unanswered,
        left_out_as_seen=int((readable & ~unseen.usable).sum()),
        unknown_labels=unknown,
        skipped=collection.take(wanted & (collection.reasons != SEEN)).skipped(),
    )
    if must_find:
        judged = np.array([one.target for one in answered.outcomes], int)
        metrics["must_find"] = must_find_scores(must_find, judged, np.array(answered.flagged, bool))
    if against:
        names = _answer(against, collection, sources, rows, targets, calibrating, trusting=False).names[answered.rows]
        metrics["against"] = _against(model, answered, truths, groups, against, names, renames)
    pixels = PixelCache(collection.paths[wanted].tolist(), cache.views, model.store)
    return Evaluation(metrics, collection.take(wanted), answered.names[wanted], pixels)


def _answer(
    model: Model,
    collection: Collection,
    sources: Sources,
    rows: np.ndarray,
    targets: np.ndarray,
    calibrating: np.ndarray,
    *,
    trusting: bool = True,
    must_find: MustFind | None = None,
) -> _Answered:
    first_rows, predictions, ranks, outcomes, flagged, photo_hits = [], [], [], [], [], []
    names = np.full(len(collection), "", object)
    for answer in model.answers(collection, sources, rows.tolist()):
        together = [photo.row for photo in answer.photos]
        if not (verdict := answer.verdict):
            raise InputError(f"{collection.paths[together[0]]} changed meanwhile: {answer.photos[0].problem}.")
        target = int(targets[together[0]])
        first_rows.append(together[0])
        predictions.append(verdict.candidates[0])
        names[together] = model.classes[verdict.candidates[0]]
        ranks.append(float(min(np.flatnonzero(verdict.ranking()[:MOST_RANKS] == target) + 1, default=np.inf)))
        photo_hits += [photo.scores.argmax() == target for photo in answer.photos if not photo.problem]
        if trusting and not calibrating[together].any():
            outcomes.append(outcome(target, verdict, model.conformal))
            if must_find:
                flagged.append(must_find.flags(answer))
    return _Answered(
        rows=np.array(first_rows),
        predictions=np.array(predictions),
        ranks=ranks,
        outcomes=outcomes,
        flagged=flagged,
        names=names,
        photo_hits=photo_hits,
    )


def _against(
    model: Model,
    answered: _Answered,
    targets: np.ndarray,
    groups: np.ndarray,
    other: Model,
    names: np.ndarray,
    renames: Mapping[str, str],
) -> Against:
    """A class that the other model lacks counts as its error, and so does a name that only it knows."""
    renamed = {
        name: renames.get(spelled, name) for name, spelled in as_known_names(other.classes, list(renames)).items()
    }
    spelled = as_known_names(renamed.values(), model.classes)
    counts = model.train_counts | {name: 0 for name in spelled.values() if name not in model.train_counts}
    place = {name: number for number, name in enumerate(counts)}
    predictions = np.array([place[spelled[renamed[name]]] for name in names])
    ours = paired.Outcome(answered.rows, targets, answered.predictions)
    theirs = replace(ours, predictions=predictions)
    right, other_right = answered.predictions == targets, predictions == targets
    return Against(
        scores=score(targets, predictions, counts, groups[answered.rows]),
        differences=paired.paired_differences([theirs], [ours], np.array(list(counts.values())), groups),
        only_this_right=int((right & ~other_right).sum()),
        only_other_right=int((other_right & ~right).sum()),
    )


def _check_observations(plants: np.ndarray, collection: Collection) -> None:
    labels = Counter(plant for plant, _ in set(zip(plants, collection.labels, strict=True)) if plant)
    if mixed := sorted(
        {name for name, plant in zip(collection.observations, plants, strict=True) if labels[plant] > 1}
    ):
        raise InputError(
            f"The photos of an observation must share a label, and those of {listed(mixed)} do not. "
            "Correct the table, or score photo by photo with --pool-photos none."
        )

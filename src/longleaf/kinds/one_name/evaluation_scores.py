"""The scores of `longleaf evaluate`, for a model of one name a photo."""

from dataclasses import replace
from typing import Any

import numpy as np

from longleaf.collection.class_names import as_known_names
from longleaf.evaluation import paired
from longleaf.evaluation.metrics import must_find_scores, rank_scores, score, taxon_scores
from longleaf.evaluation.results import Against
from longleaf.evaluation.unseen import UnseenPhotos
from longleaf.evaluation.untrained import with_untrained
from longleaf.kinds.one_name.answer_rule import OneNameRule
from longleaf.kinds.one_name.must_find import RecallFlags
from longleaf.kinds.one_name.trust import check_verdict, trust_scores
from longleaf.model.answers import MOST_RANKS, Answer, MustFind
from longleaf.model.predictor import Predictor


def evaluate(
    predictor: Predictor[OneNameRule], photos: UnseenPhotos, against: Predictor | None, must_find: MustFind | None
) -> tuple[dict[str, Any], np.ndarray]:
    model, conformal = predictor.members[0], predictor.rule.conformal
    first_rows, predictions, ranks, outcomes, flagged, photo_hits, strangeness = [], [], [], [], [], [], []
    names = np.full(len(photos.collection), "", object)
    for together, verdict in photos.verdicts(predictor):
        rows = [photo.row for photo in together]
        target = int(photos.targets[rows[0]])
        names[rows] = verdict.label
        first_rows.append(rows[0])
        predictions.append(verdict.candidates[0])
        strangeness.append(verdict.strangeness or 0)
        ranks.append(float(min(np.flatnonzero(verdict.ranking()[:MOST_RANKS] == target) + 1, default=np.inf)))
        photo_hits += [photo.scores.argmax() == target for photo in together if not photo.problem]
        if not photos.calibrated_on[rows].any():
            outcomes.append(check_verdict(target, verdict, conformal))
            flagged.append(bool(must_find and must_find.flags(Answer(together, verdict))))

    ours = paired.Outcome(np.array(first_rows), photos.targets[first_rows], np.array(predictions))
    ranks += [np.inf] * photos.counts["unanswered_observations"]  # PlantCLEF counts them as wrong
    doubts = conformal.ok_up_to < 1
    scores: dict[str, Any] = {
        **score(ours.targets, ours.predictions, model.train_counts, photos.groups[ours.rows]),
        **rank_scores(np.array(ranks)),
        "ranks": taxon_scores(ours.targets, ours.predictions, predictor.classes, conformal.taxonomy),
        "trust": trust_scores(outcomes, model.train_counts, conformal),
        "doubts_strangers": doubts,
        "strangers_ok": model.calibration.strangers_ok if doubts and len(predictor.members) == 1 else None,
        "unlike_training": predictor.rule.is_shifted(np.array(strangeness)),
        "photos": len(photo_hits),
        "photo_accuracy": float(np.mean(photo_hits)),
    }
    if isinstance(must_find, RecallFlags):
        targets = np.array([one.target for one in outcomes], int)
        wanted = {name: targets == place for name, place in must_find.questions.items()}
        scores["must_find"] = must_find_scores(wanted, np.array(flagged, bool), must_find.recall, must_find.caveat)
    if against:
        scores["against"] = _against(ours, model.train_counts, against, photos)
    return with_untrained(scores, predictor, photos, first_rows, names), names


def _against(ours: paired.Outcome, train_counts: dict[str, int], other: Predictor, photos: UnseenPhotos) -> Against:
    """A class that the other model lacks counts as its error, and so does a name that only it knows."""
    matched = as_known_names(other.classes, list(photos.renames))
    renamed = {name: photos.renames.get(spelled, name) for name, spelled in matched.items()}
    spelled = as_known_names(renamed.values(), list(train_counts))
    counts = train_counts | {name: 0 for name in spelled.values() if name not in train_counts}
    place = {name: number for number, name in enumerate(counts)}
    predictions = np.array([place[spelled[renamed[verdict.label]]] for _, verdict in photos.verdicts(other)])
    theirs = replace(ours, predictions=predictions)
    right, other_right = ours.predictions == ours.targets, predictions == ours.targets
    names = np.array(list(counts), object)
    return Against(
        scores=score(ours.targets, predictions, counts, photos.groups[ours.rows]),
        differences=paired.paired_differences([theirs], [ours], np.array(list(counts.values())), photos.groups),
        only_this_right=int((right & ~other_right).sum()),
        only_other_right=int((other_right & ~right).sum()),
        changed=photos.changed(ours.rows, names[ours.predictions], names[predictions], 1 * right - other_right),
    )

"""Scoring a model on a collection, without the photos that it has already seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from longleaf.collection import drop, usable
from longleaf.collection.copies.sets import among, remembered
from longleaf.collection.scan import scan
from longleaf.collection.splits.split import units
from longleaf.collection.table import as_known_names, reasons, skipped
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
    table: pd.DataFrame  # the photo table; `predicted` holds the answer for each photo that was scored


def evaluate_model(model: Model, table: pd.DataFrame) -> Evaluation:
    table = table.copy()
    table["label"] = table["label"].map(as_known_names(set(table["label"]), model.classes))
    unknown = usable(table).query("label not in @model.classes")["label"].value_counts()
    pooled = model.pool_photos != "none" and bool((table["observation"] != "").any())
    if pooled:
        _check_observations(usable(table))
    asked = usable(table).index
    looks = scan(table)
    unreadable = asked.difference(usable(table).index)

    readable = len(usable(table))
    unit = pd.Series(units(table))
    for member in model.members:
        same, copies = remembered(looks, usable(table).index.to_numpy(), member.memory)
        drop(table, same, SEEN)
        drop(table, copies, "copy of a training photo")
        drop(table, unit.isin(unit[np.concatenate([same, copies])]), "related to a training photo")
    seen = readable - len(usable(table))
    drop(table, ~table["label"].isin(model.classes), UNKNOWN_LABEL)
    if usable(table).empty:
        strangers = f" Unknown labels: {listed(unknown.index)}." if len(unknown) else ""
        raise InputError(
            f"No photo is left to score: {reasons(table)}.{strangers} Evaluate on new photos of its classes."
        )

    place = {name: number for number, name in enumerate(model.classes)}
    table["predicted"] = ""
    first_rows, ranks, guesses, photo_hits, outcomes = [], [], [], [], []
    # The model's owner may score with the photos that set its calibration, but not the calibration itself.
    calibrating = among(looks.digests, np.concatenate([member.calibration.digests for member in model.members]))
    for answer in model.answers(usable(table)):
        rows = [sighting.row for sighting in answer.sightings]
        if not (verdict := answer.verdict):
            drop(table, rows, answer.sightings[0].problem)
            continue
        truth, guess = place[table.at[rows[0], "label"]], verdict.candidates[0]
        first_rows.append(rows[0])
        guesses.append(guess)
        ranks.append(min(np.flatnonzero(verdict.ranking()[:MOST_RANKS] == truth) + 1, default=np.inf))
        if not calibrating[rows].any():
            outcomes.append(outcome(truth, verdict, model.judge))
        photo_hits += [sighting.scores.argmax() == truth for sighting in answer.sightings if not sighting.problem]
        for row in rows:
            table.at[row, "predicted"] = model.classes[guess]

    # PlantCLEF counts an observation that got no answer as wrong.
    lost = set(table.loc[unreadable, "observation"]) - set(table.loc[asked.difference(unreadable), "observation"])
    unanswered = len(lost - {""}) if pooled else 0
    truths = table.loc[first_rows, "label"].map(place).to_numpy(int)
    metrics = {
        "unit": "observation" if pooled else "photo",
        **score(truths, np.array(guesses), model.train_counts, unit[first_rows].to_numpy()),
        **rank_scores(np.array(ranks + [np.inf] * unanswered)),
        "ranks": taxon_scores(truths, np.array(guesses), model.classes, model.judge.taxonomy),
        "trust": trust_scores(outcomes, model.train_counts, model.judge),
        "photos": len(photo_hits),
        "photo_accuracy": float(np.mean(photo_hits)),
        "unanswered_observations": unanswered,
        "left_out_as_seen": seen,
        "unknown_labels": {label: int(count) for label, count in unknown.items()},
        "skipped": skipped(table[table["reason"] != SEEN]),
    }
    return Evaluation(metrics, table)


def _check_observations(rows: pd.DataFrame) -> None:
    labels = rows[rows["observation"] != ""].groupby("observation")["label"].nunique()
    if (labels > 1).any():
        raise InputError(
            f"The photos of an observation must share a label, and those of {listed(labels.index[labels > 1])} do not. "
            "Correct the table, or score photo by photo with --pool-photos none."
        )

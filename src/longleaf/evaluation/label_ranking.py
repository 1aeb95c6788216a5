"""Ranking likely wrong labels and stray photos, from what the rest of the collection says about each photo."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from longleaf.collection import Collection, deal_folds
from longleaf.estimators import Logistic, Scaling
from longleaf.estimators.cross_validation import Folds, Refit, by_fold, compacted, out_of_fold
from longleaf.estimators.logistic import Objective

_FOLDS = 5
_PENALTY = 0.3  # much stiffer than in training, so that the wrong labels themselves are not learned
_NEIGHBOURS = 5
_MOST_REFERENCES = 20_000
_CHUNK = 1024


def rank_labels(
    collection: Collection, copies: np.ndarray, embeddings: np.ndarray, looks_like: np.ndarray
) -> pd.DataFrame:
    """For each usable photo: `suspicion` of its label, the `suggested` one, and its `strangeness`.

    Suspicion is the log-odds of the likeliest other class against the photo's own, from a class layer that saw
    neither the photo nor its copies. Strangeness is how far it lies from its nearest neighbours in `looks_like`.
    Both are measured against the photo's classmates: a rare class is often missed and lies far from the rest, and
    that says nothing about any one of its photos.
    """
    rows = collection.to_frame().assign(copy=copies[collection.usable])
    targets, names = pd.factorize(rows["label"])
    # Only copies need to stay together here; a site's photos may well vouch for each other.
    folds = deal_folds(rows["label"].to_numpy(), rows["copy"].to_numpy(), _FOLDS)
    odds, suggested = _rival_odds(embeddings, targets, folds)
    distance = _neighbour_distance(looks_like, pd.factorize(rows["copy"])[0])

    ranking = pd.DataFrame({"label": rows["label"], "odds": odds, "distance": distance}, index=rows.index)
    classes = ranking.groupby("label")
    has_classmates = rows.groupby("label")["copy"].transform("nunique") >= 3
    usual_odds = classes["odds"].transform("quantile", 0.6).clip(lower=0)
    usual_distance = classes["distance"].transform("median").clip(lower=np.median(distance))
    spread = 1.4826 * np.median(np.abs(distance - classes["distance"].transform("median"))) + 1e-6
    return pd.DataFrame(
        {
            "suspicion": (ranking["odds"] - usual_odds).where(has_classmates),
            "suggested": np.asarray(names, object)[suggested],
            "strangeness": ((ranking["distance"] - usual_distance) / spread).where(has_classmates),
        }
    )


def _rival_odds(embeddings: np.ndarray, targets: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    odds, suggested = np.full(len(targets), np.nan), targets.copy()
    refit, folds = compacted(
        Refit(
            scaling=Scaling.of(embeddings, targets),
            head=lambda scaling, classes: Logistic(scaling, objective=Objective(penalty=_PENALTY)),
        ),
        Folds(embeddings=embeddings, targets=targets, weights=np.ones(len(targets)), numbers=numbers),
    )
    for fit, held in out_of_fold(refit, folds, by_fold(numbers) if targets.max() else ()):
        for part in np.array_split(held, -(-len(held) // _CHUNK)):
            logits, own = fit.head.decision_function(folds.embeddings[part]), (np.arange(len(part)), targets[part])
            given = logits[own]
            logits[own] = -np.inf
            odds[part], suggested[part] = logits.max(1) - given, logits.argmax(1)
    return odds, suggested


def _neighbour_distance(vectors: np.ndarray, copies: np.ndarray) -> np.ndarray:
    unit = nn.functional.normalize(torch.from_numpy(vectors))
    distinct = np.unique(copies, return_index=True)[1]
    references = np.random.default_rng(0).permutation(distinct)[:_MOST_REFERENCES]
    known, distances = unit[references].T, []
    for start in range(0, len(unit), _CHUNK):
        similarity = unit[start : start + _CHUNK] @ known
        similarity[torch.from_numpy(copies[start : start + _CHUNK, None] == copies[references])] = -1
        distances.append(1 - similarity.topk(max(1, min(_NEIGHBOURS, len(references) - 1))).values.mean(1))
    return torch.cat(distances).numpy()

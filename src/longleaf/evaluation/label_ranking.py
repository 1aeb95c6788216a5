"""Ranking likely wrong labels and stray photos, from what the rest of the collection says about each photo."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import nn

from longleaf.collection import Collection, deal_folds
from longleaf.collection.splits.strata import stratified
from longleaf.estimators import Scaling
from longleaf.estimators.cross_validation import Folds

RivalOdds = Callable[[Collection, Scaling, Folds], tuple[np.ndarray, np.ndarray]]
_FOLDS = 5
_NEIGHBOURS = 5
_MOST_REFERENCES = 20_000
_CHUNK = 1024


def rank_labels(
    collection: Collection, copies: np.ndarray, embeddings: np.ndarray, looks_like: np.ndarray, rival_odds: RivalOdds
) -> pd.DataFrame:
    """For each usable photo: `suspicion` of its label, the `suggested` one, `strangeness` and `typicality`.

    Suspicion is the log-odds against the photo's label, which the kind's `rival_odds` has from a class layer that saw
    neither the photo nor its copies. Strangeness is how far it lies from its nearest neighbours in `looks_like`.
    Both are measured against the photo's classmates: a rare class is often missed and lies far from the rest, and
    that says nothing about any one of its photos. Typicality is its similarity to the mean of its label's photos.
    """
    rows = stratified(collection).to_frame().assign(copy=copies[collection.usable])
    targets = pd.factorize(rows["label"])[0]
    # Only copies need to stay together here; a site's photos may well vouch for each other.
    numbers = deal_folds(rows["label"].to_numpy(), rows["copy"].to_numpy(), _FOLDS)
    folds = Folds(embeddings=embeddings, targets=targets, weights=np.ones(len(targets)), numbers=numbers)
    odds, suggested = rival_odds(collection.take(collection.usable), Scaling.of(embeddings, targets), folds)
    unit = nn.functional.normalize(torch.from_numpy(looks_like))
    distance = _neighbour_distance(unit, pd.factorize(rows["copy"])[0])

    ranking = pd.DataFrame({"label": rows["label"], "odds": odds, "distance": distance}, index=rows.index)
    classes = ranking.groupby("label")
    has_classmates = rows.groupby("label")["copy"].transform("nunique") >= 3
    usual_odds = classes["odds"].transform("quantile", 0.6).clip(lower=0)
    usual_distance = classes["distance"].transform("median").clip(lower=np.median(distance))
    spread = 1.4826 * np.median(np.abs(distance - classes["distance"].transform("median"))) + 1e-6
    return pd.DataFrame(
        {
            "suspicion": (ranking["odds"] - usual_odds).where(has_classmates),
            "suggested": suggested,
            "strangeness": ((ranking["distance"] - usual_distance) / spread).where(has_classmates),
            "typicality": _typicality(unit, collection.labels[collection.usable], rows["copy"]),
        }
    )


def _typicality(unit: torch.Tensor, labels: np.ndarray, copies: pd.Series) -> pd.Series:
    """Only the first of some copies has one, and counts in the mean."""
    is_first = ~copies.duplicated().to_numpy()
    targets, firsts = torch.from_numpy(pd.factorize(labels[is_first])[0]), unit[is_first]
    means = nn.functional.normalize(torch.zeros(int(targets.max()) + 1, unit.shape[1]).index_add(0, targets, firsts))
    return pd.Series((firsts * means[targets]).sum(1).numpy(), copies.index[is_first])


def _neighbour_distance(unit: torch.Tensor, copies: np.ndarray) -> np.ndarray:
    distinct = np.unique(copies, return_index=True)[1]
    references = np.random.default_rng(0).permutation(distinct)[:_MOST_REFERENCES]
    known, distances = unit[references].T, []
    for start in range(0, len(unit), _CHUNK):
        similarity = unit[start : start + _CHUNK] @ known
        similarity[torch.from_numpy(copies[start : start + _CHUNK, None] == copies[references])] = -1
        distances.append(1 - similarity.topk(max(1, min(_NEIGHBOURS, len(references) - 1))).values.mean(1))
    return torch.cat(distances).numpy()

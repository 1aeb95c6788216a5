"""Swap 5% of the seedlings' labels, and count the swaps among the 7% most suspect photos.

With cleanlab installed (pip install cleanlab), it ranks the photos too.
"""

import importlib.util
from dataclasses import replace

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import data, table_head, table_row
from longleaf import load_recipe
from longleaf.collection import read_collection
from longleaf.collection.scan import scan
from longleaf.encoding import EmbeddingEngine
from longleaf.evaluation.label_ranking import rank_labels
from longleaf.storage.store import Store
from longleaf.training.embed import embed_rows
from longleaf.training.fit import start_encoder


def share_found(swapped, quality):
    return float(np.isin(swapped, np.argsort(quality)[: round(0.07 * len(quality))]).mean())


def found_by_cleanlab(swapped, features, labels):
    if not importlib.util.find_spec("cleanlab"):
        return None
    from cleanlab.rank import get_label_quality_scores

    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, max_iter=100))
    probabilities = cross_val_predict(classifier, features, labels, cv=5, method="predict_proba")
    return share_found(swapped, get_label_quality_scores(labels, probabilities))


def main(_):
    table, (recipe, encoder) = read_collection(data("seedlings")), start_encoder(load_recipe("fast"))
    scanned = scan(table, encoder.spec.views, Store(budget_gb=recipe.cache_gb))
    cache, copies, rows = scanned.pixels, scanned.links.copies, np.arange(len(table))
    features = embed_rows(EmbeddingEngine(encoder, torch.device("cpu"), cache.store), cache, table.usable)
    names, truth = np.unique(table.labels, return_inverse=True)

    table_head("Seed", "Longleaf", "cleanlab")
    for seed in range(3):
        rng = np.random.default_rng(seed)
        swapped, labels = rng.choice(rows, round(0.05 * len(rows)), replace=False), truth.copy()
        labels[swapped] = (truth[swapped] + rng.integers(1, len(names), len(swapped))) % len(names)
        ranking = rank_labels(replace(table, labels=names[labels]), copies, features, features)
        suspicion = ranking["suspicion"].to_numpy()
        table_row(seed, share_found(swapped, -suspicion), found_by_cleanlab(swapped, features, labels))

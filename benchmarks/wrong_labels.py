"""Swap 5% of the seedlings' labels, and count the swaps among the 7% most suspect photos (pip install cleanlab)."""

from dataclasses import replace

import numpy as np
import torch
from cleanlab.rank import get_label_quality_scores
from common import DATA, table_head, table_row
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from longleaf import load_recipe
from longleaf.auditing import rank_labels
from longleaf.collection import PixelCache, read_collection
from longleaf.collection.scan import scan
from longleaf.jobs.train import start_backbone
from longleaf.models import new_network
from longleaf.training.photos import Photos

table, recipe = read_collection(DATA / "seedlings"), load_recipe("fast")
cache = PixelCache(table.paths.tolist(), recipe.image_size, budget_gb=1)
copies = scan(table, cache).links.copies
rows, network = np.arange(len(table)), new_network(*start_backbone(recipe), ["unused"])
features = torch.cat(list(Photos(cache, rows, rows).features(network)))
names, truth = np.unique(table.labels, return_inverse=True)

table_head("Seed", "Longleaf", "cleanlab")
for seed in range(3):
    rng = np.random.default_rng(seed)
    swapped, labels = rng.choice(rows, round(0.05 * len(rows)), replace=False), truth.copy()
    labels[swapped] = (truth[swapped] + rng.integers(1, len(names), len(swapped))) % len(names)
    suspicion = rank_labels(replace(table, labels=names[labels]), copies, features, features)["suspicion"].to_numpy()
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, max_iter=100))
    probabilities = cross_val_predict(classifier, features.numpy(), labels, cv=5, method="predict_proba")
    orders = np.argsort(-suspicion), np.argsort(get_label_quality_scores(labels, probabilities))
    table_row(seed, *(float(np.isin(swapped, order[: round(0.07 * len(rows))]).mean()) for order in orders))

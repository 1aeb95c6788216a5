"""Calibration, candidate lists and unknown photos, on the saved `default` models that accuracy.py left in RUNS."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import COLLECTIONS, DATA, TASKS, table_head, table_row, task
from sklearn.metrics import roc_auc_score

import longleaf
from longleaf.collection import read_collection

SEEDLINGS, OTHERS = "seedlings-lt50", 200


def calibration(runs):
    table_head("Task", "Calibration error", "Coverage", "Few-photo", "List length", "Not unknown", "Few-photo")
    for name in TASKS:
        test = read_collection(task(name, "test")).to_frame()
        model = longleaf.load(runs / f"default-{name}-0", prior=test["label"].value_counts().to_dict())
        trust = longleaf.evaluate(model, task(name, "test"))["trust"]
        few = trust["bands"].get("few", {})
        lists = trust["coverage"], few.get("coverage"), trust["list_length"]
        table_row(name, trust["calibration_error"], *lists, trust["not_unknown"], few.get("not_unknown"))


def other_collections(runs):
    model = longleaf.load(runs / f"default-{SEEDLINGS}-0")
    table_head("Collection", "Photos", "Unknown", "Lowest strangeness")
    for name in (name for name in COLLECTIONS if name != "seedlings"):
        answers = model.predict(read_collection(DATA / name).to_frame()["path"].sample(OTHERS, random_state=0).tolist())
        table_row(name, len(answers), (answers["status"] == "unknown").mean(), answers["strangeness"].min())


def species_left_out(_):
    train, test = (read_collection(task(SEEDLINGS, part)).to_frame() for part in ("train", "test"))
    left_out = np.random.default_rng(0).choice(sorted(set(train["label"])), 3, replace=False)
    test = test.sample(600, random_state=0)
    with tempfile.TemporaryDirectory() as scratch:
        answers = longleaf.load(longleaf.train(train[~train["label"].isin(left_out)], scratch)).predict(test)
    new = test["label"].isin(left_out).to_numpy()
    table_head("Left out", "AUROC of strangeness", "AUROC of the top probability", "Of them unknown", "Of them ok")
    areas = (roc_auc_score(new, score) for score in (answers["strangeness"], -answers["probability"]))
    table_row(", ".join(left_out), *areas, *((answers["status"][new] == status).mean() for status in ("unknown", "ok")))


PARTS = {part.__name__: part for part in (calibration, other_collections, species_left_out)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", type=Path, metavar="RUNS")
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
arguments = parser.parse_args()
for part in arguments.parts:
    PARTS[part](arguments.runs)

"""How far `ok`, `unknown`, probabilities and candidate lists can be trusted. It embeds into the usual cache."""

import argparse
import itertools
import tempfile

import numpy as np
import pandas as pd
from common import TASKS, a_quarter, frames, table_head, table_row

import longleaf
from longleaf.progress import console

OTHERS = 200


def all_classes(recipes, names, _):
    """Each test file is answered under its own prior, and beside it some test photos of each other task."""
    table_head(
        "Recipe", "Task", "Calibration error", "Coverage", "Few-photo", "List length", "Not unknown", "Others unknown"
    )
    for recipe, name in itertools.product(recipes, names):
        train, test = frames(name)
        others = pd.concat(frames(other)[1].sample(OTHERS, random_state=0) for other in TASKS if other != name)
        with tempfile.TemporaryDirectory() as folder:
            model = longleaf.load(
                longleaf.train(train, folder, recipe=recipe), prior=test["label"].value_counts().to_dict()
            )
        trust = longleaf.evaluate(model, test)["trust"]
        lists = trust["coverage"], trust["bands"].get("few", {}).get("coverage"), trust["list_length"]
        unknown = (model.predict(others["path"].tolist())["status"] == "unknown").mean()
        table_row(recipe, name, trust["calibration_error"], *lists, trust["not_unknown"], unknown)


def a_quarter_left_out(recipes, names, draws):
    """The mean over several draws of the classes that are left out of training."""
    table_head(
        *(
            "Recipe",
            "Task",
            "Left-out photos ok",
            "The model's estimate",
            "Right answers ok",
            "ok is right",
            "Coverage",
        ),
        *("Left-out ok, closed list", "Right ok, closed list"),
    )
    for recipe, name in itertools.product(recipes, names):
        table_row(recipe, name, *np.mean([_without(*frames(name), recipe, seed) for seed in range(draws)], 0))


def _without(train, test, recipe, seed):
    left_out = a_quarter(train["label"], seed)
    with tempfile.TemporaryDirectory() as folder:
        run = longleaf.train(train[~train["label"].isin(left_out)], folder, recipe=recipe)
        answers, closed = (longleaf.load(run, closed_list=on).predict(test["path"].tolist()) for on in (False, True))
    new, right = test["label"].isin(left_out), answers["label"] == test["label"]
    ok, closed_ok = answers["status"] == "ok", closed["status"] == "ok"
    covered = pd.Series([label in names for label, names in zip(test["label"], answers["candidates"], strict=True)])
    shares = ok[right], right[ok & ~new], covered[~new], closed_ok[new], closed_ok[right]
    return [ok[new].mean(), run.metrics["strangers_ok"], *(share.mean() for share in shares)]


PARTS = {part.__name__: part for part in (all_classes, a_quarter_left_out)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--recipes", nargs="+", default=["fast", "default"])
parser.add_argument("--tasks", nargs="+", default=TASKS)
parser.add_argument("--draws", type=int, default=3)
arguments = parser.parse_args()
console.quiet = True
for part in arguments.parts:
    PARTS[part](arguments.recipes, arguments.tasks, arguments.draws)

"""How far `ok`, `unknown`, probabilities and candidate lists can be trusted."""

import itertools

import numpy as np
import pandas as pd

import longleaf
from benchmarks.common import RECIPES, TASKS, a_quarter, by_name, frames, table_head, table_row, trained

OTHERS = 200


def all_classes(scratch, recipes, names, _):
    """Each test file is answered under its own prior, and beside it some test photos of each other task."""
    table_head(
        "Recipe", "Task", "Calibration error", "Coverage", "Few-photo", "List length", "Not unknown", "Others unknown"
    )
    for recipe, name in itertools.product(recipes, names):
        train, test = frames(name)
        others = pd.concat(frames(other)[1].sample(OTHERS, random_state=0) for other in TASKS if other != name)
        model = longleaf.load(trained(train, scratch, recipe), prior=test["label"].value_counts().to_dict())
        trust = longleaf.evaluate(model, test)["trust"]
        lists = trust["coverage"], trust["bands"].get("few", {}).get("coverage"), trust["list_length"]
        unknown = (model.predict(others["path"].tolist())["status"] == "unknown").mean()
        table_row(recipe, name, trust["calibration_error"], *lists, trust["not_unknown"], unknown)


def a_quarter_left_out(scratch, recipes, names, draws):
    """The mean over several draws of the classes that are left out of training."""
    table_head(
        "Recipe",
        "Task",
        "Left-out photos ok",
        "The model's estimate",
        "Right answers ok",
        "ok is right",
        "Coverage",
        "Left-out ok, closed list",
        "Right ok, closed list",
    )
    for recipe, name in itertools.product(recipes, names):
        table_row(recipe, name, *np.mean([_without(scratch, *frames(name), recipe, seed) for seed in range(draws)], 0))


def _without(scratch, train, test, recipe, seed):
    left_out = a_quarter(train["label"], seed)
    run = trained(train[~train["label"].isin(left_out)], scratch, recipe)
    answers, closed = (longleaf.load(run, closed_list=on).predict(test["path"].tolist()) for on in (False, True))
    new, right = test["label"].isin(left_out), answers["label"] == test["label"]
    ok, closed_ok = answers["status"] == "ok", closed["status"] == "ok"
    covered = pd.Series([label in names for label, names in zip(test["label"], answers["candidates"], strict=True)])
    shares = ok[right], right[ok & ~new], covered[~new], closed_ok[new], closed_ok[right]
    return [ok[new].mean(), run.metrics["strangers_ok"], *(share.mean() for share in shares)]


PARTS = by_name(all_classes, a_quarter_left_out)


def main(scratch, parts=tuple(PARTS), recipes=RECIPES, tasks=TASKS, draws=3):
    for part in parts:
        PARTS[part](scratch, recipes, tasks, draws)

"""How far few names go: those given in `review_order`, and five a class beside an unlabelled pile.

Photos are embedded once, into the cache. Every model is made by `train` or `update`, and scored on the test file.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import TASKS, a_quarter, frames, table_head, table_row
from sklearn.metrics import f1_score

import longleaf
from longleaf.progress import console

ROUNDS, NAMED_SHARE = 4, 0.3


def macro_f1(run, test):
    """On every test photo, where `evaluate` would leave out others for each model."""
    answers = longleaf.load(run).predict(test["path"].tolist())
    return f1_score(test["label"], answers["label"], labels=sorted(set(test["label"])), average="macro")


def first_of_each(train, count, seed):
    return train.sample(frac=1, random_state=seed).groupby("label").head(count)


def in_review_order(run, pile):
    return pile.iloc[longleaf.load(run).predict(pile["path"].tolist())["review_order"].argsort()]


def asking(name, scratch, recipe, seed):
    """From two photos a class to 30% of the training file, in even rounds of `update`."""
    train, test = frames(name)
    start = first_of_each(train, 2, seed)
    sizes = np.linspace(len(start), NAMED_SHARE * len(train), ROUNDS + 1).astype(int)
    run = first = longleaf.train(start, scratch / "start", recipe=recipe)
    pile = train.drop(start.index)
    at_random = longleaf.update(first, pile.sample(sizes[-1] - sizes[0], random_state=seed), scratch / "random")
    for number, count in enumerate(np.diff(sizes)):
        asked = in_review_order(run, pile).head(count)
        run, pile = longleaf.update(run, asked, scratch / f"round-{number}"), pile.drop(asked.index)
    everything = longleaf.train(train, scratch / "all", recipe=recipe)
    taught = longleaf.update(run, out=scratch / "taught", unlabelled=pile[["path"]])
    runs = {
        "At random": at_random,
        "In review_order": run,
        "And the rest unlabelled": taught,
        "Every photo": everything,
    }
    return {title: macro_f1(run, test) for title, run in runs.items()}


def first_hundred(name, scratch, recipe, seed):
    """The model has 30% of the photos of three quarters of the classes. The pile holds five of each other class."""
    train, _ = frames(name)
    lacking = train["label"].isin(a_quarter(train["label"], seed))
    shuffled = train[~lacking].sample(frac=1, random_state=seed).groupby("label")
    named = shuffled.obj[shuffled.cumcount() < np.maximum(2, NAMED_SHARE * shuffled["path"].transform("size"))]
    pile = pd.concat([train[~lacking].drop(named.index), strangers := first_of_each(train[lacking], 5, seed)])
    run = longleaf.train(named, scratch / "run", recipe=recipe)
    figures = {}
    for title, order in (("at random", pile.sample(frac=1, random_state=seed)), ("asked", in_review_order(run, pile))):
        met = set(order["label"].head(100))
        figures[f"Classes met, {title}"] = len(met) / pile["label"].nunique()
        figures[f"Lacking classes met, {title}"] = len(met & set(strangers["label"])) / strangers["label"].nunique()
    return figures


def unlabelled(name, scratch, recipe, seed, *, with_strangers=False):
    """Five names a class. With strangers, a quarter of the classes have none, and are in the pile all the same."""
    train, test = frames(name)
    lacking = a_quarter(train["label"], seed) if with_strangers else []
    named = first_of_each(train[~train["label"].isin(lacking)], 5, seed)
    alone = longleaf.train(named, scratch / "alone", recipe=recipe)
    taught = longleaf.update(alone, out=scratch / "taught", unlabelled=train.drop(named.index)[["path"]])
    before, after = (macro_f1(run, test[~test["label"].isin(lacking)]) for run in (alone, taught))
    return {"Named alone": before, "With the pile": after, "Gain": after - before}


def strangers(*arguments):
    return unlabelled(*arguments, with_strangers=True)


PARTS = {part.__name__: part for part in (asking, first_hundred, unlabelled, strangers)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--recipe", default="default")
parser.add_argument("--tasks", nargs="+", default=TASKS)
parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
arguments = parser.parse_args()
console.quiet = True

for part in arguments.parts:
    means = []
    for name in arguments.tasks:
        trials = []
        for seed in arguments.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                trials.append(PARTS[part](name, Path(scratch), arguments.recipe, seed))
        figures = pd.DataFrame(trials)
        if not means:
            table_head(part, *figures)
        means.append(figures.mean())
        table_row(name, *(f"{column.mean():.3f} ± {column.sem():.3f}" for _, column in figures.items()))
    table_row("mean", *pd.DataFrame(means).mean())

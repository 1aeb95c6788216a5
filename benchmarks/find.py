"""The share of the top ten test photos of `wild` that show the species sought, of which there are ten.

Each quarter of the species is left out of training in turn, so every species is once sought as one never learned.
"""

import numpy as np

import longleaf
from benchmarks.common import RECIPES, frames, table_head, table_row, trained

TOP = 10
QUARTERS = 4


def precision(model, test, species, **sought):
    labels = dict(zip(test["path"], test["label"], strict=True))
    matches = longleaf.find(model, test, top=TOP, **sought)["matches"]
    return np.mean([labels[match["path"]] == species for match in matches])


def one_quarter(model, train, test, left_out, also_learned):
    for new, learned in zip(left_out, also_learned, strict=True):
        examples = {name: train["path"][train["label"] == name].sample(3, random_state=0) for name in (new, learned)}
        yield (
            precision(model, test, new, like=examples[new]),
            precision(model, test, new, like=examples[new][:1]),
            precision(model, test, learned, like=examples[learned]),
            precision(model, test, learned, label=learned),
        )


def main(scratch, recipes=RECIPES):
    train, test = frames("wild")
    quarters = np.random.default_rng(0).permutation(sorted(set(train["label"]))).reshape(QUARTERS, -1)
    table_head("Recipe", "Never learned, 3 photos", "Never learned, 1 photo", "Learned, 3 photos", "Learned, --label")
    for recipe in recipes:
        rows = []
        for number, left_out in enumerate(quarters):
            model = longleaf.load(trained(train[~train["label"].isin(left_out)], scratch, recipe))
            rows += one_quarter(model, train, test, left_out, quarters[number - 1])
        table_row(recipe, *np.mean(rows, 0))

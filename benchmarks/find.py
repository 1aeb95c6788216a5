"""The share of the top ten test photos of `wild` that show the species sought, of which there are ten.

Each quarter of the species is left out of training in turn, so every species is once sought as one never learned.
"""

import argparse
import tempfile

import numpy as np
from common import frames, table_head, table_row

import longleaf
from longleaf.progress import console

TOP, QUARTERS = 10, 4


def precision(model, test, species, **sought):
    labels = dict(zip(test["path"], test["label"], strict=True))
    matches = longleaf.find(model, test, top=TOP, **sought)["matches"]
    return np.mean([labels[match["path"]] == species for match in matches])


def one_quarter(recipe, train, test, left_out, also_learned):
    with tempfile.TemporaryDirectory() as folder:
        model = longleaf.load(longleaf.train(train[~train["label"].isin(left_out)], folder, recipe=recipe))
    for new, learned in zip(left_out, also_learned, strict=True):
        examples = {name: train["path"][train["label"] == name].sample(3, random_state=0) for name in (new, learned)}
        yield (
            precision(model, test, new, like=examples[new]),
            precision(model, test, new, like=examples[new][:1]),
            precision(model, test, learned, like=examples[learned]),
            precision(model, test, learned, label=learned),
        )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--recipes", nargs="+", default=["fast", "default"])
arguments = parser.parse_args()
console.quiet = True
train, test = frames("wild")
quarters = np.random.default_rng(0).permutation(sorted(set(train["label"]))).reshape(QUARTERS, -1)

table_head("Recipe", "Never learned, 3 photos", "Never learned, 1 photo", "Learned, 3 photos", "Learned, --label")
for recipe in arguments.recipes:
    rows = [row for n in range(QUARTERS) for row in one_quarter(recipe, train, test, quarters[n], quarters[n - 1])]
    table_row(recipe, *np.mean(rows, 0))

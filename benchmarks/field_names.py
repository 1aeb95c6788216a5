"""How well the app recognises a species of `wild` that its model never learned, from photos named in the field.

Each quarter of the species is left out of training in turn. The named photos are drawn from all of a species, and its
others are scored. The loss is in the accuracy on the test photos of known species.
"""

import numpy as np
import pandas as pd
import torch

from benchmarks.common import RECIPES, frames, table_head, table_row, trained
from longleaf.apps.field.signatures import signer_of
from longleaf.collection import Collection
from longleaf.workflows.loaded import as_predictor

QUARTERS, DRAWS = 4, 10
# The number of new species, and for each its rightly and wrongly named photos.
CASES = [(1, 5, 0), (13, 5, 0), (1, 1, 0), (1, 4, 1), (1, 0, 1)]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def signed(run, photos):
    """Each photo's signature, its rival, and whether the model names it rightly."""
    model = as_predictor(run)
    predictions, signer = list(model.each_photo(Collection.of(photos["path"].tolist()), "")), signer_of(model)
    signatures, rivals = zip(*(signer(torch.from_numpy(one.embedding)) for one in predictions), strict=True)
    answers = np.array(model.classes)[[one.scores.argmax() for one in predictions]]
    return unit(np.stack(signatures)), np.stack(rivals), answers == photos["label"].to_numpy()


def trials(labels, left_out, signatures, rivals, is_right, case):
    """The share that is recognised, and the loss, by the rule of `field-names.js`."""
    (at_once, right, wrong), rng, is_known = case, np.random.default_rng(0), ~np.isin(labels, left_out)
    for names in np.tile(left_out.reshape(-1, at_once), (DRAWS, 1)):
        named = [
            [*rng.permutation(np.flatnonzero(labels == name))[:right], *rng.choice(np.flatnonzero(is_known), wrong)]
            for name in names
        ]
        cosines = signatures @ unit(signatures[named].sum(1)).T
        given = np.where(cosines.max(1) > rivals, names[cosines.argmax(1)], "")
        is_other = ~np.isin(np.arange(len(labels)), named)
        recognised = [np.mean(given[is_other & (labels == name)] == name) for name in names]
        yield np.mean(recognised), np.mean(((given != "") & is_right)[is_other & is_known])


def main(scratch, recipes=RECIPES):
    train, test = frames("wild")
    quarters = np.random.default_rng(0).permutation(sorted(set(train["label"]))).reshape(QUARTERS, -1)
    table_head("Recipe", "New species", "Photos named rightly", "Wrongly", "Recognised", "Known species lose")
    for recipe in recipes:
        results = {case: [] for case in CASES}
        for left_out in quarters:
            is_new = train["label"].isin(left_out)
            photos = pd.concat([test, train[is_new]])
            outputs = signed(trained(train[~is_new], scratch, recipe), photos)
            for case, found in results.items():
                found += trials(photos["label"].to_numpy(str), left_out, *outputs, case)
        for case, found in results.items():
            table_row(recipe, *case, *np.mean(found, 0))

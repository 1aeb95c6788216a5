"""What a class of one or two photos costs the other classes: the worst fall in accuracy or macro recall, in points."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import COLLECTIONS, DATA, table_head, table_row

import longleaf
from longleaf.progress import console


def scores(run, classes):
    rows = pd.DataFrame(run.metrics["per_class"]).T.loc[classes].dropna(subset="recall")
    return np.array([np.average(rows["recall"], weights=rows["support"]), rows["recall"].mean()])


def worst_fall(run, photo_sets, out):
    classes, falls = list(run.metrics["per_class"]), []
    for paths in photo_sets:
        updated = longleaf.update(run, pd.DataFrame({"path": paths, "label": "new name"}), out, overwrite=True)
        falls.append(scores(run, classes) - scores(updated, classes))
    return f"{100 * np.max(falls):.1f}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--collections", nargs="+", default=COLLECTIONS)
parser.add_argument("--recipe", default="fast")
options = parser.parse_args()
console.quiet = True
table_head("Collection", "Each of the ten strangest", "Each of the five plainest", "Five pairs of two classes")
for name in options.collections:
    with tempfile.TemporaryDirectory() as folder:
        run = longleaf.train(DATA / name, Path(folder, "run"), recipe=options.recipe)
        photos = pd.read_csv(run.folder / "split.csv").query("split != 'dropped'")
        member = longleaf.load(run).members[0]
        photos["distance"] = member.novelty.score(longleaf.load(run).embed(photos["path"].tolist()))
        paths = photos.sort_values("distance", ascending=False)["path"].tolist()
        pairs = [photos.groupby("label").sample(random_state=n).sample(2, random_state=n)["path"] for n in range(5)]
        choices = ([[path] for path in paths[:10]], [[path] for path in paths[-5:]], pairs)
        table_row(name, *(worst_fall(run, photo_sets, Path(folder, "updated")) for photo_sets in choices))

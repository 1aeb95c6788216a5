"""What a class of one or two photos costs the others: the worst fall in accuracy or macro recall, in points."""

import numpy as np
import pandas as pd

import longleaf
from benchmarks.common import COLLECTIONS, data, table_head, table_row, trained
from longleaf.workflows.loaded import as_predictor


def scores(run, classes):
    rows = pd.DataFrame(run.metrics["per_class"]).T.loc[classes].dropna(subset="recall")
    return np.array([np.average(rows["recall"], weights=rows["support"]), rows["recall"].mean()])


def worst_fall(run, photo_sets, out):
    classes, falls = list(run.metrics["per_class"]), []
    for paths in photo_sets:
        updated = longleaf.update(run, pd.DataFrame({"path": paths, "label": "new name"}), out, overwrite=True)
        falls.append(scores(run, classes) - scores(updated, classes))
    return f"{100 * np.max(falls):.1f}"


def main(scratch, collections=COLLECTIONS, recipe="fast"):
    table_head("Collection", "Each of the ten strangest", "Each of the five plainest", "Five pairs of two classes")
    for name in collections:
        run = trained(data(name), scratch, recipe)
        photos = pd.read_csv(run.folder / "split.csv").query("split != 'dropped'")
        member = as_predictor(run).members[0]
        photos["distance"] = member.novelty.distances(longleaf.load(run).embed(photos["path"].tolist()))
        paths = photos.sort_values("distance", ascending=False)["path"].tolist()
        pairs = [photos.groupby("label").sample(random_state=n).sample(2, random_state=n)["path"] for n in range(5)]
        choices = ([[path] for path in paths[:10]], [[path] for path in paths[-5:]], pairs)
        table_row(name, *(worst_fall(run, photo_sets, scratch / "updated") for photo_sets in choices))

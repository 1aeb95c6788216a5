"""What the filters do to test macro-F1 when a fifth of the photos also stand under a wrong class."""

import numpy as np
import pandas as pd

import longleaf
from benchmarks.common import frames, table_head, table_row, task

TASK = "plantvillage-lt100"
FILTERS = {
    "no filter": {"repetition_filter": "off"},
    "strict": {"repetition_filter": "strict"},
    "conditional (the default)": {},
    "conditional, classes of 5 or more": {"min_class_size": 5},
}


def main(scratch):
    rng, clean = np.random.default_rng(0), frames(TASK)[0]
    wrong = clean.sample(frac=0.2, random_state=0)
    wrong["label"] = [rng.choice(sorted(set(clean["label"]) - {label})) for label in wrong["label"]]
    noisy, classes = pd.concat([clean, wrong], ignore_index=True), clean["label"].nunique()

    table_head("Filter", "Photos used", "Classes", "Macro-F1", "Macro-F1 over all classes")
    for name, settings in FILTERS.items():
        run = longleaf.train(noisy, scratch / name, recipe="fast", **settings)
        scores, sizes = longleaf.evaluate(run, task(TASK, "test")), run.metrics["split_sizes"]
        known = len(scores["per_class"])
        # `evaluate` leaves out the classes that a filter removed. Here they count as never found.
        table_row(name, sizes["train"] + sizes["val"], known, scores["macro_f1"], scores["macro_f1"] * known / classes)

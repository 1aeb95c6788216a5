"""What the paper's filters do to test macro-F1 when a fifth of the training photos also stand under a wrong class."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import longleaf, table_head, table_row, task

from longleaf.collection import read_collection

TASK = "plantvillage-lt100"
FILTERS = {
    "no filter": ["--repetition-filter", "off"],
    "strict": ["--repetition-filter", "strict"],
    "conditional (the default)": [],
    "conditional, classes of 5 or more": ["--min-class-size", 5],
}

rng = np.random.default_rng(0)
clean = read_collection(task(TASK, "train")).to_frame()
wrong = clean.sample(frac=0.2, random_state=0)
wrong["label"] = [rng.choice(sorted(set(clean["label"]) - {label})) for label in wrong["label"]]
classes = clean["label"].nunique()

table_head("Filter", "Photos used", "Classes", "Macro-F1", "Macro-F1 over all classes")
with tempfile.TemporaryDirectory() as scratch:
    noisy, cache = Path(scratch) / "noisy.csv", Path(scratch) / "cache"
    pd.concat([clean, wrong]).to_csv(noisy, index=False)
    for name, flags in FILTERS.items():
        run = Path(scratch) / name
        trained = longleaf("train", noisy, "--out", run, "--recipe", "fast", *flags, cache=cache).result
        scores = longleaf("evaluate", run, task(TASK, "test"), cache=cache).result
        known, used = len(scores["per_class"]), trained["split_sizes"]["train"] + trained["split_sizes"]["val"]
        # `evaluate` leaves out the classes that a filter removed. Here they count as never found.
        table_row(name, used, known, scores["macro_f1"], scores["macro_f1"] * known / classes)

"""Test macro-F1 and training seconds of the recipes on the benchmark tasks."""

import argparse
import tempfile
from pathlib import Path

from common import longleaf, table_head, table_row, task

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--recipes", nargs="+", default=["fast", "default"])
parser.add_argument("--tasks", nargs="+", default=["seedlings-lt50", "plantvillage-lt100", "deepweeds"])
parser.add_argument("--seeds", nargs="+", type=int, default=[0])
parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
arguments = parser.parse_args()

table_head("Recipe", "Task", "Seed", "Macro-F1", "Few-photo F1", "Accuracy", "Test photos", "Left out", "Seconds")
with tempfile.TemporaryDirectory() as scratch:
    for recipe in arguments.recipes:
        for name in arguments.tasks:
            for seed in arguments.seeds:
                run = (arguments.keep or Path(scratch)) / f"{Path(recipe).stem}-{name}-{seed}"
                _, seconds = longleaf("train", task(name, "train"), "--out", run, "--recipe", recipe, "--seed", seed)
                scores, _ = longleaf("evaluate", run, task(name, "test"), "--out", run / "test")
                figures = scores["macro_f1"], scores["bands"]["few"]["macro_f1"], scores["accuracy"]
                table_row(recipe, name, seed, *figures, scores["photos"], scores["left_out_as_seen"], round(seconds))

"""What each output of `predict` and `find` costs once the photos are embedded. The pile repeats those of `wild`."""

import argparse
import os
import tempfile
from pathlib import Path

import pandas as pd
from common import DATA, longleaf, table_head, table_row, task

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path, nargs="?", help="a run on `wild`; else one is trained with `fast`")
parser.add_argument("--photos", type=int, nargs="+", default=[10, 50_000, 500_000])
parser.add_argument("--outputs", nargs="+", help="only these rows")
arguments = parser.parse_args()
wild = pd.read_csv(DATA / "wild/labels.csv").drop(columns="observed_on")  # so that each photo's EXIF is read
wild["path"] = [str(DATA / "wild" / path) for path in wild["path"]]

table_head("Photos", "Output", "Seconds", "Peak MB")
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    run, pile, cache = arguments.run or folder / "run", folder / "pile.csv", os.environ.get("LONGLEAF_CACHE", scratch)
    if not arguments.run:
        longleaf("train", task("wild", "train"), "--out", run, "--recipe", "fast", cache=cache)
    longleaf("predict", run, DATA / "wild/photos", "--out", folder / "first.csv", cache=cache)
    answers = ["predict", run, pile, "--out", folder / "answers.csv"]
    commands = {
        "csv": answers,
        "xlsx": ["predict", run, pile, "--out", folder / "answers.xlsx"],
        "geojson": ["predict", run, pile, "--out", folder / "answers.geojson"],
        "must-find and counts": [*answers, "--must-find", wild["label"][0], "--counts", folder / "counts.csv"],
        "sort-into": [*answers, "--sort-into", folder / "sorted"],
        "find": ["find", run, pile, "--like", wild["path"][0], "--top", 100, "--out", folder / "found.csv"],
    }
    for photos in arguments.photos:
        rows = wild.sample(photos, replace=True, random_state=0)
        rows.assign(plot=[number // 500 for number in range(photos)]).to_csv(pile, index=False)
        for name in arguments.outputs or commands:
            done = longleaf(*commands[name], cache=cache)
            table_row(f"{photos:,}", name, round(done.seconds), done.peak_mb)

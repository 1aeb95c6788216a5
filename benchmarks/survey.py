"""What each output of `predict` and `find` costs once the photos are embedded.

The pile repeats the photos of `wild`. Without --model, it trains `fast` on them.
"""

import pandas as pd

from benchmarks.common import command, data, table_head, table_row, task, trained
from longleaf.storage.store import cache_folder

OUTPUTS = ("csv", "xlsx", "geojson", "counts", "sort-into", "find")


def main(scratch, model=None, photos=(10, 50_000, 500_000), outputs=OUTPUTS):
    wild = pd.read_csv(data("wild", "labels.csv")).drop(columns="observed_on")  # so that each photo's EXIF is read
    wild["path"] = [str(data("wild", path)) for path in wild["path"]]
    run = model or trained(task("wild", "train"), scratch).folder
    pile, cache = scratch / "pile.csv", cache_folder().parent
    command("predict", run, data("wild", "photos"), "--out", scratch / "first.csv", cache=cache)
    answers = ["predict", run, pile, "--out", scratch / "answers.csv"]
    commands = {
        "csv": answers,
        "xlsx": ["predict", run, pile, "--out", scratch / "answers.xlsx"],
        "geojson": ["predict", run, pile, "--out", scratch / "answers.geojson"],
        "counts": [*answers, "--must-find", wild["label"][0], "--counts", scratch / "counts.csv"],
        "sort-into": [*answers, "--sort-into", scratch / "sorted"],
        "find": ["find", run, pile, "--like", wild["path"][0], "--top", 100, "--out", scratch / "found.csv"],
    }
    table_head("Photos", "Output", "Seconds", "Peak MB")
    for count in photos:
        rows = wild.sample(count, replace=True, random_state=0)
        rows.assign(plot=[number // 500 for number in range(count)]).to_csv(pile, index=False)
        for name in outputs:
            done = command(*commands[name], cache=cache)
            table_row(f"{count:,}", name, round(done.seconds), done.peak_mb)

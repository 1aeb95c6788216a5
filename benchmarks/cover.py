"""Mean IoU, error in cover and time of models of cover, from clicks and from masks, beside three baselines.

The baselines and the scores are those of cover_baselines.py, which lies beside the collections' folder. Its forest
needs the extra `dev`, and its U-Net takes ten minutes a task. `--baselines none` leaves them out.

All times are by the clock. Longleaf's training is the whole command, with its report, from an empty cache unless
--cache is given. A photo is timed once for each task and recipe, since its patches are then in the cache.
"""

import os
import re
import runpy
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from PIL import Image

import longleaf
from benchmarks import common
from benchmarks.common import RECIPES, command, data, table_head, table_row

BASELINES = {"clicks": ("forest", "patches"), "masks": ("forest", "unet")}
PRINTED = re.compile(r"mIoU (\S+) (\[.*\]) cover error (\[.*\]) (\d+) s, (\S+) s a photo")


def baseline(script, stem, source, method):
    printed = subprocess.run([sys.executable, script, stem, source, method], stdout=subprocess.PIPE, text=True).stdout
    found = PRINTED.search(printed)
    return found.groups() if found else [None] * 5


def ours(tools, stem, source, recipe, scratch, cache):
    """A pixel that is called unknown counts as missed."""
    legend, test, run = tools["read"](stem, "legend"), tools["read"](stem, "test"), scratch / "run"
    marks = [f"{stem}.clicks.csv"] if source == "clicks" else [f"{stem}.train.csv", "--legend", f"{stem}.legend.csv"]
    trained = command("train", *marks, "--recipe", recipe, "--out", run, "--overwrite", cache=cache)
    model, options = longleaf.load(run), {"maps": scratch / "maps", "overwrite": True}
    model.predict(test.path[0], **options)  # which starts the network
    began = time.perf_counter()
    model.predict(list(test.path[1:]), **options)
    each = (time.perf_counter() - began) / (len(test) - 1)

    names, places = pd.read_csv(scratch / "maps" / "legend.csv").dropna(), np.full(256, len(legend))
    places[names["value"]] = list(map(list(legend.label).index, names["label"]))
    maps = [places[np.array(Image.open(scratch / "maps" / f"{path.stem}.png"))] for path in test.path]
    with np.errstate(all="ignore"):
        scores = tools["scores"]([tools["numbers"](mask, legend) for mask in test["mask"]], maps, len(legend) + 1)
    iou, error = (values[:-1] for values in scores)
    return float(iou.mean()), iou.round(2), error.round(2), round(trained.seconds), f"{each:.2f}"


def main(
    scratch,
    tasks=("soy", "coffee-lesions"),
    sources=("clicks", "masks"),
    recipes=RECIPES,
    baselines=("forest", "patches", "unet"),
    cache=None,
):
    script = common.data_folder.parent / "cover_baselines.py"
    if not script.exists():
        sys.exit(f"{script} does not exist.")
    os.environ["LONGLEAF_CACHE"] = str(cache or scratch / "cache")
    tools = runpy.run_path(str(script))
    table_head("Task", "From", "Method", "Mean IoU", "By class", "Error in cover", "Training, s", "A photo, s")
    for task in tasks:
        stem = data("tasks") / task
        for source in sources:
            for method in filter(baselines.__contains__, BASELINES[source]):
                table_row(task, source, method, *baseline(script, stem, source, method))
            for recipe in recipes:
                *cells, each = ours(tools, stem, source, recipe, scratch, cache)
                table_row(task, source, f"`{recipe}`", *cells, each if source == sources[0] else None)

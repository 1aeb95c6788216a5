"""The mean F1 of the lists that `--tiles` gives for made-up plots, beside two plain ways, and what each costs.

The plots are pasted together from a task's test photos by `mixed_plots.py`, which lies beside the collections' folder.
"""

import runpy
import sys

import numpy as np
import pandas as pd
from PIL import Image

import longleaf
from benchmarks import common
from benchmarks.common import RECIPES, command, frames, table_head, table_row
from longleaf.collection.label_lists import names_of

PLAIN_SIDE = 300  # which cuts a plot into twelve
PLAIN_THRESHOLDS = np.arange(0.3, 1, 0.05)


def mixed_plots():
    script = common.data_folder.parent / "mixed_plots.py"
    if not script.exists():
        sys.exit(f"{script} does not exist.")
    return runpy.run_path(str(script))


def plain_tiles(paths, folder):
    folder.mkdir()
    for number, path in enumerate(paths):
        plot = Image.open(path)
        for top in range(0, plot.height, PLAIN_SIDE):
            for left in range(0, plot.width, PLAIN_SIDE):
                tile = plot.crop((left, top, left + PLAIN_SIDE, top + PLAIN_SIDE))
                tile.save(folder / f"{number}-{top}-{left}.png", compress_level=1)
    return folder


def answered(run, photos, scratch, *options):
    """The answers, and the cost of the command from an empty cache."""
    done = command("predict", run.folder, photos, "--out", scratch / "answers.csv", *options)
    return pd.read_csv(scratch / "answers.csv", keep_default_na=False), done


def main(scratch, recipes=RECIPES, task="wild", ways=("whole", "plain", "tiles")):
    script, table = mixed_plots(), scratch / "plots" / "plots.csv"
    script["make"](common.task(task, "test"), table.parent)
    plots, (train, test) = pd.read_csv(table), frames(task)
    truths = [set(names_of(label)) for label in plots["label"]]
    tiles = plain_tiles(table.parent / plots["path"], scratch / "tiles")
    counts = (1, len(test))  # all of them, since the time of a few is lost in that of starting
    for count in counts:
        test[:count].to_csv(scratch / f"{count}.csv", index=False)

    def lists(answers):
        return script["list_f1"](truths, [set(names_of(label)) for label in answers["label"]])

    def best_lists(answers):
        """With the threshold that suits these very plots, which flatters it."""
        by_plot = np.split(answers[["label", "probability"]].to_numpy(), len(plots))
        choices = ([set(one[one[:, 1] >= least, 0]) for one in by_plot] for least in PLAIN_THRESHOLDS)
        return max(script["list_f1"](truths, choice) for choice in choices)

    methods = {
        "whole": ("one name for the whole photo", lists, table, []),
        "plain": ("twelve plain tiles", best_lists, tiles, []),
        "tiles": ("`--tiles`", lists, table, ["--tiles"]),
    }
    table_head("Recipe", "Way", "F1 of the lists", "Seconds", "Peak MB", "Ordinary photos a plot")
    for recipe in recipes:
        run = longleaf.train(train, scratch / recipe, recipe=recipe)
        start, ordinary = (answered(run, scratch / f"{n}.csv", scratch)[1].cpu_seconds for n in counts)
        per_photo = (ordinary - start) / (len(test) - 1)
        for title, score, photos, options in map(methods.__getitem__, ways):
            answers, done = answered(run, photos, scratch, *options)
            cost = f"{(done.cpu_seconds - start) / len(plots) / per_photo:.1f}"
            table_row(recipe, title, score(answers), round(done.seconds), done.peak_mb, cost)

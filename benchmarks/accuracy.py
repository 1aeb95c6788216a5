"""Test macro-F1 against training time, for Longleaf's recipes and the baselines.

Results gather in the folder --out, and those already there are kept, so this can run in parts.
"""

import argparse
import itertools
import json
import shutil
import time
from pathlib import Path

import pandas as pd
import torch
from baselines import BASELINES
from common import TASKS, longleaf, table_head, table_row, task
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from longleaf.collection import read_collection
from longleaf.evaluation import score
from longleaf.store import cache_folder


def run_recipe(recipe, name, seed, folder):
    shutil.rmtree(folder, ignore_errors=True)
    seconds = longleaf("train", task(name, "train"), "--out", folder, "--recipe", recipe, "--seed", seed).seconds
    scoring = longleaf("evaluate", folder, task(name, "test"), "--out", folder / "test", cache=cache_folder().parent)
    return scoring.result, seconds


def run_baseline(method, name, seed, _):
    train, test = (read_collection(task(name, part)) for part in ("train", "test"))
    torch.manual_seed(seed)
    started = time.perf_counter()
    answer = BASELINES[method](train.to_frame())
    seconds, sizes = time.perf_counter() - started, train.class_sizes()
    truth, guess = (pd.Index(sizes).get_indexer(labels) for labels in (test.labels, answer(test.paths)))
    return score(truth, guess, sizes), seconds


def plot(means, path):
    tasks = means.groupby("task", sort=False)
    figure = Figure(figsize=(3.6 * len(tasks), 3.4), layout="constrained")
    for axes, (name, rows) in zip(figure.subplots(1, len(tasks), squeeze=False)[0], tasks, strict=True):
        ours = rows[~rows["method"].isin(list(BASELINES))].sort_values("seconds")
        axes.scatter(rows["seconds"], rows["macro_f1"], color="#888888")
        axes.plot(ours["seconds"], ours["macro_f1"], "o-", color="#1b7837")
        for row in rows.itertuples():
            axes.annotate(row.method, (row.seconds, row.macro_f1), (0, 6), textcoords="offset points", ha="center")
        axes.set(title=name, xscale="log", xlabel="seconds of training", ylabel="test macro-F1")
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=ScalarFormatter(), minor_formatter=NullFormatter()
        )
        axes.margins(0.15)
    figure.savefig(path, dpi=110)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, required=True, help="a folder for the results, the runs and the plot")
methods = ["fast", "default", "accurate", *BASELINES]
parser.add_argument("--methods", nargs="*", default=methods, help="recipes, recipe files or baselines")
parser.add_argument("--tasks", nargs="+", default=TASKS)
parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
arguments = parser.parse_args()

arguments.out.mkdir(parents=True, exist_ok=True)
for method, name, seed in itertools.product(arguments.methods, arguments.tasks, arguments.seeds):
    if not (result := arguments.out / f"{Path(method).stem}-{name}-{seed}.json").exists():
        run = run_baseline if method in BASELINES else run_recipe
        scores, seconds = run(method, name, seed, result.with_suffix(""))
        figures = {"macro_f1": scores["macro_f1"], "few": scores["bands"]["few"]["macro_f1"], "seconds": seconds}
        result.write_text(json.dumps({"task": name, "method": Path(method).stem, **figures}))

results = pd.DataFrame(json.loads(file.read_text()) for file in arguments.out.glob("*.json")).astype({"few": float})
grouped = results.groupby(["task", "method"])
means = grouped.mean().assign(seeds=grouped.size()).reset_index().sort_values(["task", "seconds"])
table_head("Task", "Method", "Seeds", "Macro-F1", "Few-photo F1", "Seconds")
for row in means.itertuples():
    table_row(row.task, row.method, row.seeds, row.macro_f1, None if pd.isna(row.few) else row.few, round(row.seconds))
plot(means, arguments.out / "accuracy.png")

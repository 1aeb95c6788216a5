"""Test macro-F1 against training time, for Longleaf's recipes and the baselines.

--methods takes recipes, recipe files and the names in baselines.py. Results gather in the folder --out, and those
already there are kept, so this can run in parts. Run it once more under the AVX2 settings of docs/figures.md for the
rows without bfloat16.
"""

import itertools
import json
import time
from pathlib import Path

import pandas as pd
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from benchmarks import ROOT
from benchmarks.baselines import BASELINES
from benchmarks.common import TASKS, command, table_head, table_row, task
from longleaf.collection import read_collection
from longleaf.encoding.device import choose_device, has_bf16
from longleaf.evaluation.metrics import score

METHODS = ("fast", "default", "accurate", "probe224", "tune")
FIGURES = {
    "macro_f1": "Macro-F1",
    "few": "Few-photo F1",
    "seconds": "Seconds",
    "peak_mb": "Peak MB",
}


def run_recipe(recipe, name, seed, folder):
    """A recipe's later seeds find its embeddings in the cache, so only the first is timed."""
    cache = folder.with_name(folder.name.rpartition("-")[0] + "-cache")
    is_first = not cache.exists()
    options = ("--out", folder, "--recipe", recipe, "--seed", seed, "--overwrite")
    training = command("train", task(name, "train"), *options, cache=cache)
    scores = command("evaluate", folder, task(name, "test"), "--out", folder / "test", cache=cache).result
    return scores, {"seconds": training.seconds, "peak_mb": training.peak_mb} if is_first else {}


def run_baseline(method, name, seed, _):
    train, test = (read_collection(task(name, part)) for part in ("train", "test"))
    torch.manual_seed(seed)
    started = time.perf_counter()
    answer = BASELINES[method](train.to_frame())
    seconds, sizes = time.perf_counter() - started, train.class_sizes()
    truth, guess = (pd.Index(sizes).get_indexer(labels) for labels in (test.labels, answer(test.paths)))
    return score(truth, guess, sizes), {"seconds": seconds}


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


def main(_, out=ROOT / "benchmarks/out/accuracy", methods=METHODS, tasks=TASKS, seeds=(0, 1)):
    device = choose_device()
    hardware = device.type if device.type != "cpu" else "bfloat16" if has_bf16(device) else "no-bfloat16"
    out.mkdir(parents=True, exist_ok=True)
    for method, name, seed in itertools.product(methods, tasks, seeds):
        if not (result := out / f"{hardware}-{Path(method).stem}-{name}-{seed}.json").exists():
            run = run_baseline if method in BASELINES else run_recipe
            scores, figures = run(method, name, seed, result.with_suffix(""))
            figures |= {"macro_f1": scores["macro_f1"], "few": scores["bands"]["few"]["macro_f1"]}
            result.write_text(json.dumps({"hardware": hardware, "task": name, "method": Path(method).stem, **figures}))
    summarise(out)


def summarise(out):
    results = pd.DataFrame(json.loads(file.read_text()) for file in out.glob("*.json"))
    results = results.reindex(columns=["hardware", "task", "method", *FIGURES]).astype(dict.fromkeys(FIGURES, float))
    grouped = results.groupby(["hardware", "task", "method"])
    means = grouped.mean().assign(seeds=grouped.size()).reset_index().sort_values(["hardware", "task", "seconds"])
    tune_seconds = means["seconds"].where(means["method"] == "tune").groupby([means["hardware"], means["task"]])
    means["share"] = means["seconds"] / tune_seconds.transform("max")
    table_head("Hardware", "Task", "Method", "Seeds", *FIGURES.values(), "Share of tune's time")
    for row in means.to_dict("records"):
        cells = [None if pd.isna(row[name]) else row[name] for name in ("seeds", *FIGURES, "share")]
        table_row(row["hardware"], row["task"], row["method"], *(round(c) if c and c >= 10 else c for c in cells))
    for hardware, rows in means.groupby("hardware"):
        plot(rows, out / f"{hardware}.png")

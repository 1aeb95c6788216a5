"""What the benchmarks share: where the photos are, and running the command as a user would."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
TASKS = ("seedlings-lt50", "plantvillage-lt100", "deepweeds", "wild")
COLLECTIONS = ("citrus", "deepweeds", "plantvillage", "seedlings", "wild")
TINY = ("--backbone", "test_vit", "--weights", "random", "--epochs", 1)  # leaves mainly the work around the network


def task(name: str, part: str) -> Path:
    return DATA / "tasks" / f"{name}.{part}.csv"


class Done(NamedTuple):
    result: dict
    seconds: float
    peak_mb: int


def longleaf(*arguments: object, cache: Path | None = None) -> Done:
    """The JSON result of a command, and what all of it cost. Without a `cache` folder it starts from an empty one."""
    command = [sys.executable, "-m", "longleaf", *map(str, arguments), "--json"]
    with nullcontext(str(cache)) if cache else tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"LONGLEAF_CACHE": folder}) as process:
            output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        if status:
            sys.exit(f"longleaf {arguments[0]} failed.")
        return Done(json.loads(output), time.perf_counter() - started, usage.ru_maxrss // 1024)


def frames(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A task's training and test photos, with whole paths."""
    tables = (pd.read_csv(task(name, part), dtype=str) for part in ("train", "test"))
    train, test = (table.assign(path=[str((DATA / "tasks" / p).resolve()) for p in table["path"]]) for table in tables)
    return train, test


def a_quarter(labels: pd.Series, seed: int) -> list[str]:
    """A quarter of the classes, at random."""
    names = sorted(set(labels))
    return np.random.default_rng(seed).choice(names, round(len(names) / 4), replace=False).tolist()


def table_head(*names: str) -> None:
    print(f"\n{platform.machine()}, {os.cpu_count()} cores\n")
    table_row(*names)
    table_row(*["---"] * len(names))


def table_row(*cells: object) -> None:
    texts = ("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)

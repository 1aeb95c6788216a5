"""What the benchmarks share: where the photos are, and running the command as a user would."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
TASKS = ("seedlings-lt50", "plantvillage-lt100", "deepweeds")
COLLECTIONS = ("citrus", "deepweeds", "plantvillage", "seedlings")
TINY = ("--backbone", "test_vit", "--weights", "random", "--epochs", 1)  # leaves mainly the work around the network


def task(name: str, part: str) -> Path:
    return DATA / "tasks" / f"{name}.{part}.csv"


class Done(NamedTuple):
    result: dict
    seconds: float
    peak_mb: int


def longleaf(*arguments: object) -> Done:
    """The JSON result of a command, and what all of it cost with an empty pixel cache."""
    command = [sys.executable, "-m", "longleaf", *map(str, arguments), "--json"]
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"LONGLEAF_CACHE": cache}) as process:
            output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        if status:
            sys.exit(f"longleaf {arguments[0]} failed.")
        return Done(json.loads(output), time.perf_counter() - started, usage.ru_maxrss // 1024)


def table_head(*names: str) -> None:
    print(f"\n{platform.machine()}, {os.cpu_count()} cores\n")
    table_row(*names)
    table_row(*["---"] * len(names))


def table_row(*cells: object) -> None:
    texts = ("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)

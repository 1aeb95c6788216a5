"""What the benchmarks share: where the photos are, and running the command as a user would."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
TASKS = ("seedlings-lt50", "plantvillage-lt100", "deepweeds")
COLLECTIONS = ("citrus", "deepweeds", "plantvillage", "seedlings")


def task(name: str, part: str) -> Path:
    return DATA / "tasks" / f"{name}.{part}.csv"


def longleaf(*arguments: object) -> tuple[dict, float]:
    """The JSON result of a command, and the seconds that all of it took with an empty pixel cache."""
    command = [sys.executable, "-m", "longleaf", *map(str, arguments), "--json"]
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=os.environ | {"LONGLEAF_CACHE": cache})
        return json.loads(done.stdout), time.perf_counter() - started


def table_head(*names: str) -> None:
    print(f"\n{platform.machine()}, {os.cpu_count()} cores\n")
    table_row(*names)
    table_row(*["---"] * len(names))


def table_row(*cells: object) -> None:
    texts = ("–" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)

"""Sixteen clients on loopback for a minute, with broken and oversized uploads mixed in."""

import argparse
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
from common import ROOT, table_head, table_row, task

import longleaf
from longleaf.collection import read_collection

sys.path.append(str(ROOT / "tests"))
from serving import claiming_400_megapixels, served

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path)
model = parser.parse_args().model

answers = longleaf.load(model).predict(read_collection(task("seedlings", "test")).to_frame()["path"][::70].tolist())
cases = [(Path(path).read_bytes(), label) for path, label in zip(answers["path"], answers["label"], strict=True)]
cases += [(cases[0][0][:999], 422), (b"no photo", 422), (claiming_400_megapixels(), 413), (bytes(51 * 10**6), 413)]


def client(seed):
    rng, tally = random.Random(seed), Counter()
    with httpx.Client(base_url=link, timeout=60, trust_env=False) as session:
        while time.monotonic() < end:
            content, expected = rng.choice(cases)
            reply = session.post("/api/predict", files={"photos": content}, data={"heat_maps": rng.random() < 0.3})
            got = reply.json()["answers"][0]["label"] if reply.status_code == 200 else reply.status_code
            tally[reply.status_code if got in (expected, 503) else "wrong"] += 1
            time.sleep(0.5 * (got == 503))
    return tally


with served(model) as (link, process), ThreadPoolExecutor(16) as clients:
    end, megabytes = time.monotonic() + 60, []
    tallies = clients.map(client, range(16))
    for _ in range(6):
        time.sleep(10)
        megabytes.append(psutil.Process(process.pid).memory_info().rss >> 20)
    total = sum(tallies, Counter())
table_head("Right", "413", "422", "503", "Wrong", "The server's MB, every 10 s")
table_row(*(total[key] for key in (200, 413, 422, 503, "wrong")), ", ".join(map(str, megabytes)))

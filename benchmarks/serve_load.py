"""Sixteen clients of `serve` on loopback for a minute, with broken and oversized uploads mixed in.

Without --model, it trains `fast` on `seedlings-lt50`.
"""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import psutil
from serving import claiming_400_megapixels, served

import longleaf
from benchmarks.common import frames, table_head, table_row, trained

CLIENTS = 16


def client(link, cases, end, seed):
    rng, tally = random.Random(seed), Counter()
    with httpx.Client(base_url=link, timeout=60, trust_env=False) as session:
        while time.monotonic() < end:
            content, expected = rng.choice(cases)
            reply = session.post("/api/predict", files={"photos": content}, data={"heat_maps": rng.random() < 0.3})
            got = reply.json()["answers"][0]["label"] if reply.status_code == 200 else reply.status_code
            tally[reply.status_code if got in (expected, 503) else "wrong"] += 1
            time.sleep(0.5 * (got == 503))
    return tally


def main(scratch, model=None):
    train, test = frames("seedlings-lt50")
    model = model or trained(train, scratch).folder
    answers = longleaf.load(model).predict(test["path"][::70].tolist())
    cases = [(Path(row.path).read_bytes(), row.label) for row in answers.itertuples()]
    cases += [(cases[0][0][:999], 422), (b"no photo", 422), (claiming_400_megapixels(), 413), (bytes(51 * 10**6), 413)]

    with served(model) as (link, process), ThreadPoolExecutor(CLIENTS) as clients:
        tallies, megabytes = clients.map(partial(client, link, cases, time.monotonic() + 60), range(CLIENTS)), []
        for _ in range(6):
            time.sleep(10)
            megabytes.append(psutil.Process(process.pid).memory_info().rss >> 20)
        total = sum(tallies, Counter())
    table_head("Right", "413", "422", "503", "Wrong", "The server's MB, every 10 s")
    table_row(*(total[key] for key in (200, 413, 422, 503, "wrong")), ", ".join(map(str, megabytes)))

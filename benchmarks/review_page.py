"""The time and memory of the review page, by the size of the pile. Linux only.

The photos are tiny and drawn, and the backbone is never run: generated embeddings of the recipe's true width are put
into the cache beforehand. A client then names screen after screen over HTTP, without a pause.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import torch
from PIL import Image

from benchmarks.common import table_head, table_row
from longleaf import load_recipe
from longleaf.collection.photos.views import GivenPhotos
from longleaf.encoding import EmbeddingEngine
from longleaf.storage.store import Store
from longleaf.training.fit import start_encoder

CLASSES = 50
SCREENS = 30


def make_pile(folder, count, recipe):
    """A photo's class is the number that its name starts with."""
    rng, encoder = np.random.default_rng(0), start_encoder(load_recipe(recipe))[1]
    means = 0.15 * rng.standard_normal((CLASSES, encoder.width), np.float32)
    shares = 1 / np.arange(1, CLASSES + 1)
    targets = rng.choice(CLASSES, count, p=shares / shares.sum())
    paths = [folder / f"{target}-{number}.jpg" for number, target in enumerate(targets)]
    for path in paths:
        Image.fromarray(rng.integers(0, 256, (12, 12, 3), np.uint8)).resize((48, 48)).save(path)
    embedder = EmbeddingEngine(encoder, torch.device("cpu"), Store(budget_gb=10))
    for path, target in zip(paths, targets, strict=True):
        embedder.of_views = lambda _, mean=means[target]: mean + rng.standard_normal((1, len(mean)), np.float32)
        next(embedder.each(GivenPhotos([path], encoder.spec.views), [0]))
    return paths, encoder.width


def label_of(name):
    return f"Species {name.partition('-')[0]}"


def seconds_a_screen(client):
    """From sending a screen's decisions to holding the next screen, with its pictures."""
    file, seconds = re.search(r'"file": "(\w+)"', client.get("/").text)[1], []
    photos = client.get("/api/screen").json()["photos"]
    for _ in range(SCREENS):
        began = time.perf_counter()
        changes = [{"id": photo["id"], "old": {}, "new": {"label": label_of(photo["name"])}} for photo in photos]
        client.post("/api/decisions", json={"file": file, "changes": changes}).raise_for_status()
        photos = client.get("/api/screen").json()["photos"]
        for photo in photos:
            client.get(f"/photos/{photo['id']}").raise_for_status()
        seconds.append(time.perf_counter() - began)
    return seconds


def measure(folder, paths, named, recipe):
    labels = folder.with_name("labels.csv")
    labels.write_text("path,label\n" + "".join(f"{path},{label_of(path.name)}\n" for path in paths[:named]))
    words = ["review", folder, "--labels", labels, "--recipe", recipe, "--device", "cpu", "--port", "0", "--json"]
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "longleaf", *words], stdout=subprocess.PIPE) as server:
        try:
            link = json.loads(server.stdout.readline())["url"]
            with httpx.Client(base_url=link, timeout=60, trust_env=False) as client:
                while not client.get("/api/screen").json()["photos"]:
                    time.sleep(0.1)
                first = time.perf_counter() - began
                while client.get("/api/progress").json()["waiting"]:
                    time.sleep(0.5)
                seconds = seconds_a_screen(client)
            peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
        finally:
            server.kill()
    return f"{first:.1f}", f"{np.median(seconds):.2f}", f"{max(seconds):.2f}", int(peak_kb) // 1024


def main(_, photos=(2000, 20_000), recipe="default"):
    table_head("Photos", "Width", "Named before", "First screen, s", "Next screen, median s", "Slowest", "Peak MB")
    for count in photos:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["LONGLEAF_CACHE"] = scratch
            (folder := Path(scratch, "pile")).mkdir()
            paths, width = make_pile(folder, count, recipe)
            for named in (0, count // 4):
                table_row(count, width, named, *measure(folder, paths, named, recipe))

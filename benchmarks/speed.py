"""Where the time of the `default` recipe goes, what large photos add, and how near `predict` is to the bare network."""

import argparse
import cProfile
import os
import pstats
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from common import longleaf as command
from common import table_head, table_row, task
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

import longleaf
from longleaf.collection import read_collection
from longleaf.inference.device import answering_precision, has_bf16, inference_batch_size
from longleaf.jobs.train import start_backbone
from longleaf.models import new_network
from longleaf.training.optimiser import make_optimiser

STAGES = {
    "start_backbone": "loading weights",
    "scan": "decoding and copies",
    "copy_sets": "of which the search for copies",
    "_step": "tuning",
    "_validate": "the learning curve",
    "outputs": "features at full size",
    "solve_class_layer": "solving the class layer",
    "write_run": "writing the model and report",
    "train": "all",
}


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def stages(scratch):
    train = longleaf.train  # imported here, outside the profile
    with cProfile.Profile() as profile:
        run = train(task("seedlings-lt50", "train"), scratch / "run", device="cpu")
    seconds = {name: row[3] for (file, _, name), row in pstats.Stats(profile).stats.items() if "longleaf" in file}
    table_head("Stage", "Seconds", "Share")
    for name, words in STAGES.items():
        table_row(words, f"{seconds[name]:.1f}", f"{seconds[name] / seconds['train']:.1%}")

    recipe, backbone = start_backbone(longleaf.load_recipe())
    network, side = new_network(recipe, backbone, ["a", "b"]), round(recipe.image_size * recipe.tuning_scale)
    make_optimiser(network, recipe)
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, side, side)).sum().backward()
    step_rate = counter.get_total_flops() * run.metrics["photos_seen"] / seconds["_step"]
    square = torch.ones(2048, 2048, dtype=torch.bfloat16 if has_bf16(torch.device("cpu")) else torch.float32)
    peak = 2 * 2048**3 / min(timed(lambda: square @ square) for _ in range(10))
    table_head("Training step, GFLOP/s", "Matrix product, GFLOP/s", "Share")
    table_row(round(step_rate / 1e9), round(peak / 1e9), f"{step_rate / peak:.0%}")

    model, photos = longleaf.load(run, device="cpu"), read_collection(task("deepweeds", "test"))["path"][:160].tolist()
    batch = torch.rand(inference_batch_size(model.device), 3, recipe.image_size, recipe.image_size) * 255
    network = model.members[0].network
    with torch.inference_mode(), answering_precision(network):
        network(batch)  # the first call prepares the kernels
        bare = timed(lambda: [network(batch) for _ in range(len(photos) // len(batch))])
    whole = timed(lambda: longleaf.predict(model, photos, scratch / "answers.csv"))
    table_head("Bare network, photos/s", "predict, photos/s", "Share")
    table_row(f"{len(photos) / bare:.1f}", f"{len(photos) / whole:.1f}", f"{bare / whole:.0%}")


def large_photos(scratch):
    """Enlarged photos with a sensor's noise, so that they take as many bytes as a phone's."""
    grain = np.random.default_rng(0).integers(0, 14, (3000, 4000, 1), np.uint8)
    for number, row in enumerate(read_collection(task("deepweeds", "test")).sample(100, random_state=0).itertuples()):
        large = Image.fromarray(np.asarray(Image.open(row.path).resize((4000, 3000))).clip(0, 240) + grain)
        for kind, photo in (("large", large), ("small", large.resize((341, 256)))):
            (scratch / kind / row.label).mkdir(parents=True, exist_ok=True)
            photo.save(scratch / kind / row.label / f"{number}.jpg", quality=90)

    def decode(path):
        with Image.open(path) as image:
            image.draft("RGB", (longleaf.Recipe().image_size,) * 2)
            image.load()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        bare = timed(lambda: list(pool.map(decode, (scratch / "large").glob("*/*"))))
    small, large = (
        command("train", scratch / kind, "--out", scratch / f"{kind}-run")[1] for kind in ("small", "large")
    )
    table_head("256 px, seconds", "12 MP, seconds", "Bare decode, seconds", "Difference, in decodes")
    table_row(*(f"{value:.1f}" for value in (small, large, bare, (large - small) / bare)))


PARTS = {part.__name__: part for part in (stages, large_photos)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
for part in parser.parse_args().parts:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LONGLEAF_CACHE"] = folder
        PARTS[part](Path(folder))

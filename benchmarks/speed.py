"""Where the time of `default` goes, what large photos add, and how `train` and `predict` compare with bare loops."""

import argparse
import cProfile
import os
import pstats
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import timm
import torch
from common import DATA, table_head, table_row, task
from common import longleaf as command
from PIL import Image
from timm.data import ImageDataset, create_transform
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

import longleaf
from longleaf.collection import read_collection
from longleaf.inference.device import answering_precision, choose_device, has_bf16, inference_batch_size
from longleaf.jobs.train import start_backbone
from longleaf.models import new_network
from longleaf.training.curve import Curve
from longleaf.training.optimiser import make_optimiser

TINY = ["--backbone", "test_vit", "--weights", "random", "--image-size", 280, "--epochs", 1]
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

    recipe, backbone = start_backbone(longleaf.load_recipe(run.folder / "recipe.toml"))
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
    """Enlarged photos with a sensor's noise, so that they take as many bytes as a phone's.

    The backbone is a tiny one at `default`'s sizes: the real one's time does not depend on the files, and varies
    from run to run by more than they add.
    """
    grain = np.random.default_rng(0).integers(0, 14, (3000, 4000, 1), np.uint8)

    def draw(row):
        large = Image.fromarray(np.asarray(Image.open(row.path).resize((4000, 3000))).clip(0, 240) + grain)
        for kind, photo in (("large", large), ("small", large.resize((341, 256), reducing_gap=2))):
            (scratch / kind / row.label).mkdir(parents=True, exist_ok=True)
            photo.save(scratch / kind / row.label / f"{row.Index}.jpg", quality=90)

    def decode(path):
        with Image.open(path) as image:
            image.draft("RGB", (longleaf.Recipe().image_size,) * 2)
            image.load()

    def train(kind):
        shutil.rmtree(scratch / "run", ignore_errors=True)
        return command("train", scratch / kind, "--out", scratch / "run", *TINY).seconds

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(draw, read_collection(task("deepweeds", "test")).itertuples()))
        files = list((scratch / "large").glob("*/*"))
        tries = [(train("small"), train("large"), timed(lambda: list(pool.map(decode, files)))) for _ in range(3)]
    small, large, bare = np.min(tries, 0)
    table_head("Photos", "256 px, seconds", "12 MP, seconds", "Bare decode, seconds", "Difference, in decodes")
    table_row(len(files), *(f"{value:.1f}" for value in (small, large, bare)), f"{(large - small) / bare:.2f}")


def loop(scratch):
    """The same blocks tuned at the same size and batch size, on the best device at hand."""
    device, recipe = choose_device(), longleaf.load_recipe(image_size=280, validate_every="never")
    table = read_collection(DATA / "citrus")[["path", "label"]]
    side, epochs = round(recipe.image_size * recipe.tuning_scale), 3 if device.type == "cpu" else 30
    table_head(f"Loop on {device}", "Seconds of the first epoch", "Photos/s after it")

    def report(name, epoch_ends):
        (start, _), (warm, first), *_, (end, seen) = epoch_ends
        table_row(name, round(warm - start), round((seen - first) / (end - warm)))

    report("plain timm", list(plain_timm_epochs(table, recipe, side, epochs, device)))
    for name, compiled in (("Longleaf", False), ("Longleaf, compiled", True)):
        ends = [(time.perf_counter(), 0)]

        def note(_, seen, *rest, ends=ends):
            ends.append((time.perf_counter(), seen))

        with mock.patch.object(Curve, "add", note):
            longleaf.train(table, scratch / name, recipe=recipe, epochs=epochs, compile=compiled)
        report(name, ends)


def plain_timm_epochs(table, recipe, side, epochs, device):
    """Yields the time and the photos seen, at the start and after each epoch."""
    network = timm.create_model(recipe.backbone, pretrained=True, img_size=side, num_classes=table["label"].nunique())
    network.to(device).requires_grad_(False)
    tuned = [*network.blocks[-4:].requires_grad_().parameters(), *network.head.requires_grad_().parameters()]
    optimiser, seen = torch.optim.AdamW(tuned, 2e-4), 0
    photos = ImageDataset(str(DATA / "citrus"), transform=create_transform(side, is_training=True))
    loader = DataLoader(photos, recipe.batch_size, shuffle=True, num_workers=min(4, os.cpu_count() - 1))
    yield time.perf_counter(), seen
    for _ in range(epochs):
        for pixels, targets in loader:
            optimiser.zero_grad()
            (loss := torch.nn.functional.cross_entropy(network(pixels.to(device)), targets.to(device))).backward()
            optimiser.step()
            seen += len(pixels)
        loss.item()  # waits for a GPU
        yield time.perf_counter(), seen


PARTS = {part.__name__: part for part in (stages, large_photos, loop)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
for part in parser.parse_args().parts:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LONGLEAF_CACHE"] = folder
        PARTS[part](Path(folder))

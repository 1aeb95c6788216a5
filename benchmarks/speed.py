"""Where the time of `default` goes, what large photos add, and how tuning compares with a bare loop."""

import cProfile
import os
import pstats
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from timm.data import ImageDataset, create_transform
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

import longleaf
from benchmarks.baselines import DINO
from benchmarks.common import TINY, by_name, command, data, table_head, table_row, task
from longleaf.collection import read_collection
from longleaf.encoding.device import choose_device, has_bf16
from longleaf.workflows.loaded import as_predictor

STAGES = {  # by file and function
    "fit.start_encoder": "loading weights",
    "scan.scan": "decoding, and the search for relatives",
    "embed.embed_rows": "embedding",
    "selection.best_scaling": "weighing the layers",
    "cross_validation.of": "cross-validation",
    "runs.write_run": "writing the run and its report",
    "train.train": "all",
}


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def fastest(*works, tries=3):
    """The least seconds of each. They take turns, so that a busy spell of the machine does not fall on one alone."""
    return np.min([[timed(work) for work in works] for _ in range(tries)], 0)


def stages(scratch):
    train = longleaf.train  # imported here, outside the profile
    with cProfile.Profile() as profile:
        run = train(task("wild", "train"), scratch / "run", device="cpu")
    rows = pstats.Stats(profile).stats.items()
    seconds = {f"{Path(file).stem}.{name}": row[3] for (file, _, name), row in rows if "longleaf" in file}
    table_head("Stage", "Seconds", "Share")
    for name, words in STAGES.items():
        table_row(words, f"{seconds[name]:.1f}", f"{seconds[name] / seconds['train.train']:.1%}")

    model = longleaf.load(run, device="cpu", cache_gb=0)
    photos = read_collection(task("deepweeds", "test")).paths[:100].tolist()
    encoder = as_predictor(model).members[0].encoder
    with FlopCounterMode(display=False) as counter:
        encoder(torch.zeros(1, 3, encoder.spec.views.size, encoder.spec.views.size))
    rate = len(photos) / fastest(lambda: model.predict(photos))[0]
    square = torch.ones(2048, 2048, dtype=torch.bfloat16 if has_bf16(torch.device("cpu")) else torch.float32)
    peak = 2 * 2048**3 / fastest(lambda: square @ square, tries=100)[0]
    table_head("predict, photos/s", "GFLOP/s", "A large matrix product, GFLOP/s")
    table_row(f"{rate:.1f}", round(rate * counter.get_total_flops() / 1e9), round(peak / 1e9))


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
        command("train", scratch / kind, "--out", scratch / "run", *TINY, "--image-size", longleaf.Recipe().image_size)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(draw, read_collection(task("deepweeds", "test")).to_frame().itertuples()))
        files = list((scratch / "large").glob("*/*"))
        small, large, bare = fastest(
            partial(train, "small"), partial(train, "large"), lambda: list(pool.map(decode, files)), tries=5
        )
    table_head("Photos", "256 px, seconds", "12 MP, seconds", "Bare decode, seconds", "Difference, in decodes")
    table_row(len(files), *(f"{value:.1f}" for value in (small, large, bare)), f"{(large - small) / bare:.2f}")


def loop(scratch):
    """The same blocks tuned at the same size and batch size, on the best device at hand."""
    device, table = choose_device(), read_collection(data("citrus")).to_frame()
    recipe = longleaf.load_recipe(backbone=DINO, validate_every="never", epochs=3 if device.type == "cpu" else 30)
    loops = {
        "plain timm": lambda loss: plain_timm_loop(recipe, loss, device),
        "Longleaf": lambda loss: longleaf.train(table, scratch / "eager", recipe=recipe, loss=loss),
        "compiled": lambda loss: longleaf.train(table, scratch / "compiled", recipe=recipe, loss=loss, compile=True),
    }
    table_head(f"Loop on {device}", "Seconds to the end of the first epoch", "Photos/s after it")
    for name, train in loops.items():
        started, batches = time.perf_counter(), []
        train(partial(noting_loss, batches))
        times, sizes = np.array(batches[len(batches) // recipe.epochs :]).T
        table_row(name, round(times[0] - started), round(sizes[1:].sum() / (times[-1] - times[0])))


def noting_loss(batches, logits, targets, prior=None):
    """Cross-entropy that notes the time and size of each batch, so that one clock serves every loop."""
    batches.append((time.perf_counter(), len(targets)))
    return torch.nn.functional.cross_entropy(logits, targets)


def plain_timm_loop(recipe, loss, device):
    """Unlike the baseline `tune`, this decodes and augments each photo at each use, as timm's loaders do."""
    side = round(recipe.image_size * recipe.tuning_scale)
    photos = ImageDataset(str(data("citrus")), transform=create_transform(side, is_training=True))
    loader = DataLoader(photos, recipe.batch_size, shuffle=True, num_workers=min(4, os.cpu_count() - 1))
    classes = len(photos.reader.class_to_idx)
    network = timm.create_model(recipe.backbone, pretrained=True, img_size=side, num_classes=classes)
    network.to(device).requires_grad_(False)
    tuned = [*network.blocks[-4:].requires_grad_().parameters(), *network.head.requires_grad_().parameters()]
    optimiser = torch.optim.AdamW(tuned, recipe.learning_rate)
    for _ in range(recipe.epochs):
        for pixels, targets in loader:
            optimiser.zero_grad()
            loss(network(pixels.to(device)), targets.to(device)).backward()
            optimiser.step()


PARTS = by_name(stages, large_photos, loop)


def main(_, parts=tuple(PARTS)):
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["LONGLEAF_CACHE"] = folder
            PARTS[part](Path(folder))

"""What embedding once brings: `update`, repeated commands, a run's own scores, and long photos."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

import longleaf
from benchmarks.common import TASKS, a_quarter, by_name, command, frames, macro_f1, table_head, table_row, task
from longleaf.storage.store import cache_folder


def new_species(scratch, recipe):
    """A quarter of the species of `wild` are added. The seconds are the whole command's, with every photo embedded."""
    train, test = frames("wild")
    is_new = train["label"].isin(a_quarter(train["label"], 0))
    train[is_new].to_csv(scratch / "new.csv", index=False)
    afresh = longleaf.train(train, scratch / "afresh", recipe=recipe)
    old = longleaf.train(train[~is_new], scratch / "old", recipe=recipe)
    done = command("update", old.folder, scratch / "new.csv", "--out", scratch / "new", cache=cache_folder().parent)
    table_head("New photos", "Macro-F1 afresh", "Updated", "Seconds beside embedding")
    scores = (longleaf.evaluate(run, test)["macro_f1"] for run in (afresh, scratch / "new"))
    table_row(is_new.sum(), *scores, f"{done.seconds:.1f}")


def new_setting(scratch, recipe):
    """Lab leaves, and as a stand-in for field photos, other leaves laid small and askew on rangeland."""
    (lab, leaves), grounds = frames("plantvillage-lt100"), frames("deepweeds")[0].query("label == 'Negative'")["path"]
    rng, field = np.random.default_rng(0), leaves.groupby("label").head(15).copy()
    for row in field.itertuples():
        side, ground = rng.integers(130, 200), Image.open(rng.choice(grounds)).convert("RGB")
        leaf = ImageEnhance.Brightness(Image.open(row.path).convert("RGB")).enhance(rng.uniform(0.7, 1.3))
        oval = Image.radial_gradient("L").point(lambda level: 255 * (level < 160))
        angle = rng.uniform(0, 360)
        leaf, oval = (part.resize((side, side)).rotate(angle) for part in (leaf, oval))
        ground.paste(leaf, tuple(rng.integers(0, 256 - side, 2).tolist()), oval)
        ground.save(path := scratch / f"{row.Index}.jpg", quality=90)
        field.loc[row.Index, "path"] = str(path)
    five = field.groupby("label").head(5)
    rest, lab_rest = field.drop(five.index), leaves.drop(five.index)
    before = longleaf.train(lab, scratch / "lab", recipe=recipe)
    after = longleaf.update(before, five, scratch / "both")
    table_head("Model", "Macro-F1 in the lab", "In the field")
    for name, run in (("lab photos", before), ("and five field photos a class", after)):
        table_row(name, *(macro_f1(run, part["path"].tolist(), part["label"]) for part in (lab_rest, rest)))


def repeats(scratch, recipe):
    """Each command twice on `wild`, from an empty cache. Start-up is the same command on a few cached photos."""
    train, test = (task("wild", part) for part in ("train", "test"))
    few = frames("wild")[1].groupby("label").head(2).head(4)
    few.to_csv(scratch / "few.csv", index=False)
    commands = {
        "train": lambda photos: ["train", photos, "--recipe", recipe, "--out", scratch / "train"],
        "predict": lambda photos: ["predict", scratch / "model", photos, "--out", scratch / "answers.csv"],
        "evaluate": lambda photos: ["evaluate", scratch / "model", photos],
        "audit": lambda photos: ["audit", photos, "--out", scratch / "audit"],
    }
    table_head("Command", "First, seconds", "Again", "Start-up", "Again as a share, start-up aside")
    for name, arguments in commands.items():
        cache, photos = scratch / f"cache-{name}", train if name in ("train", "audit") else test
        first, again = (command(*arguments(photos), "--overwrite", cache=cache).seconds for _ in range(2))
        if name == "train":
            shutil.copytree(scratch / "train", scratch / "model")
        start = min(command(*arguments(scratch / "few.csv"), "--overwrite", cache=cache).seconds for _ in range(2))
        table_row(name, *(f"{seconds:.1f}" for seconds in (first, again, start)), (again - start) / (first - start))


def own_scores(scratch, recipe):
    table_head("Task", "Macro recall in the run's report", "On the test file", "Fewest photos scored in a class")
    for name in TASKS:
        train, test = frames(name)
        run = longleaf.train(train, scratch / name, recipe=recipe)
        fewest = min(row["support"] for row in run.metrics["per_class"].values())
        table_row(name, run.metrics["macro_recall"], longleaf.evaluate(run, test)["macro_recall"], fewest)


def long_photos(scratch, recipe):
    """Test photos of `wild` at one end of a photo three times as tall, beside plain grey or beside gravel."""
    train, test = frames("wild")
    run, test = longleaf.train(train, scratch / "run", recipe=recipe), test.groupby("label").head(3)
    squares = [ImageOps.fit(Image.open(path).convert("RGB"), (300, 300)) for path in test["path"]]
    rng = np.random.default_rng(0)

    def grey():
        return Image.fromarray(rng.normal(150, 6, (900, 300)).astype(np.uint8)).convert("RGB")

    def gravel():
        stones = rng.uniform(0.4, 1.5, (75, 25, 1)) * rng.normal((130, 110, 90), 6, (75, 25, 3))
        return Image.fromarray(stones.clip(0, 255).astype(np.uint8)).resize((300, 900), Image.Resampling.BICUBIC)

    photos = {"square": squares}
    for ground in (grey, gravel):
        photos[ground.__name__] = [ground() for _ in squares]
        for number, (tall, square) in enumerate(zip(photos[ground.__name__], squares, strict=True)):
            tall.paste(square, (0, 600 * (number % 2)))
    table_head("Photos", "Macro-F1", "Photos a second")
    for name, images in photos.items():
        began = time.perf_counter()
        table_row(name, macro_f1(run, images, test["label"]), f"{len(images) / (time.perf_counter() - began):.1f}")


PARTS = by_name(new_species, new_setting, repeats, own_scores, long_photos)


def main(_, parts=tuple(PARTS), recipe="default"):
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder), recipe)

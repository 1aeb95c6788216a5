"""The exported app in Chromium on one core: its size, its speed, and whether it answers as `predict` does.

It needs what the browser tests need, and Linux to hold the browser to one core. Without --model, it trains the
--recipe on `wild`. The browser gets so many --browsed test photos, and --large ones at 12 megapixels. The app's model
also answers every test photo in ONNX Runtime for Python, which is several times quicker.
"""

import os
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import psutil
from browsing import Page, chromium, hosted, runtime_folder
from PIL import ExifTags, Image
from sklearn.metrics import f1_score

import longleaf
from benchmarks.common import table_head, table_row, task, trained
from longleaf.collection import read_collection
from longleaf.encoding.integer_blocks import cpu_session
from longleaf.model.answers import PhotoPrediction
from longleaf.workflows.loaded import as_predictor

TURNS = {6: Image.Transpose.ROTATE_90, 3: Image.Transpose.ROTATE_180, 8: Image.Transpose.ROTATE_270}
UNTIL_ALL_ARE_ANSWERED = """
    const done = () => module.plants().filter((plant) => plant.answer || plant.failure).length === given[0];
    await new Promise((resume) => (done() ? resume() : module.onChange(() => done() && resume())));"""


def as_from_a_phone(source: str, target: Path, orientation: int) -> str:
    """Enlarged to 12 megapixels, given a sensor's grain, and stored on its side with the tag that says so."""
    photo = Image.open(source).convert("RGB")
    scale = (12e6 / (photo.width * photo.height)) ** 0.5
    large = np.asarray(photo.resize((round(scale * photo.width), round(scale * photo.height))), np.int16)
    grain = np.random.default_rng(0).integers(-6, 7, (*large.shape[:2], 1), np.int16)
    (tags := Image.Exif())[ExifTags.Base.Orientation] = orientation
    grainy = Image.fromarray((large + grain).clip(0, 255).astype(np.uint8))
    grainy.transpose(TURNS[orientation]).save(target, quality=92, exif=tags)
    return str(target)


class Stopwatch:
    """Seconds on the clock, and of the browser's processor time, which other programs do not lengthen."""

    def __init__(self, page: Page) -> None:
        self.driver, self.laps = psutil.Process(page.browser.service.process.pid), []

    def now(self) -> np.ndarray:
        working = sum(sum(process.cpu_times()[:4]) for process in self.driver.children(recursive=True))
        return np.array([time.perf_counter(), working])

    def __enter__(self) -> None:
        self.started = self.now()

    def __exit__(self, *_: object) -> None:
        self.laps.append(self.now() - self.started)

    def report(self, step: str) -> None:
        clock, working = zip(*self.laps, strict=True)
        table_row(step, len(clock), median(clock), max(clock), median(working), max(working))
        self.laps.clear()


def answers_of_the_app(page: Page, link: str, photos: list[str], large: list[str], timed: int) -> pd.DataFrame:
    watch, added = Stopwatch(page), []
    page.browser.set_script_timeout(3600)
    page.browser.command_executor.client_config.timeout = 3600

    def add(*files: str) -> None:
        added.extend(files)
        page.add(*files)
        page.call("notebook.js", UNTIL_ALL_ARE_ANSWERED, len(added))

    def start(step: str) -> None:
        with watch:
            page.open(link)
            page.until(lambda: page.texts("#offline") == ["Ready for use offline"], 600)
        watch.report(step)

    table_head("Step", "Times", "Median seconds", "Longest", "Median processor seconds", "Longest")
    start("First start, until ready")
    for step, files in (("A photo of at most 500 px", photos[:timed]), ("A turned photo of 12 megapixels", large)):
        for file in files:
            with watch:
                add(file)
        watch.report(step)
    if photos[timed:]:
        add(*photos[timed:])
    start(f"Start with {len(added)} entries, until ready")
    for _ in range(5):
        with watch:
            page.call("notebook.js", "await module.annotate(module.plants()[0].entries[0], {note: `${Math.random()}`})")
    watch.report("Store a change and show it")
    with watch:
        page.export("zip")
    watch.report("Export the ZIP")
    return pd.read_csv(page.export("csv"), keep_default_na=False).set_axis(added)


def answers_of_its_model(model: longleaf.Model, app: Path, photos: list[str]) -> pd.DataFrame:
    session, verdicts = cpu_session(b"".join(map(Path.read_bytes, sorted(app.glob("model-*.bin"))))), []
    for photo in photos:
        chances, strangeness, *_ = session.run(None, {"photo": np.asarray(Image.open(photo).convert("RGB"))})
        prediction = PhotoPrediction(0, "", np.log(chances.clip(1e-45)), float(strangeness))
        verdicts.append(vars(as_predictor(model).rule.verdict([prediction])))
    return pd.DataFrame(verdicts, photos)


def main(scratch, model=None, recipe="fast", browsed=520, large=40):
    test = read_collection(task("wild", "test")).to_frame().sample(frac=1, random_state=0)
    photos, labels = test["path"].tolist(), test["label"].tolist()
    model = longleaf.load(model or trained(task("wild", "train"), scratch, recipe))

    app = longleaf.export(model, scratch / "app", format="app", runtime=runtime_folder())
    table_head("The app's model, MB", "The whole app")
    table_row(*(f"{app[size] / 1e6:.1f}" for size in ("model_bytes", "bytes")))
    enlarged = [
        as_from_a_phone(photo, scratch / f"{number}.jpg", list(TURNS)[number % 3])
        for number, photo in enumerate(photos[:large])
    ]
    expected = model.predict(photos + enlarged).set_axis(photos + enlarged)
    in_python = answers_of_its_model(model, scratch / "app", photos)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with hosted(scratch / "app") as (link, _), chromium(scratch) as page:
        answers = answers_of_the_app(page, link, photos[:browsed], enlarged, timed=40)

    table_head("Photos", "Number", "Same label", "Same status", "Both", "Macro-F1 of predict", "Of the app")
    for name, found in {
        "Test photos, in Python": in_python,
        "In the browser": answers.loc[photos[:browsed]],
        "Turned, 12 megapixels": answers.loc[enlarged],
    }.items():
        right = expected.loc[found.index]
        same = found[["label", "status"]] == right[["label", "status"]]
        scores = [f1_score(labels[: len(found)], one["label"], average="macro") for one in (right, found)]
        table_row(name, len(found), *same.mean(), same.all(axis=1).mean(), *scores)

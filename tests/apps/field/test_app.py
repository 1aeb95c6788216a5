"""The exported app, in headless Chromium."""

import json
import os
import shutil
import time
from collections import Counter
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np
import onnx
import pandas as pd
import pytest
from browsing import WEBGPU, any_browser, chromium, hosted, runtime_folder
from conftest import SIZES, TINY, draw, draw_folders
from PIL import ExifTags, Image
from scipy.special import log_softmax

import longleaf
from longleaf.apps.field import phone_app, web_runtime
from longleaf.apps.field.field_page import verdict_rules
from longleaf.apps.field.signatures import signer_of
from longleaf.kinds.one_name.verdicts import ConformalPredictor
from longleaf.model.answers import PhotoPrediction
from longleaf.model.onnx_graph import onnx_bytes
from longleaf.workflows.loaded import as_predictor

READY = "Ready for use offline"


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    """With enough patches that its view takes the photo's shape."""
    return longleaf.train(photos, tmp_path_factory.mktemp("run"), recipe="fast", **TINY | {"image_size": 64})


@pytest.fixture(scope="module")
def export(run):
    """Exports the app. All share one ONNX graph, since writing it is slow; the options go into its description."""
    model = as_predictor(run)
    graph = onnx.load_from_string(onnx_bytes(model, signer_of(model)))

    def export(folder, **options):
        graph.doc_string = repr(options)
        with patch("longleaf.workflows.export.onnx_bytes", return_value=graph.SerializeToString()):
            return longleaf.export(run, folder, format="app", runtime=runtime_folder(), **options)

    return export


@pytest.fixture(scope="module")
def app(export, tmp_path_factory):
    """The app in a subfolder of what a host serves."""
    export(folder := tmp_path_factory.mktemp("site") / "my weeds")
    return folder


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Each test has a port, and so an app and a notebook, of its own."""
    with chromium(tmp_path_factory.mktemp("browser")) as page:
        yield page


def test_from_a_model_to_a_field_without_signal_and_back(app, run, new_photos, tmp_path):
    shots = [new_photos / name for name in ("red/1000.jpg", "green/1000.jpg", "blue/1000.jpg")]
    shots += sorted(draw_folders(tmp_path / "new", dict.fromkeys([*SIZES, "yellow"], 3), start=3000).glob("yellow/*"))
    with hosted(app.parent) as (address, requests), any_browser(tmp_path) as page:
        page.open(link := f"{address}my%20weeds/")
        page.until_says("#offline", READY)
        page.add(shots[0])
        page.until_settled(1)
        if page.browser.name == "chrome":
            assert page.browser.execute_cdp_cmd("Page.getInstallabilityErrors", {})["installabilityErrors"] == []
            page.browser.execute_cdp_cmd("Network.clearBrowserCache", {})
    assert all(request.startswith("GET /my%20weeds/") for request in requests)
    assert {file.suffix for file in app.rglob("[!.]*.*")} == {".bin", ".css", ".html", ".js", ".json", ".png"}
    assert requests.count("GET /my%20weeds/model-1.bin") == 1

    with any_browser(tmp_path) as page:
        page.open(f"{link}index.html")
        page.until_says("#offline", READY)
        page.add(*shots[1:])
        page.until_settled(6)
        answers = pd.read_csv(page.export("csv"))
        page.name(4, "green")
        page.name(0, "yellow", choice="New species: yellow")
        page.name(1, "Yellow", choice="yellow")
        assert page.texts("article h2")[2] == "Perhaps yellow"
        page.tap(".confirm", place=2)
        page.add(new_photos / "blue/1001.jpg")
        page.until_settled(7)
        page.name(0, "red")
        archive, rows = page.export("zip"), pd.read_csv(page.export("csv"))
    expected = longleaf.load(run).predict(shots)
    assert answers["strangeness"].tolist() == pytest.approx(expected["strangeness"].tolist(), abs=0.03)
    clear = (expected["strangeness"] - 0.5).abs() > 0.03  # at the limit, the app's rounded weights may tip it
    assert clear.sum() >= 3
    assert answers["status"][clear].tolist() == expected["status"][clear].tolist()
    assert rows["label"].tolist() == ["red", "green", "blue", "yellow", "yellow", "yellow", "red"]

    updated = longleaf.load(longleaf.update(run, archive, out=tmp_path / "updated"))
    assert Counter(updated.train_counts) - Counter(longleaf.load(run).train_counts) == {
        "green": 1,
        "yellow": 3,
        "red": 1,
    }
    assert updated.predict(draw(4000, 3))["label"][0] == "yellow"


def test_a_new_export_is_taken_only_when_whole_and_keeps_the_notebook(page, app, export, new_photos, tmp_path):
    site, red = shutil.copytree(app, tmp_path / "site"), new_photos / "red/1000.jpg"
    for file in site.rglob("*"):  # the host tells a changed file by its time, in whole seconds
        os.utime(file, (time.time() - 60,) * 2)
    with hosted(site) as (link, requests):
        page.open(link)
        page.add(red)
        page.until_settled(1)
        old_model = (site / "model-3.bin").read_bytes()
        export(site, only=["green", "blue"])
        new_model = (site / "model-3.bin").read_bytes()

        (site / "model-3.bin").write_bytes(old_model)  # an upload that is not finished
        requests.clear()
        page.open(link)
        page.until_says(".notice", "A new model was not saved. The host has another version of model-3.bin")
        page.add(red)
        page.until_settled(2)

        (site / "model-3.bin").write_bytes(new_model)
        os.utime(site / "model-3.bin", (time.time() + 60,) * 2)
        page.open(link)
        page.until_says("summary", "2 classes")
        page.until_says("#offline", READY)
        page.add(red)
        page.until_settled(3)
        rows = pd.read_csv(page.export("csv"))
    assert (rows["label"] == "red").tolist() == [True, True, False]
    assert pd.factorize(rows["model"])[0].tolist() == [0, 0, 1]
    assert "GET /runtime/ort.bin" not in requests


def test_an_app_that_would_not_open_offline_never_says_ready(page, app, tmp_path):
    site = shutil.copytree(app, tmp_path / "site")
    (site / "icons/512.png").rename(tmp_path / "icon")
    with hosted(site) as (link, _):
        page.open(link)
        page.until_says("#offline", "Not ready for use offline. The host lacks icons/512.png")
        (tmp_path / "icon").rename(site / "icons/512.png")
        page.open(link)
        page.until_says("#offline", READY)
        forget = "await (await caches.open((await caches.keys())[0])).delete(given[0], {ignoreSearch: true})"
        page.call("dom.js", forget, "model-1.bin")
        page.open(f"http://laptop.test:{urlsplit(link).port}/")
        page.until_says("#offline", "https://")
    page.open(link)
    page.until_says("#offline", "Not ready for use offline")


def test_a_large_model_is_in_4_bits_and_goes_on_when_the_gpu_fails(page, export, run, new_photos, tmp_path):
    with patch.object(phone_app, "MOST_MB", 0.99 * phone_app._megabytes(as_predictor(run).engines[0].encoder, 8)):
        export(tmp_path)
    assert b"MatMulNBits" in (tmp_path / "model-1.bin").read_bytes()
    assert max(file.stat().st_size for file in tmp_path.rglob("*")) < 25 * 2**20
    claiming = {"source": "navigator.gpu.requestAdapter = async () => ({info: {}})"}  # to the page, not to its worker
    script = page.browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", claiming)
    with hosted(tmp_path) as (link, _):
        page.open(link)
        page.browser.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", script)
        page.until(lambda: page.texts("#offline") == [READY], 90)
    assert page.call("phone-engine.js", "return module.onGpu") == WEBGPU
    if WEBGPU:
        page.browser.execute_script("""const post = Worker.prototype.postMessage;
            Worker.prototype.postMessage = function () {
                Worker.prototype.postMessage = post;
                this.onmessage({data: {error: "The GPU is lost."}});
            };""")
    page.add(new_photos / "blue/1000.jpg")
    page.until_settled(1)
    assert page.texts("li:first-child .name") == ["blue"]
    assert page.call("settings.js", "return module.recall('failed on gpu') === module.settings.app.version")
    export(tmp_path)
    assert not list(tmp_path.glob("runtime/*gpu*"))


@pytest.fixture(scope="module")
def opened(page, app):
    with hosted(app) as (link, _):
        page.open(link)
        yield page


def test_the_model_loads_in_little_memory_and_a_browser_that_computes_wrongly_is_caught(opened):
    opened.until_says("#offline", READY)
    outcomes = opened.call(
        "network.js",
        """WebAssembly.Memory = new Proxy(WebAssembly.Memory, {construct(Memory, [asked]) {
            if (asked.maximum > 4096) throw new RangeError("Out of memory");
            return new Memory(asked);
        }});
        const {app} = JSON.parse(document.querySelector("#settings").textContent);
        const load = () => module.loadNetwork(app).then(() => "loaded", String), first = await load();
        app.trial.probabilities[0] += 0.2;
        return [first, await load()];""",
    )
    assert outcomes[0] == "loaded" and "gets a known answer wrong" in outcomes[1]


def test_turned_large_and_transparent_photos_answer_as_in_predict(opened, run, tmp_path):
    upright, paths = draw(7, 1, corner=(10, 30)).resize((3000, 4000)), []
    for orientation, turn in {6: Image.Transpose.ROTATE_90, 3: Image.Transpose.ROTATE_180}.items():
        (tags := Image.Exif())[ExifTags.Base.Orientation] = orientation
        upright.transpose(turn).save(path := tmp_path / f"{orientation}.jpg", exif=tags)
        paths.append(path)
    (see_through := draw(8, 2).convert("RGBA")).paste((255, 0, 0, 0), (0, 0, 96, 30))
    see_through.save(tmp_path / "clear.png")
    (tmp_path / "text.jpg").write_text("no photo")
    paths += [tmp_path / "clear.png", tmp_path / "text.jpg"]
    opened.add(*paths)
    opened.until_settled(4)
    rows, expected = pd.read_csv(opened.export("csv")), longleaf.load(run).predict(paths)
    assert rows["label"][:3].tolist() == expected["label"][:3].tolist() and rows["status"][3] == "unreadable"
    assert rows["strangeness"][:3].tolist() == pytest.approx(expected["strangeness"][:3].tolist(), rel=0.1)


@pytest.mark.parametrize("seed", range(6))
def test_the_page_gives_the_verdicts_of_predict(opened, run, seed):
    rng, members = np.random.default_rng(seed), as_predictor(run).members
    classes = ["constructor", *"bcdefgh"]
    taxonomy = {"genus": dict(zip(classes[1:], "ppqqrrr", strict=True)), "family": dict.fromkeys(classes[:6], "f")}
    prior, allowed = rng.normal(0, seed % 2, 8), np.arange(8) != seed
    conformal = ConformalPredictor([members[0].calibration], classes, taxonomy, log_prior=prior, closed_list=seed == 4)
    if seed > 1:
        conformal.supported, conformal.threshold = True, rng.uniform(0.05, 0.4)
    conformal.knows_unknown = seed != 5
    model = as_predictor(run, pool_photos="max" if seed == 3 else "mean")
    model.classes, model.rule.conformal, model.rule.allowed = classes, conformal, allowed

    def photo():
        scores = log_softmax(np.where(allowed, rng.normal(0, rng.choice([1, 3, 8]), 8) + prior, -np.inf))
        return PhotoPrediction(0, "", scores, rng.uniform(0, 1.2) * conformal.knows_unknown)

    plants = [[photo() for _ in range(rng.integers(1, 4))] for _ in range(200)]
    outputs = [
        [{"probabilities": np.exp(one.scores).tolist(), "strangeness": one.strangeness} for one in plant]
        for plant in plants
    ]
    script = "return given[0].map((plant) => module.verdict(plant, JSON.parse(given[1])))"
    answers = opened.call("kinds/one-name.js", script, outputs, json.dumps(verdict_rules(model)))
    assert {"ok", "unsure"} <= {answer["status"] for answer in answers}
    disagreeing = 0
    for plant, answer in zip(plants, answers, strict=True):
        verdict = model.answer(plant).verdict
        alone = [model.answer([photo]).verdict for photo in plant]
        if rivals := {classes[own.candidates[0]] for own in alone if own.status == "ok"} - {answer["label"]}:
            disagreeing += 1
            assert answer["status"] != "ok" and rivals < {one["label"] for one in answer["candidates"]}
        assert (answer["sure_rank"] or "") == verdict.sure_rank
        assert [one["label"] for one in answer["candidates"]] == [classes[place] for place in verdict.candidates]
        assert (answer["status"], answer["sure_name"] or "") == (verdict.status, verdict.sure_name)
        assert answer["probability"] == pytest.approx(verdict.probabilities.max())
    assert disagreeing > 10


@pytest.mark.parametrize(("limit", "cause"), [("MOST_MB", "MB"), ("MOST_GIGAFLOPS", "operations")])
def test_a_model_too_heavy_for_a_phone_is_told_what_to_train(run, tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(phone_app, limit, 0)
    with pytest.raises(longleaf.InputError, match=f"too heavy for a phone.*{cause}.*--recipe fast"):
        longleaf.export(run, tmp_path / "app", format="app", runtime=tmp_path)
    assert not (tmp_path / "app").exists()


def test_the_runtime_is_downloaded_once_and_checked(tmp_path, monkeypatch):
    published, mirror = runtime_folder() / "node_modules/onnxruntime-web/dist", tmp_path / "mirror"
    mirror.mkdir()
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with hosted(mirror) as (address, requests):
        monkeypatch.setattr(web_runtime, "CDNS", [f"{address}blocked", address.rstrip("/")])
        for source, cause in ((None, "Cannot download .* --runtime"), (mirror, "does not hold")):
            with pytest.raises(longleaf.InputError, match=cause):
                web_runtime.runtime_files(source)
        for file in web_runtime.FILES.values():
            (mirror / file.published_as).write_text("a hotel's login page")
        for source in (None, mirror):
            with pytest.raises(longleaf.InputError, match="digest"):
                web_runtime.runtime_files(source)
        for file in web_runtime.FILES.values():
            shutil.copy(published / file.published_as, mirror)
        requests.clear()
        assert (
            web_runtime.runtime_files(None) == web_runtime.runtime_files(None) == web_runtime.runtime_files(published)
        )
    assert len(requests) == 2 * len(web_runtime.FILES)


def test_a_user_s_own_site_is_not_overwritten(run, tmp_path):
    (tmp_path / "index.html").write_text("my farm")
    with pytest.raises(longleaf.InputError, match="will not overwrite"):
        longleaf.export(run, tmp_path, format="app", runtime=tmp_path)
    assert os.listdir(tmp_path) == ["index.html"]

import html
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from browsing import WIDTH, chromium
from conftest import SIZES, TINY, draw, draw_folders
from PIL import ImageOps

import longleaf
from longleaf.cli.summaries import evaluated
from longleaf.collection import Collection
from longleaf.evaluation.class_verdicts import advise
from longleaf.evaluation.metrics import score
from longleaf.evaluation.unseen import Scored
from longleaf.kinds.one_name.score_report import write_report
from longleaf.kinds.registry import load_model

LONG = ["Tomato___Spider_mites_Two_spotted_spider_mite_on_the_underside_of_the_leaf", "Pteridium aquilinum " * 4 + "L"]


@pytest.fixture(autouse=True)
def few_resamples(run, monkeypatch):
    """No test here reads a bootstrap's interval. The shared run is made first, with all of them."""
    monkeypatch.setattr("longleaf.evaluation.metrics.RESAMPLES", 10)


def text_of(path):
    text = re.sub(r"<style>.*?</style>|<[^>]+>", "", path.read_text("utf-8"), flags=re.S)
    return " ".join(html.unescape(text).split())


def scored(answers, groups=None):
    """`answers` counts each pair of a true and a given class, such as `ab`."""
    names = sorted({*"".join(answers), "z"})
    pairs = np.repeat([[names.index(name) for name in pair] for pair in answers], list(answers.values()), axis=0)
    counts = {name: int((pairs[:, 0] == number).sum()) or 1 for number, name in enumerate(names)}
    return score(*pairs.T, counts, groups)


def write_without_photos(path, metrics):
    write_report(path, Scored(metrics, Collection.of([]), np.zeros(0, object), None), title="")


def test_a_class_is_judged_by_its_intervals():
    advice = advise(scored({"aa": 200, "bb": 3, "cc": 30, "dc": 30, "dd": 10, "ee": 2, "ea": 1})["per_class"])
    assert advice.reliable == ["a"]
    assert advice.unreliable == ["d", "c"]  # d is missed, and c's name is given to it
    assert (set(advice.undecided), advice.promising) == ({"b", "e", "z"}, ["b"])
    assert advice.to_photograph == ["z", "e", "b"]


def test_many_photos_of_a_few_plants_make_no_class_reliable():
    assert advise(scored({"aa": 100, "bb": 100})["per_class"]).reliable == ["b", "a"]
    assert advise(scored({"aa": 100, "bb": 100}, np.arange(200) // 20)["per_class"]).reliable == []


@pytest.mark.parametrize(("true_share", "wrong_verdict"), [(0.75, "reliable"), (0.85, "unreliable")])
def test_a_verdict_is_seldom_wrong(true_share, wrong_verdict):
    rng = np.random.default_rng(0)
    targets = np.repeat(np.arange(200), rng.integers(1, 60, 200))
    predictions = np.where(rng.random(len(targets)) < true_share, targets, rng.permutation(targets))
    rows = score(targets, predictions, dict.fromkeys(map(str, range(200)), 1))["per_class"].values()
    assert np.mean([row["verdict"] == wrong_verdict for row in rows]) <= 0.025


def test_the_report_and_the_summary_open_with_the_same_verdict(run, tmp_path):
    data = draw_folders(tmp_path / "data", {"red": 60, "blue": 10}, start=2000)  # blue's photos are green
    (data / "green").mkdir()
    draw(3000, 1).save(data / "green/one.jpg")
    scores = longleaf.evaluate(run, data, tmp_path / "out", against=run)
    printed = "\n".join(evaluated(scores, None))
    assert "Rely on 1 class: 'red'.\nDo not rely on 2 classes: " in printed
    assert "Photograph next: 'blue', 'green'." in printed
    page = text_of(tmp_path / "out/report.html")
    assert page.index("Rely on 1 of the 3 classes: red.") < page.index("Do not rely on 2") < page.index("Macro-F1")
    assert "blue taken for green" in page and "To compare: green one.jpg" in page
    assert "cannot tell the two models apart" in page and "cross-validation" not in page
    assert printed.startswith("The model did worse than its own report says.") and printed.partition("\n")[0] in page
    promised = np.average([run.metrics["per_class"][name]["recall"] for name in SIZES], weights=[60, 1, 10])
    assert f"It found {scores['accuracy']:.0%} of what they show, where {promised:.0%} was to be expected" in page
    assert re.search(r"blue ?10 photos here worse not judged found \d+% right \d+% ?do not rely on found 0%", page)


def test_a_model_file_alone_is_named_and_one_class_proves_no_precision(run, tmp_path):
    model = shutil.copy(run.folder / "model.safetensors", tmp_path / "june.safetensors")
    scores = longleaf.evaluate(model, draw_folders(tmp_path / "data", {"red": 20}, start=2000), tmp_path / "out")
    red, page = scores["per_class"]["red"], text_of(tmp_path / "out/report.html")
    assert red["recall"] > 0.9 and (red["precision_interval"], red["verdict"]) == (None, "undecided")
    assert f"Model june.safetensors ({load_model(run).id}) was scored on 20 photos." in page
    assert "Every photo shows 'red'." in page and "not tested" in page and "Photograph next" not in page
    assert "so the model's own report stands. It says to rely on red." in page


def test_photos_of_an_unlearned_class_count_against_ok_and_against_the_name_that_they_get(run, tmp_path):
    data = draw_folders(tmp_path / "data", {"red": 20, "green": 10}, start=2000)
    draw_folders(data, {"<i>rose": 15}, start=3000)  # which look like red
    answers = longleaf.load(run).predict(data)
    is_rose, is_ok = answers["path"].str.contains("rose"), answers["status"] == "ok"
    scores = longleaf.evaluate(run, data, tmp_path / "out")
    is_right = answers["path"].map(lambda path: Path(path).parent.name) == answers["label"]
    as_red = (answers["label"] == "red") & ~(is_rose & (answers["status"] == "unknown"))
    passed, called = (is_rose & is_ok).sum(), (is_rose & as_red).sum()
    assert passed > 5 and (scores["support"], scores["accuracy"]) == (30, is_right[~is_rose].mean())
    assert scores["trust"]["statuses"]["ok"]["accuracy"] == pytest.approx(is_right[is_ok].mean())
    assert scores["trust"]["statuses"]["ok"]["share"] == pytest.approx(is_ok.mean())
    red, page = scores["per_class"]["red"], text_of(tmp_path / "out/report.html")
    assert (red["precision"], red["verdict"]) == (is_right[as_red].mean(), "unreliable")
    assert f"never learned, and {passed} of those passed as ok. '<i>rose' was called 'red' {called} times" in page[:600]
    assert f": {(is_ok & is_right).sum()} of {is_ok.sum()} such answers" in page


def test_a_batch_that_is_unlike_the_training_photos_is_called_so(run, new_photos, tmp_path):
    (tmp_path / "red").mkdir()
    for number in range(30):
        ImageOps.invert(draw(2000 + number, 3)).point(lambda value: value // 3).save(tmp_path / f"red/{number}.png")
    assert "These photos as a whole are unlike" in "\n".join(evaluated(longleaf.evaluate(run, tmp_path), None))
    assert not longleaf.evaluate(run, new_photos)["unlike_training"]


def test_the_photos_that_changed_are_shown(run, new_photos, tmp_path):
    other = longleaf.update(run, out=tmp_path / "other", drop="blue")
    changed = longleaf.evaluate(run, new_photos, tmp_path / "out", against=other)["against"]["changed"]
    assert {photo["path"] for photo in changed} == set(map(str, new_photos.glob("blue/*")))
    assert {(photo["label"], photo["this"], photo["is_better"]) for photo in changed} == {("blue", "blue", True)}
    assert "This model does better on 6 photos" in text_of(tmp_path / "out/report.html")
    assert (tmp_path / "out/report.html").read_text("utf-8").count('alt="blue/') == 6


def test_a_weak_class_says_how_it_is_weak_and_no_range_is_rounded_up_to_the_rule(run, tmp_path):
    scores = scored({"aa": 15, "cc": 30, "dc": 30, "dd": 10, "de": 1, "ee": 40})
    write_without_photos(tmp_path / "report.html", run.metrics | scores)
    page = text_of(tmp_path / "report.html")
    assert "d has 41 training photos. It is missed: 10 of 41 found, others taken for c (30), e (1)." in page
    assert "c has 30 training photos. Its name is wrongly given: 30 times in 60, to photos of d (30)." in page
    assert "Taken for c (30), e (1)." in page and "Its name went to photos of d (30)." in page
    assert scores["per_class"]["a"]["recall_interval"][0] == pytest.approx(0.796, abs=0.001)
    assert "79–100%" in page and "80–100%" not in page
    assert "Both shares are weighted" in page and "such answers" not in page


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"strangers_ok": 0.123}, "estimates that about 12% would pass as ok"),
        ({"strangers_ok": None}, "How often is not known"),
        ({"strangers_ok": None, "doubts_strangers": False, "recipe": {"closed_list": True}}, "declared closed"),
        ({"strangers_ok": None, "doubts_strangers": False, "recipe": None}, "from before Longleaf 0.3"),
        ({"scored_on": "test"}, "the test photos, which took no part"),
        ({"scored_on": "val"}, "they set its probabilities"),
        ({"support": 11}, "40 photos that could not be scored fairly"),
        ({"support": 0, "why_unmeasured": "All are of one site."}, "relied on yet. All are of one site."),
        ({"remarks": ["Plots stay <whole>."]}, "Plots stay <whole>."),
    ],
)
def test_the_report_says_what_holds(run, tmp_path, changes, words):
    write_without_photos(tmp_path / "report.html", run.metrics | changes)
    assert words in text_of(tmp_path / "report.html")


def test_a_closed_list_is_known_to_the_report(run, new_photos):
    assert run.metrics["doubts_strangers"] and longleaf.evaluate(run, new_photos)["doubts_strangers"]
    assert not longleaf.evaluate(run, new_photos, closed_list=True)["doubts_strangers"]


@pytest.mark.parametrize("classes", [500, 10_000])
def test_many_classes_give_a_short_verdict_and_a_small_file(run, tmp_path, classes):
    rng, names = np.random.default_rng(0), [f"Genus species{number}x" for number in range(classes)]
    targets = np.repeat(np.arange(classes), np.resize([30, 2, 4, 3], classes))
    predictions = np.where(rng.random(len(targets)) < np.resize([1, 0.2, 0.9], classes)[targets], targets, 1)
    scores = score(targets, predictions, dict.fromkeys(names, 30))
    write_without_photos(tmp_path / "report.html", run.metrics | scores)
    page = text_of(tmp_path / "report.html")
    assert page.index("Over all classes") < 2000
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
    assert len(set(re.findall(r"species\d+x", page))) >= 500


def test_after_an_update_no_picture_is_broken_or_of_another_photo(tmp_path, monkeypatch):
    photos = draw_folders(tmp_path / "photos", {"red": 10, "green": 10})
    draw(99, 0).save(photos / "green/mislabelled.jpg")
    run = longleaf.train(photos, tmp_path / "run", recipe="fast", **TINY)
    shutil.rmtree(photos / "red")
    draw(98, 2).save(photos / "green/mislabelled.jpg")

    def pictures(folder):
        return re.findall(r'<img src="(.*?)"', (folder / "report.html").read_text())

    assert pictures(longleaf.update(run, out=tmp_path / "cached").folder) == pictures(run.folder) != []
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path / "empty cache"))
    bare = longleaf.update(run, out=tmp_path / "bare").folder
    assert pictures(bare) == []
    assert "green taken for red 1 time The mistaken photos are no longer" in text_of(bare / "report.html")


def test_a_run_is_written_without_matplotlib():
    check = "import sys, longleaf.workflows.update; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_every_report_fits_a_phone(tmp_path):
    photos = draw_folders(tmp_path / "photos", dict.fromkeys(LONG, 10))
    draw(99, 0).save(photos / LONG[1] / f"{'mislabelled_' * 9}.jpg")
    shutil.copy(photos / LONG[0] / "0.jpg", photos / LONG[1] / "conflict.jpg")
    (photos / LONG[0] / f"{'empty_' * 20}.jpg").touch()
    frozen = {"recipe": "fast", **TINY}
    run = longleaf.train(photos, tmp_path / "train", **frozen)
    new = draw_folders(tmp_path / "new", dict.fromkeys([*LONG[::-1], LONG[0] + "_unknown"], 2), start=500)
    longleaf.evaluate(run, new, tmp_path / "evaluate", against=run, must_find=LONG)
    longleaf.audit(photos, tmp_path / "audit", **TINY)
    longleaf.compare(photos, tmp_path / "frozen", arms=["class_layer_penalty=0.123456789"], seeds=2, **frozen)
    longleaf.compare(photos, tmp_path / "mixed", arms=["optimiser=adamw"], seeds=1, epochs=2, **frozen)

    frozen_page, mixed_page = (text_of(tmp_path / name / "report.html") for name in ("frozen", "mixed"))
    assert "No arm was tuned" in frozen_page and "Learning curves" not in frozen_page and "Steps" not in frozen_page
    assert "Not tuned: " in mixed_page and "Learning curves" in mixed_page and "not reached" not in mixed_page
    measure = """
        document.querySelectorAll("details").forEach((details) => (details.open = true));
        const spilling = [...document.querySelectorAll("th, td")].filter((cell) => cell.scrollWidth > cell.clientWidth);
        const broken = [...document.images].filter((image) => !image.naturalWidth);
        return [document.documentElement.scrollWidth, spilling.map((cell) => cell.textContent), broken.length];"""
    with chromium(tmp_path) as page:
        for report in [*tmp_path.glob("*/report.html"), *tmp_path.glob("mixed/runs/*/report.html")]:
            page.browser.get(report.as_uri())
            assert page.browser.execute_script(measure) == [WIDTH, [], 0], report

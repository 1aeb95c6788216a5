"""Cover through the whole loop."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from browsing import chromium
from conftest import TINY, same_weights
from drawn_fields import NAMES, SIZE, clicks, field, fields
from PIL import Image
from serving import serving
from typer.testing import CliRunner

import longleaf
from longleaf.cli.commands import app
from longleaf.collection.marks import UNMARKED
from longleaf.estimators import decoder
from longleaf.kinds.cover import cover_fit, examples
from longleaf.kinds.cover.features import Features
from longleaf.workflows.loaded import as_predictor

CLASSES = sorted(NAMES)
QUICK = {"recipe": "fast", "patch_span": 8, **TINY}


@pytest.fixture(scope="module", autouse=True)
def short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "_STEPS_FROM_POINTS", 25)
        patch.setattr(examples, "_UNMARKED_PIXELS", 1000)
        patch.setattr(decoder, "_CROP", 3)
        patch.setattr(cover_fit, "_FOLDS", 2)
        yield


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    fields(folder := tmp_path_factory.mktemp("old"), range(8))
    return folder


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return fields(tmp_path_factory.mktemp("new"), range(100, 104))


@pytest.fixture(scope="module")
def run(old, tmp_path_factory):
    return longleaf.train(old / "masks.csv", tmp_path_factory.mktemp("run"), **QUICK)


def truth_of(table):
    return np.array([CLASSES.index(name) for name in NAMES])[np.array([Image.open(mask) for mask in table["mask"]])]


def test_masks_give_maps_and_cover_that_agree(old, run, new, tmp_path):
    assert (run.metrics["kind"], run.metrics["support"]) == ("cover", 8) and run.metrics["mean_iou"] > 0.7
    answers = longleaf.load(run).predict(new["path"], maps=tmp_path)
    maps = np.array([Image.open(tmp_path / f"{seed}.png") for seed in range(100, 104)])
    assert pd.read_csv(tmp_path / "legend.csv")["label"][:3].tolist() == CLASSES
    assert (maps == truth_of(new)).mean() > 0.95 and set(answers["status"]) == {"ok"}
    for place, name in enumerate(CLASSES):
        assert answers[f"cover_{name}"].tolist() == pytest.approx(100 * (maps == place).mean((1, 2)), abs=1e-3)

    rest = longleaf.load(run).predict(new["path"], leave_out="Soil")
    plants = answers["cover_crop"] + answers["cover_weed"]
    assert "cover_soil" not in rest and set(rest["label"]) == {"crop"}
    assert rest["cover_weed"].tolist() == pytest.approx(100 * answers["cover_weed"] / plants, abs=1e-2)

    scores = longleaf.evaluate(run, new, tmp_path / "scores", legend=old / "legend.csv")
    said, true = maps == 2, truth_of(new) == 2
    assert scores["per_class"]["weed"]["iou"] == pytest.approx((said & true).sum() / (said | true).sum())
    error = np.abs(said.sum((1, 2)) - true.sum((1, 2))).sum() / true.sum()
    assert scores["per_class"]["weed"]["cover_error"] == pytest.approx(error)
    assert "Measured against true cover" in (tmp_path / "scores" / "report.html").read_text("utf-8")
    iou = scores["held_up"]["scores"]["iou"]
    assert (iou["earlier"], iou["now"]) == pytest.approx((run.metrics["mean_iou"], scores["mean_iou"]))


def test_a_seed_repeats_the_fits_that_ran_side_by_side(old, run, tmp_path):
    again = longleaf.train(old / "masks.csv", tmp_path, **QUICK)
    first, second = (as_predictor(one).members[0].network for one in (run, again))
    assert all(first[name].equal(second[name]) for name in first)
    assert again.metrics["mean_iou"] == run.metrics["mean_iou"]


def test_the_masks_with_the_rare_class_also_teach_upside_down():
    upright, turned = (Features(torch.zeros(2, 2, 3), torch.full((32, 32, 3), shade)) for shade in (0, 1))
    plain, rich, unmarked = np.zeros((3, 16, 16), np.uint8)
    rich[0, :2], unmarked[1:] = 1, UNMARKED
    cells = [plain, unmarked, rich, plain]
    marked = {10 + row: examples.Example(upright, one, np.empty((0, 3)), row) for row, one in enumerate(cells)}
    assert examples.worth_turning(marked, 2) == [12] and not examples.worth_turning({11: marked[11]}, 2)
    _, second = examples._paintings([replace(marked[12], upside_down=turned)], 2)
    assert second.pixels.all() and second.cells.nonzero().tolist() == [[15, 14], [15, 15]]


def test_points_give_a_model_whose_report_says_what_it_cannot_know(old, new, tmp_path):
    points = clicks(pd.read_csv(old / "masks.csv"), 3)
    points.loc[0, "label"] = "weed"  # a slip
    run = longleaf.train(points, tmp_path / "run", **QUICK)
    assert "mean_iou" not in run.metrics and run.metrics["right_at_points"] > 0.8
    assert "The error in cover is not known" in (run.folder / "report.html").read_text("utf-8")
    answers = longleaf.load(run).predict(new["path"])
    assert answers["cover_weed"].tolist() == pytest.approx(100 * (truth_of(new) == 2).mean((1, 2)), abs=1.5)


def test_one_photo_is_enough_to_learn_but_not_to_score(old, tmp_path):
    run = longleaf.train(clicks(pd.read_csv(old / "masks.csv")[:1], 4), tmp_path, **QUICK)
    assert not run.metrics["support"] and "not measured" in (tmp_path / "report.html").read_text("utf-8")


def test_frames_of_one_film_are_never_scored_against_each_other(old, tmp_path):
    table = pd.read_csv(old / "masks.csv")
    table["path"] = [shutil.copy(path, tmp_path / f"GX01_frame{20 * n}.png") for n, path in enumerate(table["path"])]
    run = longleaf.train(table[:6], tmp_path / "run", legend=old / "legend.csv", **QUICK)
    assert run.metrics["support"] == 0
    with pytest.raises(longleaf.InputError, match="same burst as a training photo"):
        longleaf.evaluate(run, table[6:], legend=old / "legend.csv")


def test_what_is_unlike_the_training_photos_is_not_measured(run, tmp_path):
    stripes = np.where(np.arange(SIZE[0])[:, None] % 6 < 3, (20, 40, 250), (250, 250, 250)).astype(np.uint8)
    whole, part = np.tile(stripes, (SIZE[1], 1, 1)), np.array(field(200)[0])
    part[:, :16] = whole[:, :16]
    answers = longleaf.load(run).predict([whole, part], maps=tmp_path)
    assert answers["status"].tolist() == ["unknown", "unsure"] and np.isnan(answers["cover_crop"][0])
    unknown = np.array(Image.open(tmp_path / "photo 2.png")) == 255
    assert unknown[:, :16].all() and not unknown[:, 56:].any()
    assert answers["unmeasured"][1] == pytest.approx(100 * unknown.mean(), abs=1e-3)


def test_a_photo_of_another_size_is_mapped_at_its_own(run, tmp_path):
    photo, mask = field(201)
    wider, wider_mask = field(202, (480, 320))
    longleaf.load(run).predict([photo.resize((384, 256)), wider], maps=tmp_path)
    for number, truth in enumerate([mask.resize((384, 256), Image.Resampling.NEAREST), wider_mask], 1):
        places = np.array([CLASSES.index(name) for name in NAMES])[np.array(truth)]
        assert (np.array(Image.open(tmp_path / f"photo {number}.png")) == places).mean() > 0.93


def test_update_adds_marks_without_the_old_photos_and_a_repeat_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_STEPS_FROM_POINTS", 2)
    table = fields(tmp_path / "old", range(4))
    first = longleaf.train(tmp_path / "old" / "masks.csv", tmp_path / "1", **QUICK)
    again = longleaf.update(first, tmp_path / "old" / "masks.csv", tmp_path / "2")
    assert same_weights(first, again) and "0 photos added" in again.metrics["remarks"][0]

    points = clicks(pd.concat([table[:1], fields(tmp_path / "new", [9])]), 2)
    for path in table["path"][1:]:
        (tmp_path / "old" / "photos" / path).unlink()
    third = longleaf.update(again, points, tmp_path / "3", rename="weed=thistle")
    assert longleaf.load(third).train_counts == {"crop": 5, "soil": 5, "thistle": 5}
    assert third.metrics["masks"] == 4 and third.metrics["per_class"]["thistle"]["points"] == 4
    assert longleaf.load(longleaf.update(third, points, tmp_path / "4", drop="crop")).classes == ["soil", "thistle"]


def test_onnx_gives_the_same_maps_of_one_tile_or_several(run, tmp_path):
    import onnxruntime

    longleaf.export(run, tmp_path / "model.onnx")
    session, predictor = onnxruntime.InferenceSession(tmp_path / "model.onnx"), as_predictor(run)
    for size in (SIZE, (300, 50), (270, 530)):
        photo = field(203, size)[0]
        probabilities, strangeness = session.run(None, {"photo": np.array(photo)})
        numbers = np.where(strangeness > 1, -1, probabilities.argmax(0))
        assert (numbers == predictor.map(photo, 8).numbers(size)).mean() > 0.99


def test_the_command_takes_a_folder_of_photos_and_masks(old, run, new, tmp_path):
    arguments = ["predict", run.folder, old, "--leave-out", "soil", "--out", tmp_path / "answers.csv"]
    printed, answers = CliRunner().invoke(app, list(map(str, arguments))).output, pd.read_csv(tmp_path / "answers.csv")
    assert len(answers) == 8 and f"{answers['cover_weed'].mean():.1f}%" in printed and "soil" not in printed
    new.to_csv(tmp_path / "new.csv", index=False)
    arguments = ["evaluate", run.folder, tmp_path / "new.csv", "--legend", old / "legend.csv", "--against", run.folder]
    printed = CliRunner().invoke(app, list(map(str, arguments))).output
    assert "Mean IoU" in printed and "noise" in printed


def test_serve_shows_and_exports_the_cover_of_predict(run, new, tmp_path):
    (tmp_path / "text.jpg").write_text("no photo")
    with serving(run) as port, chromium(tmp_path) as page:
        page.open(f"http://127.0.0.1:{port}/")
        page.add(tmp_path / "text.jpg", new["path"][0])
        page.until_settled(2)
        assert page.texts("article h2")[0] == "mostly soil" and sorted(page.texts(".name")) == CLASSES
        assert not any(one.is_displayed() for one in page.all(".confirm, .correct, #open-counts"))
        exported = pd.read_csv(page.export("csv"))
        page.tap(".more")
        page.until(lambda: page.all(".heat-map img")[0].get_property("naturalWidth"))
    covers = [f"cover_{name}" for name in CLASSES]
    expected = longleaf.load(run).predict(new["path"][0])[covers]
    assert exported.loc[1, covers].tolist() == pytest.approx(expected.loc[0].tolist(), abs=0.5)


def test_what_does_not_apply_is_refused_with_the_cause(old, run, new, photos, tmp_path):
    for call, cause in [
        (lambda: longleaf.export(run, tmp_path / "app", format="app"), "The app is for .* serve"),
        (lambda: longleaf.explain(run, new["path"], tmp_path / "heat"), "explain is for"),
        (lambda: longleaf.find(run, new["path"], label="weed"), "find is for"),
        (lambda: longleaf.load(run, run), "answers alone"),
        (lambda: longleaf.load(run).predict(new["path"], must_find="weed"), "--must-find is for"),
        (lambda: longleaf.load(run).predict(new["path"], leave_out=NAMES), "nothing is left"),
        (lambda: longleaf.audit(old / "masks.csv", tmp_path / "audit"), "needs a label for each photo"),
        (lambda: longleaf.update(run, photos, tmp_path / "next"), "masks or points"),
        (lambda: longleaf.train([old / "masks.csv", photos], tmp_path / "mixed"), "Give one kind"),
        (lambda: longleaf.train(clicks(new, 2).query("label == 'weed'"), tmp_path / "one"), "at least two classes"),
    ]:
        with pytest.raises(longleaf.InputError, match=cause):
            call()


def test_mean_cover_is_estimated_with_checked_masks_and_without(old, run, new):
    truth = truth_of(new)
    weeds = ((truth == 2).sum((1, 2)) / (truth != 1).sum((1, 2))).mean()
    alone = longleaf.estimate(run, new["path"], leave_out="soil").set_index("label")
    assert list(alone.index) == ["crop", "weed"] and alone["estimate"]["weed"] == pytest.approx(weeds, abs=0.05)
    assert alone["low"]["weed"] < alone["estimate"]["weed"] < alone["high"]["weed"]
    checks = longleaf.estimate(run, new["path"], draw=4).merge(new, on="path")
    checked = longleaf.estimate(run, new["path"], checks=checks, legend=old / "legend.csv", leave_out="soil")
    assert checked.iloc[1][["estimate", "low", "high"]].tolist() == pytest.approx([weeds] * 3, abs=1e-5)

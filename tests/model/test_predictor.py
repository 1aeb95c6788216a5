import dataclasses
import io
import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import FORMAT_1, TINY, command, command_json, draw
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import longleaf
from longleaf.kinds.one_name.verdicts import pool, probabilities
from longleaf.kinds.registry import load_model, predictor_of
from longleaf.model.answers import PhotoPrediction
from longleaf.workflows.loaded import as_predictor


def test_predict_and_evaluate_agree(run, new_photos, tmp_path):
    answers = longleaf.load(run).predict(new_photos)
    assert list(answers)[:4] == ["path", "label", "probability", "status"]
    longleaf.predict(run, new_photos, tmp_path / "answers.csv")
    assert pd.read_csv(tmp_path / "answers.csv")["label"].tolist() == answers["label"].tolist()
    scores = longleaf.evaluate(run, answers.assign(checked="yes"))
    assert (scores["photos"], scores["accuracy"]) == (18, 1)


def test_the_model_file_alone_predicts_offline_and_without_the_slow_imports_of_training(run, new_photos, tmp_path):
    words = ["predict", shutil.copy(run.folder / "model.safetensors", tmp_path), new_photos]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "none"), "HF_HUB_CACHE": str(tmp_path / "none")}
    done = command(*words, afresh=True, env=os.environ | offline | {"PYTHONPROFILEIMPORTTIME": "1"})
    labels = longleaf.load(run).predict(new_photos)["label"].tolist()
    assert pd.read_csv(io.StringIO(done.stdout))["label"].tolist() == labels
    assert [json.loads(line)["label"] for line in command(*words, "--format", "jsonl").stdout.splitlines()] == labels
    slow = r"torch|sklearn|matplotlib|openpyxl|scipy\.(?:linalg|sparse|special|optimize|fft)"
    assert set(re.findall(rf"^import time:.*\| +({slow})\b", done.stderr, re.M)) == {"torch"}


def test_format_1_keeps_loading(tmp_path):
    expected = json.loads(FORMAT_1.with_suffix(".json").read_text())
    for colour, name in enumerate(["red", "green", "blue"]):
        (tmp_path / name).mkdir()
        draw(1000, colour).save(tmp_path / name / "new.png")
    answers = longleaf.load(FORMAT_1, device="cpu").predict(tmp_path)
    assert answers["label"].tolist() == expected["labels"]
    assert answers["probability"].tolist() == pytest.approx(expected["probabilities"], abs=0.02)
    assert answers["strangeness"].tolist() == pytest.approx(expected["strangeness"], rel=0.05)
    assert answers["sure_name"].tolist() == expected["sure_names"]
    draw(0).rotate(90).crop((2, 3, 94, 95)).save(tmp_path / "red" / "copy-of-a-training-photo.png")
    assert longleaf.evaluate(FORMAT_1, tmp_path)["left_out_as_seen"] == 1


def test_files_that_are_no_model(run, tmp_path):
    source, path = run.folder / "model.safetensors", tmp_path / "m.safetensors"
    path.write_bytes(source.read_bytes()[:5000])
    with pytest.raises(longleaf.InputError, match="not a Longleaf model"):
        longleaf.load(path)
    with safe_open(source, "pt") as file:
        save_file(load_file(source), path, file.metadata() | {"format_version": "99"})
    with pytest.raises(longleaf.InputError, match="Upgrade"):
        longleaf.load(path)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.95])
def test_a_model_with_4_kb_zeroed_is_refused(run, tmp_path, share):
    data = bytearray((run.folder / "model.safetensors").read_bytes())
    data[int(share * len(data)) : int(share * len(data)) + 4096] = bytes(4096)
    (tmp_path / "m.safetensors").write_bytes(data)
    with pytest.raises(longleaf.InputError, match="damaged"):
        longleaf.load(tmp_path / "m.safetensors")


def test_a_changed_class_name_is_refused(run, tmp_path):
    (tmp_path / "m.safetensors").write_bytes(
        (run.folder / "model.safetensors").read_bytes().replace(b"green", b"greem")
    )
    with pytest.raises(longleaf.InputError, match="checksum"):
        longleaf.load(tmp_path / "m.safetensors")


def test_unreadable_photos_get_a_row(run, new_photos, tmp_path):
    (tmp_path / "bad.jpg").write_text("no photo")
    answers = longleaf.load(run).predict(
        [tmp_path / "bad.jpg", new_photos / "red/1000.jpg"], top_k=9, all_probabilities=True, embeddings=True
    )
    assert (answers["status"] == "unreadable").tolist() == [True, False]
    row = answers.iloc[1]
    assert row["probability"] == row["p_red"] >= row["probability_2"] >= row["probability_3"]
    assert row[["p_red", "p_green", "p_blue"]].sum() == pytest.approx(1, abs=1e-5)
    assert row.filter(like="embedding_").notna().sum() == 3 * 3 * 64


def test_predict_overwrites_only_earlier_answers(run, new_photos, tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\n")
    for target in (tmp_path / "labels.csv", new_photos / "red/1000.jpg", run.folder / "model.safetensors"):
        with pytest.raises(longleaf.InputError, match="will not overwrite"):
            longleaf.predict(run, new_photos, target, format="csv")
    for name in ("a.csv", "a.jsonl", "a.txt") * 2:
        assert longleaf.predict(run, new_photos, tmp_path / name)["photos"] == 18


def test_evaluate_leaves_out_what_was_learned_and_matches_by_name(run, photos, new_photos, tmp_path):
    shutil.copytree(new_photos / "red", tmp_path / "RED")
    shutil.copytree(new_photos / "blue", tmp_path / "violet")
    shutil.copy(photos / "red/0.jpg", tmp_path / "RED/renamed.jpg")
    scores = longleaf.evaluate(run, tmp_path, tmp_path / "report")
    assert (scores["photos"], scores["left_out_as_seen"], scores["unknown_labels"]) == (6, 1, {"violet": 6})
    assert scores["per_class"]["red"]["recall"] == 1
    assert scores["per_class"]["blue"]["f1"] is None
    assert "violet" in (tmp_path / "report/report.html").read_text()
    with pytest.raises(longleaf.InputError, match="51 × the model learned from it"):
        longleaf.evaluate(run, photos)


def test_pooling_on_a_worked_example():
    # Two models by two photos by two classes.
    scores = np.log([[[0.9, 0.1], [0.5, 0.5]], [[0.4, 0.6], [0.2, 0.8]]])
    assert probabilities(pool(pool(scores, "max"), "max")) == pytest.approx([9 / 17, 8 / 17])
    assert probabilities(pool(pool(scores, "mean"), "max")) == pytest.approx(
        np.array([0.6, 0.4**0.5]) / (0.6 + 0.4**0.5)
    )
    roots = np.array([0.036, 0.024]) ** 0.25
    assert probabilities(pool(pool(scores, "mean"), "mean")) == pytest.approx(roots / roots.sum())


@given(st.integers(1, 4), st.integers(2, 6), st.integers(0, 999))
def test_mean_pooling_equals_pooling_logits(models, classes, seed):
    logits = torch.from_numpy(np.random.default_rng(seed).normal(0, 5, (models, classes)))
    assert probabilities(pool(logits.log_softmax(1).numpy(), "mean")) == pytest.approx(
        logits.mean(0).softmax(0).numpy()
    )


def test_an_ensemble_is_aligned_by_name(run, new_photos):
    first, turned = load_model(run), load_model(run)
    turned.novelty.means, turned.novelty.slack = turned.novelty.means.flip(0), turned.novelty.slack.flip(0)
    turned.head.weight, turned.head.bias = turned.head.weight.flip(0), turned.head.bias.flip(0)
    turned = dataclasses.replace(turned, train_counts=dict(reversed(first.train_counts.items())))
    pd.testing.assert_frame_equal(
        longleaf.Model(predictor_of([first, turned])).predict(new_photos),
        longleaf.Model(predictor_of([first])).predict(new_photos),
        atol=1e-4,
    )
    with pytest.raises(longleaf.InputError, match="only model 1 knows 'blue'; only model 2 knows 'pink'"):
        longleaf.Model(
            predictor_of([first, dataclasses.replace(first, train_counts={"pink": 1, "green": 1, "red": 1})])
        )


def test_a_plant_whose_photos_clearly_disagree_is_never_ok(run):
    model = longleaf.load(run, closed_list=True)
    as_predictor(model).rule.conformal.threshold = 0.3
    as_predictor(model).rule.conformal.taxonomy = {"genus": dict.fromkeys(model.classes, "Poa")}

    def verdict(*chances, strangeness=0.1):
        photos = [PhotoPrediction(row, "", np.log(one), strangeness) for row, one in enumerate(chances)]
        found = as_predictor(model).answer(photos).verdict
        return found.status, found.candidates, found.sure_name

    first, second, third, torn = [1, 1e-9, 1e-9], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9], [0.1, 0.5, 0.4]
    assert verdict(first, first, torn) == ("ok", [0], model.classes[0])
    assert verdict(first, third, first, second, third) == ("unsure", [0, 2, 1], "Poa")
    assert verdict(first, second, strangeness=2) == ("unknown", [0], "")


def test_observations_and_the_run_file(run, photos, new_photos, tmp_path):
    other = longleaf.train(photos, tmp_path / "other", recipe="fast", **TINY | {"image_size": 48, "seed": 1})
    (tmp_path / "bad.jpg").touch()
    paths = [
        *(new_photos / name for name in ("red/1000.jpg", "green/1000.jpg", "red/1001.jpg", "blue/1000.jpg")),
        tmp_path / "bad.jpg",
    ]
    table = pd.DataFrame({"path": paths, "label": ["red", "blue", "red", "red", "red"], "observation": [7, 8, 7, 7, 9]})
    singles = [
        longleaf.load(model).predict(paths[:4], all_probabilities=True)[["p_blue", "p_green", "p_red"]]
        for model in (run, other)
    ]
    expected = np.sqrt(singles[0] * singles[1]).iloc[[0, 2, 3]].prod() ** (1 / 3)
    answers = longleaf.load(run, other).predict(table)
    assert answers["path"].tolist() == list(map(str, paths))
    assert answers.loc[3, ["label", "photo_label"]].tolist() == ["red", "blue"]
    assert answers.at[3, "probability"] == pytest.approx(expected["p_red"] / expected.sum(), abs=0.01)

    longleaf.predict([run, other], table, tmp_path / "run.txt")
    lines = [line.split(";") for line in (tmp_path / "run.txt").read_text().splitlines()]
    assert [(line[0], line[3]) for line in lines] == [(name, rank) for name in "78" for rank in "123"]
    assert (lines[0][1], lines[3][1]) == ("red", "green")
    assert {line[1] for line in lines[:3]} == {"red", "green", "blue"}

    scores = longleaf.evaluate([run, other], table)
    rank_of_blue = next(int(line[3]) for line in lines[3:] if line[1] == "blue")
    assert (scores["top1"], scores["top3"], scores["mrr"]) == pytest.approx((1 / 3, 2 / 3, (1 + 1 / rank_of_blue) / 3))


def test_photos_in_memory_get_the_answer_of_their_file(run, tmp_path):
    model, path = longleaf.load(run), tmp_path / "green.png"
    draw(1000, 1).save(path)
    expected, image = model.embed(path)[0], Image.open(path)
    turned = image.transpose(Image.Transpose.ROTATE_90)
    turned.getexif()[ExifTags.Base.Orientation] = 6
    kinds = [image, np.asarray(image), path.read_bytes(), image.convert("RGBA"), turned, io.BytesIO(path.read_bytes())]
    assert model.embed([*kinds, path]) == pytest.approx(np.tile(expected, (7, 1)), abs=0.02)
    for photo in (*kinds[:3], np.asarray(image)[None], (one for one in [image])):
        assert model.predict(photo)[["path", "label"]].to_numpy().tolist() == [["photo 1", "green"]]
    assert model.predict([b"", b"text", image])["problem"].tolist()[:2] == ["empty file", "not a photo"]
    assert np.isnan(model.embed([b"text", image])).all(1).tolist() == [True, False]


@pytest.mark.parametrize("photo", [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), [b"x", 3], 3, None, [3]])
def test_what_is_no_photo_is_named(run, photo):
    with pytest.raises(longleaf.InputError, match="A photo"):
        longleaf.load(run).predict(photo)


def test_a_training_photos_group_is_not_scored_in_another_split(photos, tmp_path):
    rows = [
        (photos / name / f"{n}.jpg", name, "train" if n < 5 else "test", f"{name}{0 if n in (5, 6) else n}")
        for name in ("red", "green")
        for n in range(8)
    ]
    table = pd.DataFrame(rows, columns=["path", "label", "split", "group"])
    scores = longleaf.evaluate(longleaf.train(table, tmp_path, recipe="fast", **TINY), table, split="test")
    assert (scores["photos"], scores["left_out_as_seen"], len(scores["skipped"])) == (2, 4, 4)


def test_two_models_are_compared_on_photos_that_neither_has_seen(run, photos, new_photos, tmp_path):
    shutil.copytree(photos / "red", tmp_path / "old/crimson")
    shutil.copytree(photos / "green", tmp_path / "old/green")
    shutil.copy(new_photos / "green/1000.jpg", tmp_path / "old/green/seen.jpg")
    other = longleaf.train(tmp_path / "old", tmp_path / "other", recipe="fast", **TINY)
    flags = ["--against", other.folder, "--rename", "crimson=red", "--out", tmp_path / "out"]
    scores = command_json("evaluate", run.folder, new_photos, *flags)
    against = scores["against"]
    assert (scores["photos"], against["only_this_right"], against["only_other_right"]) == (17, 6, 0)
    assert against["differences"]["accuracy"]["difference"] == pytest.approx(6 / 17)
    assert against["differences"]["macro_f1"]["verdict"] == "better"
    same = longleaf.evaluate(run, new_photos, against=run)["against"]["differences"]["macro_f1"]
    assert (same["difference"], same["verdict"]) == (0, "noise")

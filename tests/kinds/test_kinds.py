"""Several names and grades through the whole loop."""

import numpy as np
import pandas as pd
import pytest
from conftest import TINY
from drawn_leaves import leaves
from PIL import Image
from sklearn.metrics import cohen_kappa_score, f1_score
from typer.testing import CliRunner

import longleaf
from longleaf.cli.commands import app
from longleaf.collection import read_collection
from longleaf.kinds.grade.grade_rule import GradeRule
from longleaf.model.answers import PhotoPrediction
from longleaf.workflows.loaded import as_predictor

WORDS = ["none", "low", "mid", "high"]


def lists_of(table):
    return ["|".join(name for name in ("blue", "red") if row[name]) for _, row in table.iterrows()]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return leaves(tmp_path_factory.mktemp("old"), range(96)).drop(columns="plot")


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return leaves(tmp_path_factory.mktemp("new"), range(1200, 1236))


@pytest.fixture(scope="module")
def spots(old, tmp_path_factory):
    return longleaf.train(old, tmp_path_factory.mktemp("spots"), recipe="fast", **TINY)


@pytest.fixture(scope="module")
def grades(old, tmp_path_factory):
    return longleaf.train(old, tmp_path_factory.mktemp("grades"), ordered=True, recipe="fast", **TINY)


def test_several_names_are_answered_counted_and_sorted(spots, new, tmp_path):
    assert spots.metrics["kind"] == "several names" and spots.metrics["macro_f1"] > 0.9
    assert spots.metrics["support"] == 96 and longleaf.load(spots).train_counts == {"blue": 32, "red": 48}
    options = {"all_probabilities": True, "counts": tmp_path / "counts.csv", "count_by": "class"}
    answers = longleaf.load(spots).predict(new[["path"]], sort_into=tmp_path / "sorted", **options)
    labels = answers["label"].fillna("")
    assert (labels == lists_of(new)).mean() > 0.9 and (answers["p_red"] + answers["p_blue"]).max() > 1.5
    counts = pd.read_csv(tmp_path / "counts.csv", index_col="label")[["ok", "unsure"]].sum(axis=1)
    known = labels[answers["status"] != "unknown"]
    assert counts["red"] == known.str.contains("red").sum() and counts["(none)"] == (known == "").sum()
    assert len(list((tmp_path / "sorted").rglob("*.png"))) == 36
    assert set(longleaf.load(spots, only=["red"]).predict(new["path"])["label"].fillna("")) == {"", "red"}


def test_evaluate_gives_scikit_learns_scores_and_leaves_out_what_was_learned(spots, grades, old, new, tmp_path):
    both, sought = pd.concat([new, old[:5]]).drop(columns="plot"), {"must_find": "blue", "against": spots}
    scores = longleaf.evaluate(spots, both, tmp_path / "spots", **sought)
    given = longleaf.load(spots).predict(new["path"])["label"].fillna("").str.get_dummies()
    assert scores["macro_f1"] == pytest.approx(f1_score(new[["blue", "red"]], given, average="macro"))
    assert scores["left_out_as_seen"] == 5 and scores["must_find"]["found"] > 0.9
    assert scores["against"]["differences"]["macro_f1"]["verdict"] == "noise" and not scores["against"]["changed"]
    assert scores["held_up"]["change"] != "worse" and list(scores["held_up"]["scores"]) == ["recall", "false_alarms"]

    noisy = new.assign(severity=np.where(new.index % 5, new["severity"], 3 - new["severity"]))
    scores = longleaf.evaluate(grades, noisy, tmp_path / "grades", must_find="3", against=grades)
    given = longleaf.load(grades).predict(new["path"])["label"].astype(int)
    assert scores["kappa"] == pytest.approx(cohen_kappa_score(noisy["severity"], given, weights="quadratic"))
    assert scores["mean_error"] == pytest.approx((noisy["severity"] - given).abs().mean())
    report = (tmp_path / "grades" / "report.html").read_text("utf-8")
    assert "Weighted kappa" in report and "Against the other" in report and "species" not in report
    error = scores["held_up"]["scores"]["mean_error"]
    assert error["now"] == pytest.approx(scores["mean_error"]) and error["now"] > error["earlier"]


def test_a_list_with_an_unlearned_name_counts_against_ok_and_changed_lists_are_named(spots, new, tmp_path):
    table = pd.DataFrame({"path": new["path"], "label": lists_of(new)})
    red_alone = longleaf.update(spots, out=tmp_path / "red", drop="blue")
    answers, scores = longleaf.load(red_alone).predict(new["path"]), longleaf.evaluate(red_alone, table)
    is_ok, is_right = answers["status"] == "ok", answers["label"].fillna("") == table["label"]
    assert scores["trust"]["statuses"]["ok"]["accuracy"] == pytest.approx(is_right[is_ok].mean()) != 1
    assert sum(row["support"] for row in scores["untrained"].values()) == new["blue"].sum()
    changed = longleaf.evaluate(spots, table, against=red_alone)["against"]["changed"]
    better = {photo["path"] for photo in changed if photo["is_better"]}
    assert len(better) > 0.9 * new["blue"].sum() and better <= set(map(str, new["path"][new["blue"] == 1]))


def test_a_grade_comes_with_its_mean_and_a_run_of_candidates(grades, new):
    assert grades.metrics["kappa"] > 0.85 and grades.metrics["within_one"] > 0.95
    answers = longleaf.load(grades).predict(new["path"], all_probabilities=True)
    chances = answers[[f"p_{grade}" for grade in range(4)]].to_numpy()
    assert chances.sum(1) == pytest.approx(1, abs=1e-4) and (chances.argmax(1) == answers["label"].astype(int)).all()
    assert answers["expected"].to_numpy() == pytest.approx(chances @ np.arange(4), abs=1e-4)
    assert abs(answers["expected"].mean() - new["severity"].mean()) < 0.15
    assert abs(answers["expected"][answers["status"] == "ok"].mean() - new["severity"].mean()) < 0.2


def test_candidates_are_a_run_whatever_the_scores(grades):
    rule = GradeRule(as_predictor(grades).members)
    for scores in np.random.default_rng(0).normal(0, 3, (200, 3)):
        verdict = rule.verdict([PhotoPrediction(0, scores=scores)])
        assert sorted(verdict.candidates) == list(range(min(verdict.candidates), max(verdict.candidates) + 1))
        assert verdict.probabilities.min() >= 0 and verdict.probabilities[verdict.candidates].sum() >= 0.9


def test_words_uneven_stages_and_measurements(old, new, tmp_path):
    def trained(name, labels, **options):
        run = longleaf.train(old[["path"]].assign(severity=labels), tmp_path / name, recipe="fast", **TINY, **options)
        return run, longleaf.load(run).predict(new["path"])

    run, answers = trained("words", np.take(WORDS, old["severity"]), order=WORDS)
    assert read_collection(run.folder / "split.csv").order == tuple(WORDS)
    assert longleaf.load(run).classes == WORDS and (answers["expected"] - new["severity"]).abs().mean() < 0.4
    renamed = longleaf.update(
        run, new.assign(severity=np.take(WORDS, new["severity"])), tmp_path / "r", rename="low=few"
    )
    assert longleaf.load(renamed).classes == ["none", "few", "mid", "high"] and renamed.metrics["support"] == 132

    stages = np.array([9, 12, 13, 65])
    assert set(trained("stages", stages[old["severity"]])[1]["label"]) == set(map(str, stages))
    percent = 20 * old["severity"] + np.linspace(0, 2, 96)
    run, answers = trained("percent", percent.mask(percent.index == 3, 999))  # one slip must not bend the rest
    assert run.metrics["support"] == 96 and (answers["label"].astype(float) - 20 * new["severity"]).abs().mean() < 8


def test_one_predict_gives_a_stress_and_a_grade_from_one_embedding(spots, grades, new, tmp_path):
    model = longleaf.load(spots, grades)
    assert len(as_predictor(model).engines) == 1
    both, alone = model.predict(new["path"], must_find="red"), longleaf.load(grades).predict(new["path"])
    assert both["label"].equals(longleaf.load(spots).predict(new["path"])["label"])
    assert both["grade_label"].equals(alone["label"]) and both["expected"].equals(alone["expected"])
    assert both["grade_status"].equals(alone["status"]) and both["flagged"][new["red"] == 1].mean() > 0.9
    with pytest.raises(longleaf.InputError, match="only in predict"):
        longleaf.evaluate(model, new)
    with pytest.raises(longleaf.InputError, match="nobody has checked"):
        longleaf.update(grades, both, tmp_path, label_column="grade_label")


def test_only_corrected_answers_are_learned_and_a_cleared_label_means_none(spots, new, tmp_path):
    longleaf.predict(spots, new[["path"]], tmp_path / "answers.csv")
    answers = pd.read_csv(tmp_path / "answers.csv", keep_default_na=False).assign(checked="")
    cleared, (added, checked) = answers.index[answers["label"] == "red"][0], answers.index[answers["label"] == ""][:2]
    answers.loc[[cleared, added], "label"], answers.loc[checked, "checked"] = ["", "RED; blue"], "yes"
    answers.to_csv(tmp_path / "corrected.csv", index=False)
    run = longleaf.update(spots, tmp_path / "corrected.csv", tmp_path / "run")
    changes = pd.read_csv(run.folder / "changes.csv", index_col="path")["after"]
    assert changes.to_dict() == dict(
        zip(new["path"][[cleared, added, checked]], ["(none)", "blue|red", "(none)"], strict=True)
    )


def test_a_name_is_renamed_and_dropped_within_lists_and_an_old_table_does_not_undo_it(spots, old, new, tmp_path):
    renamed = longleaf.update(spots, out=tmp_path / "renamed", rename="red=rust")
    again = longleaf.update(renamed, [old, new], tmp_path / "again", rename="red=rust")
    assert longleaf.load(again).train_counts == {"blue": 44, "rust": 66}
    dropped = longleaf.update(again, out=tmp_path / "dropped", drop="blue")
    assert longleaf.load(dropped).train_counts == {"rust": 66} and dropped.metrics["support"] == 132
    assert longleaf.update(dropped, old, tmp_path / "twice", drop="blue").metrics["support"] == 132


def test_a_runs_own_table_is_read_back_as_its_kind(spots, grades):
    assert [read_collection(run.folder / "split.csv").kind for run in (spots, grades)] == ["several names", "grade"]


def test_a_run_of_one_name_refuses_lists_and_can_become_one_of_grades(old, new, tmp_path):
    names = longleaf.train(old, tmp_path / "names", label_column="severity", kind="one-name", recipe="fast", **TINY)
    assert longleaf.update(names, new, tmp_path / "more", label_column="severity").metrics["kind"] == "one name"
    assert longleaf.update(names, out=tmp_path / "graded", ordered=True).metrics["kappa"] > 0.85
    with pytest.raises(longleaf.InputError, match="--kind several-names"):
        longleaf.update(names, new, tmp_path / "lists")


@pytest.mark.parametrize(("column", "wrong", "options"), [("red", 0, {}), ("severity", 3, {"ordered": True})])
def test_audit_finds_a_wrong_label(old, tmp_path, column, wrong, options):
    slipped = old.copy()
    slipped.loc[1, column] = wrong
    longleaf.audit(slipped, tmp_path, **TINY, **options)
    assert pd.read_csv(tmp_path / "ranking.csv")["path"][0] == old["path"][1]
    assert len(read_collection(tmp_path / "clean.csv").class_names()) == (4 if options else 2)


def test_explain_draws_a_photo_with_no_name_too(spots, grades, new, tmp_path):
    for run in (spots, grades):
        rows = longleaf.explain(run, new[["path"]][2:4], tmp_path / run.metrics["kind"])
        assert [row["status"] for row in rows] == ["ok", "ok"]


def test_onnx_gives_the_probabilities_of_predict(spots, new, tmp_path):
    """The app's tests export a model of grades."""
    longleaf.export(spots, tmp_path / "model.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "model.onnx")
    found = session.run(None, {"photo": np.array(Image.open(new["path"][3]))})
    answers = longleaf.load(spots).predict(new["path"][3], all_probabilities=True)
    assert found[0] == pytest.approx(answers.filter(regex="^p_").to_numpy()[0], abs=0.05)


def test_the_command_tunes_and_speaks_of_grades_and_refuses_what_does_not_apply(spots, old, new, tmp_path):
    old[:48].to_csv(table := tmp_path / "leaves.csv", index=False)
    tiny = ["--backbone", "test_vit", "--weights", "random", "--image-size", "32", "--epochs", "1"]
    output = CliRunner().invoke(app, ["train", str(table), "--ordered", "--out", str(tmp_path / "run"), *tiny]).output
    assert "Weighted kappa" in output and "agreement with the labels" in output and "species" not in output
    for message, call in {
        "--unlabelled is for one name": lambda: longleaf.update(spots, out=tmp_path / "u", unlabelled=new[["path"]]),
        "--prior is for": lambda: longleaf.load(spots, prior="train"),
        "several names each": lambda: longleaf.compare(old, tmp_path / "c", **TINY),
    }.items():
        with pytest.raises(longleaf.InputError, match=message):
            call()


def test_three_photos_give_a_model_that_says_it_is_not_measured(old, new, tmp_path):
    for name, options in (("names", {}), ("grades", {"ordered": True})):
        run = longleaf.train(old.loc[[3, 7, 14]], tmp_path / name, recipe="fast", **TINY, **options)
        assert not run.metrics["support"] and "not measured" in (run.folder / "report.html").read_text("utf-8")
        assert "Too few photos" in longleaf.load(run).predict(new["path"][0])["note"][0]

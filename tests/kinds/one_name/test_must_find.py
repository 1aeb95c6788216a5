import dataclasses

import numpy as np
import pandas as pd
import pytest
from conftest import FORMAT_1, command, draw
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

import longleaf
from longleaf.estimators import Calibration
from longleaf.estimators.cross_validation import HeldOut
from longleaf.estimators.recall import RecallThreshold, wanted_log_odds
from longleaf.kinds.registry import load_model, predictor_of
from longleaf.model.answers import PhotoPrediction
from longleaf.workflows.loaded import as_predictor


def logits_of(targets, classes, rng, apart=2.0):
    return (apart * (rng.normal(size=(len(targets), classes)) + apart * np.eye(classes)[targets])).astype(np.float32)


def calibrated(targets, logits):
    ones = np.ones(len(targets), np.float32)
    return Calibration.fit(
        HeldOut(rows=np.arange(len(targets)), targets=targets, weights=ones, logits=logits, distances=ones)
    )


def found(calibration, threshold, logits, wanted, allowed):
    scores = log_softmax(np.where(allowed, logits / calibration.temperature, -np.inf), 1)
    return np.mean([wanted_log_odds(row, wanted) >= threshold.log_odds for row in scores])


@pytest.mark.parametrize(("classes", "allowed"), [(5, 5), (5, 3), (40, 40), (40, 10)])
@pytest.mark.parametrize("recall", [0.9, 0.98])
def test_new_photos_are_found_as_often_as_asked(classes, allowed, recall):
    rng, wanted, allowed = np.random.default_rng(0), np.arange(classes) < 2, np.arange(classes) < allowed
    targets = np.r_[np.zeros(1500, int), np.ones(500, int), np.arange(1000) % classes]
    calibration = calibrated(targets, logits_of(targets, classes, rng, 1.5))
    threshold = RecallThreshold.fit(calibration, wanted, allowed, recall)
    new = logits_of(np.arange(3000) % 2, classes, rng, 1.5)
    missed = 1 - found(calibration, threshold, new, wanted, allowed)
    assert 0.25 < missed / (1 - recall) < 1.25  # it errs towards finding more, but does not flag everything


def test_a_rare_hard_class_weighs_as_much_as_a_common_easy_one():
    rng, wanted, allowed = np.random.default_rng(0), np.array([True, True, False]), np.ones(3, bool)
    targets = np.repeat([0, 1, 2], [3000, 100, 500])
    logits = np.where((targets == 1)[:, None], logits_of(targets, 3, rng, 1), logits_of(targets, 3, rng, 3))
    calibration = calibrated(targets, logits)
    threshold = RecallThreshold.fit(calibration, wanted, allowed, 0.95)
    assert found(calibration, threshold, logits_of(np.ones(1000, int), 3, rng, 1), wanted, allowed) > 0.87


@given(st.integers(0, 30), st.integers(0, 99))
def test_a_higher_recall_never_raises_the_threshold(photos, seed):
    targets, wanted = np.repeat([0, 1, 2], [photos, 20, 20]), np.array([True, False, False])
    calibration = calibrated(targets, logits_of(targets, 3, np.random.default_rng(seed)))
    fits = [RecallThreshold.fit(calibration, wanted, np.ones(3, bool), recall) for recall in (0.5, 0.8, 0.95, 0.999)]
    thresholds = [fit.log_odds for fit in fits]
    assert np.isfinite(thresholds).all() and thresholds == sorted(thresholds, reverse=True)
    assert fits[0].held_out.tolist() == [photos, 20, 20]


def test_flags_ignore_the_prior_and_the_order_of_an_ensembles_classes(run, new_photos):
    def flags(model):
        return model.predict(new_photos, must_find="BLUE", recall=0.8)["flagged"]

    first, turned = load_model(run), load_model(run)
    turned.head.weight, turned.head.bias = turned.head.weight.flip(0), turned.head.bias.flip(0)
    old = first.calibration
    turned = dataclasses.replace(
        turned,
        train_counts=dict(reversed(first.train_counts.items())),
        calibration=dataclasses.replace(old, targets=2 - old.targets, top_classes=2 - old.top_classes),
    )
    plain = flags(longleaf.Model(predictor_of([first])))
    assert plain[:6].all() and not plain[6:].all()
    assert plain.equals(flags(longleaf.Model(predictor_of([first], prior={"blue": 1e-9, "red": 1, "green": 1}))))
    assert flags(longleaf.Model(predictor_of([first], only=["blue", "red"])))[:6].all()
    alone, pair = (predictor_of(members).must_find("red") for members in ([first], [first, turned]))
    assert (pair.threshold, pair.caveat) == (pytest.approx(alone.threshold), "")


def test_one_photo_flags_its_plant_and_unknown_is_never_cleared(run):
    model = longleaf.load(run)
    must_find = as_predictor(model).must_find("blue")
    blue, red = (PhotoPrediction(0, "", log_softmax(30.0 * np.eye(3)[place])) for place in (0, 2))
    assert not must_find.flags(as_predictor(model).answer([red, red]))
    assert as_predictor(model).answer([red, blue, red]).verdict.candidates[0] == 2
    assert must_find.flags(as_predictor(model).answer([red, blue, red]))
    assert must_find.flags(as_predictor(model).answer([dataclasses.replace(red, strangeness=1.5)]))


def test_an_unreadable_photo_is_never_cleared(run, new_photos, tmp_path):
    (tmp_path / "bad.jpg").touch()
    paths = [tmp_path / "bad.jpg", tmp_path / "missing.jpg", *sorted((new_photos / "red").iterdir())]
    table = pd.DataFrame({"path": paths, "observation": ["a", "", *"aaaaaa"]})
    tally = longleaf.predict(run, table, tmp_path / "a.csv", must_find=["blue"], recall=0.8)
    assert pd.read_csv(tmp_path / "a.csv", dtype=str)["flagged"].tolist() == ["true"] * 2 + ["false"] * 6
    assert tally["flagged"] == 2


def test_too_few_photos_are_named(run, new_photos, tmp_path):
    tally = longleaf.predict(run, new_photos, tmp_path / "a.csv", must_find=["red", "blue"])
    assert "takes 19 held-out photos of a class: 'blue' has 6." in tally["remarks"][-1]
    assert not as_predictor(run).must_find("blue", 0.8).caveat


def test_a_format_1_model_flags_and_says_what_it_lacks():
    model = longleaf.load(FORMAT_1, device="cpu")
    assert model.predict([draw(1000, 2)], must_find="blue")["flagged"].all()
    assert "not assured" in as_predictor(model).must_find("blue").caveat


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"must_find": "bleu"}, "Did you mean 'blue'"),
        ({"must_find": "blue", "recall": 95}, "such as 0.95, not 95"),
        ({"recall": 0.9}, "name at least one"),
        ({"must_find": "blue", "only": ["red", "green"]}, "rules it out"),
    ],
)
def test_wrong_options_name_the_cause(run, new_photos, tmp_path, options, cause):
    with pytest.raises(longleaf.InputError, match=cause):
        longleaf.predict(run, new_photos, tmp_path / "out/a.csv", **options)
    assert not (tmp_path / "out").exists()


def test_evaluate_scores_the_flags_of_predict(run, new_photos, tmp_path):
    flagged = longleaf.load(run).predict(new_photos, must_find=["blue", "green"])["flagged"]
    scores = longleaf.evaluate(run, new_photos, must_find=["blue", "green"])["must_find"]
    assert (scores["support"], scores["found"], scores["per_class"]["green"]["support"]) == (12, 1, 6)
    assert (scores["flagged"], scores["cleared"]) == pytest.approx((flagged.mean(), 1 - flagged[12:].mean()))
    summary = command("evaluate", run.folder, new_photos, "--must-find", "blue", "--out", tmp_path).stdout
    assert "Must find: flagged 100.0%" in summary and "'blue' has 6" in summary
    assert "100.0% were found" in (tmp_path / "report.html").read_text()

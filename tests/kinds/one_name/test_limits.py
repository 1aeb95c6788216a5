"""Calibration, priors, candidate lists, unknown photos and ranks."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from conftest import SIZES, SMALL, TINY, command, command_json, draw_folders, pretrained
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import log_softmax, softmax

import longleaf
from longleaf.estimators import Calibration
from longleaf.estimators.calibration import fit_temperature, unknown_limit
from longleaf.estimators.cross_validation import HeldOut
from longleaf.kinds.one_name.trust import CheckedVerdict, check_verdict, trust_scores
from longleaf.kinds.one_name.verdicts import ConformalPredictor

NAMES = list("abcdef")
COLUMNS = ["p_red", "p_green", "p_blue"]


def held_out(counts, seed, *, sharpness=1.0):
    """Logits that, at sharpness 1, are the true log-odds under an even prior. Later classes are harder."""
    rng, targets = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    centres = np.diag(np.linspace(4, 1, len(counts)))
    seen = centres[targets] + rng.normal(size=(len(targets), len(counts)))
    logits = sharpness * (seen @ centres - (centres**2).sum(1) / 2)
    return held(logits, rng.lognormal(0, 0.2, len(targets)), targets)


def held(logits, distances, targets):
    rows = np.arange(len(targets))
    return HeldOut(rows=rows, targets=targets, weights=np.ones(len(rows)), logits=logits, distances=distances)


def calibrated(held):
    return dataclasses.replace(Calibration.fit(held), least_evidence=None)


def with_threshold(threshold, taxonomy=None, prior=(0, 0, 0, 0)):
    calibration = dataclasses.replace(
        calibrated(held_out([25] * 4, 0)), truth_scores=np.full(100, np.log(threshold)), unknown_above=1.0
    )
    return ConformalPredictor([calibration], NAMES[:4], taxonomy or {}, log_prior=np.array(prior))


def test_a_few_wrong_labels_do_not_make_every_answer_timid():
    photos = held_out([300] * 3, 0, sharpness=5)
    targets = np.where(np.arange(900) % 100 == 0, (photos.targets + 1) % 3, photos.targets)
    temperature = fit_temperature(photos.logits, targets, np.ones(900))
    right = (photos.logits.argmax(1) == targets).mean()
    assert softmax(photos.logits / temperature, 1).max(1).mean() == pytest.approx(right, abs=0.003)


@pytest.mark.parametrize("logits", [np.zeros((4, 2)), np.eye(2)[[1, 1, 0, 0]], np.eye(2)[[0, 0, 1, 1]]])
def test_answers_that_all_tie_or_are_all_wrong_or_right_still_get_a_temperature(logits):
    temperature = fit_temperature(logits, np.array([0, 0, 1, 1]), np.ones(4))
    assert 0.5 <= softmax(logits / temperature, 1).max() < 0.9


@pytest.mark.parametrize("sharpness", [0.3, 4.0])
@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_a_long_tailed_calibration_holds_on_even_classes(sharpness, coverage):
    calibration = calibrated(held_out([2000, 800, 300, 120, 80, 60], 0, sharpness=sharpness))
    assert calibration.temperature == pytest.approx(sharpness, rel=0.15)
    conformal = ConformalPredictor([calibration], NAMES, {}, log_prior=np.zeros(6), coverage=coverage)
    new = held_out([500] * 6, 1, sharpness=sharpness)
    outcomes = [
        check_verdict(
            target, conformal.verdict(logits / calibration.temperature, distance / calibration.unknown_above), conformal
        )
        for logits, distance, target in zip(new.logits, new.distances, new.targets, strict=True)
    ]
    trust = trust_scores(outcomes, dict.fromkeys(NAMES, 50), conformal)
    assert coverage - 0.02 <= trust["coverage"] < coverage + 0.12
    assert trust["calibration_error"] < 0.04
    assert trust["not_unknown"] == pytest.approx(0.95, abs=0.025)
    assert trust["statuses"]["ok"]["accuracy"] > trust["statuses"]["unsure"]["accuracy"]


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits = np.tile([[3.0, 0], [0, 3.0]], (4, 1))
    calibration = calibrated(held(logits, np.ones(8), np.tile([0, 1], 4)))
    assert np.exp(calibration.truth_scores) == pytest.approx(0.9, abs=0.001)


def test_verdicts_on_a_worked_example():
    conformal = with_threshold(0.3, {"genus": {"a": "G", "b": "G", "c": "H"}, "family": dict.fromkeys("abc", "F")})

    def verdict(chances, strangeness=0.5):
        found = conformal.verdict(np.log(chances), strangeness)
        return found.status, found.candidates, found.sure_rank, found.sure_name

    assert verdict([0.8, 0.1, 0.05, 0.05]) == ("ok", [0], "species", "a")
    assert verdict([0.4, 0.55, 0.03, 0.02]) == ("unsure", [1, 0], "genus", "G")
    assert verdict([0.45, 0.25, 0.28, 0.02]) == ("unsure", [0, 2, 1], "family", "F")
    assert verdict([0.5, 0.02, 0.03, 0.45]) == ("unsure", [0, 3], "", "")
    assert verdict([0.8, 0.1, 0.05, 0.05], 1.1) == ("unknown", [0], "", "")


def test_a_prior_never_takes_a_rare_class_off_the_list():
    prior = np.log([100, 1, 1, 1])
    found = with_threshold(0.3, prior=prior).verdict(np.log([0.05, 0.93, 0.01, 0.01]) + prior, 0)
    assert (found.status, found.candidates) == ("unsure", [0, 1])


@given(st.integers(0, 999), st.floats(0.01, 0.99))
def test_candidates_hold_the_conformal_set_and_only_unsure_has_several(seed, threshold):
    scores = log_softmax(np.random.default_rng(seed).normal(0, 2, 4))
    found = with_threshold(threshold).verdict(scores, 0)
    assert found.candidates[0] == scores.argmax()
    assert set(np.flatnonzero(np.exp(scores) >= threshold)) <= set(found.candidates)
    assert (found.status == "ok") == (len(found.candidates) == 1)


def test_trust_on_a_worked_example():
    outcomes = [CheckedVerdict(0, 0.95, True, "ok", True, 1, "", False)] * 3 + [
        CheckedVerdict(1, 0.55, False, "unsure", False, 3, "", False)
    ]
    plain, even = (trust_scores(outcomes, {"a": 500, "b": 5}, with_threshold(0.3), even=e) for e in (False, True))
    assert (plain["calibration_error"], plain["coverage"], plain["list_length"]) == pytest.approx((0.175, 0.75, 1.5))
    assert (even["calibration_error"], even["coverage"], even["list_length"]) == pytest.approx((0.3, 0.5, 2))
    assert (plain["bands"]["many"]["coverage"], plain["bands"]["few"]["coverage"]) == (1, 0)


def test_the_unknown_limit_keeps_a_rare_class_that_lies_further_out():
    distances, targets = np.concatenate([np.linspace(1, 2, 1000), np.linspace(2, 3, 30)]), np.repeat([0, 1], [1000, 30])
    assert unknown_limit(distances, 1 / np.bincount(targets)[targets]) > 2.85
    assert unknown_limit(distances[:3], np.ones(3)) is None


def test_a_clear_answer_with_little_evidence_is_ok_only_on_a_closed_list():
    calibration, clear = Calibration.fit(held_out([25] * 4, 0)), np.log([0.97, 0.01, 0.01, 0.01])
    for closed, statuses in ((False, ["ok", "unsure", "unknown"]), (True, ["ok", "ok", "unknown"])):
        conformal = ConformalPredictor([calibration], NAMES[:4], {}, log_prior=np.zeros(4), closed_list=closed)
        verdicts = [conformal.verdict(clear, strangeness) for strangeness in (0.4, 0.6, 1.1)]
        assert [verdict.status for verdict in verdicts] == statuses
        assert [bool(verdict.sure_name) for verdict in verdicts] == [status == "ok" for status in statuses]


def test_a_photo_of_something_else_is_unknown(photos, new_photos, tmp_path):
    pretrained(SMALL, 56)
    run = longleaf.train(photos, tmp_path / "run", recipe="fast", image_size=56)
    Image.fromarray(np.random.default_rng(0).integers(0, 2, (4, 4, 3), np.uint8) * 255).resize((96, 96), 0).save(
        tmp_path / "other.png"
    )
    answers = longleaf.load(run, run).predict([tmp_path / "other.png", new_photos])
    assert answers.at[0, "status"] == "unknown" and answers.at[0, "label"] in SIZES
    assert (answers["status"][1:] != "unknown").mean() > 0.8


def test_too_few_held_out_photos_are_owned_up_to(new_photos, tmp_path):
    few = draw_folders(tmp_path / "few", dict.fromkeys(SIZES, 4))
    run = longleaf.train(few, tmp_path / "run", recipe="fast", **TINY)
    done = command("predict", run.folder, new_photos, "--out", tmp_path / "a.csv")
    assert "Too few photos" in done.stderr
    assert pd.read_csv(tmp_path / "a.csv")["note"].str.contains("coverage of 90%").all()
    assert "Too few photos" in (run.folder / "report.html").read_text()
    assert "note" not in longleaf.load(run, coverage=0.5).predict(new_photos)


def test_priors_and_local_lists(run, new_photos, tmp_path):
    def chances(**options):
        return longleaf.load(run, **options).predict(new_photos, all_probabilities=True)[COLUMNS].to_numpy(float)

    def moved(factors):
        return pytest.approx(even * factors / (even * factors).sum(1, keepdims=True), abs=1e-4)

    even = chances()
    (tmp_path / "prior.csv").write_text("Survey\n\nSpecies;Count\nBLUE;20 000 000\nred;0\ngreen;1\nteal;5\n")
    assert chances(prior="Train") == moved(list(SIZES.values()))
    assert chances(prior=tmp_path / "prior.csv") == moved([0, 1, 2e7])
    assert chances(prior={"red": 1, "blue": 3}, only=["red", "blue"]) == moved([1, 0, 3])
    for text in (
        "red\nBlue\n",
        "red, blue",
        "Plot 4\n\nname;species;n\ngreen;red;1\nx;blue;2",
        "label\nred\nteal\nblue",
    ):
        (tmp_path / "only.txt").write_text(text)
        assert chances(only=tmp_path / "only.txt") == moved([1, 0, 1])
    tally = command_json(
        "predict", run.folder, new_photos, "--only", tmp_path / "only.txt", "--out", tmp_path / "r.txt"
    )
    assert tally["labels"].keys() == {"red", "blue"} and ";green;" not in (tmp_path / "r.txt").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"red": 1}}, "no count for 'blue', 'green'"),
        ({"prior": dict.fromkeys(SIZES, 0)}, "no class"),
        ({"prior": dict.fromkeys(SIZES, -1)}, "0 or more"),
        ({"prior": "trian"}, "does not exist"),
        ({"only": ["teal"]}, "none of the model's classes"),
        ({"coverage": 90}, "such as 0.95"),
    ],
)
def test_wrong_options_are_named(run, options, message):
    with pytest.raises(longleaf.InputError, match=message):
        longleaf.load(run, **options)


def test_the_training_prior_comes_out_of_a_cross_entropy_model(photos, new_photos, tmp_path):
    def chances(name, prior=None):
        return longleaf.load(tmp_path / name, prior=prior).predict(new_photos, all_probabilities=True)[COLUMNS]

    for even in (True, False):
        longleaf.train(photos, tmp_path / str(even), recipe="fast", loss="cross-entropy", even_prior=even, **TINY)
    pd.testing.assert_frame_equal(chances("True"), chances("False", "even"), atol=1e-3)
    assert (chances("False")["p_red"] >= chances("True")["p_red"]).all()
    assert (chances("False")["p_blue"] < chances("True")["p_blue"]).any()


def test_photos_that_set_the_calibration_do_not_check_it(photos, tmp_path):
    run = longleaf.train(photos, tmp_path, recipe="fast", learn_held_out=False, **TINY)
    scores = longleaf.evaluate(run, photos, tmp_path / "check")
    assert (scores["photos"], scores["trust"]) == (11, None)


def test_twin_species_are_answered_by_their_genus(tmp_path):
    def table(folder, count, start):
        paths = sorted(draw_folders(tmp_path / folder, {"red": 2 * count, "green": count}, start=start).glob("*/*"))
        labels = ["Poa annua" if "green" in str(p) else f"Rosa {'ab'[i % 2]}" for i, p in enumerate(paths)]
        return pd.DataFrame(
            {"path": paths, "label": labels, "Genus": [name.split()[0] for name in labels], "family": "NA"}
        )

    run = longleaf.train(table("old", 60, 0), tmp_path / "run", recipe="fast", class_layer_penalty=1, **TINY)
    new = table("new", 10, 1000)
    answers = longleaf.load(run).predict(new).query("status == 'unsure'")
    assert len(answers) >= 10 and (answers["sure_name"] == "Rosa").mean() > 0.8
    scores = longleaf.evaluate(run, new, tmp_path / "check")
    assert list(scores["ranks"]) == ["genus"]
    assert scores["ranks"]["genus"]["accuracy"] > 0.95 > scores["accuracy"]
    assert scores["trust"]["sure_ranks"]["genus"]["accuracy"] > 0.9
    assert "Genus and family" in (tmp_path / "check/report.html").read_text()

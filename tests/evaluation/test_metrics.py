import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from longleaf.evaluation.metrics import score
from longleaf.evaluation.paired import Outcome, paired_differences

COUNTS = {"a": 101, "b": 100, "c": 20, "d": 19}


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_scores_are_scikit_learns(pairs):
    truth, guess = np.array(pairs).T
    scores = score(truth, guess, COUNTS)
    expected = precision_recall_fscore_support(truth, guess, labels=np.unique(truth), average="macro", zero_division=0)
    assert [scores[f"macro_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected[:3])
    assert scores["accuracy"] == pytest.approx((truth == guess).mean())
    assert scores["macro_f1_interval"][0] <= scores["macro_f1"] <= scores["macro_f1_interval"][1]


def test_bands_and_unmeasured_classes():
    scores = score(np.array([0, 1, 2]), np.array([0, 1, 1]), COUNTS)
    assert [band["classes"] for band in scores["bands"].values()] == [1, 2, 1]
    assert scores["bands"]["medium"]["accuracy"] == 0.5
    assert scores["bands"]["few"]["macro_f1"] is scores["per_class"]["d"]["f1"] is None


def test_a_perfect_score_on_few_or_related_photos_is_not_certain():
    truth = np.repeat([0, 1], 100)
    assert score(truth, truth, COUNTS)["macro_f1_interval"][0] > 0.97
    assert score(truth, truth, COUNTS, groups=np.arange(200) // 50)["macro_f1_interval"][0] < 0.6


def test_paired_differences_tell_noise_from_a_gain():
    rng, truth = np.random.default_rng(0), np.tile([0, 1, 2], 100)

    def runs(*accuracies):
        return [
            Outcome(np.arange(300), truth, np.where(rng.random(300) < a, truth, (truth + 1) % 3)) for a in accuracies
        ]

    def verdict(first, second):
        return paired_differences(first, second, np.array([200, 50, 5]), np.arange(300))["macro_f1"]["verdict"]

    assert verdict(runs(0.7, 0.7, 0.7), runs(0.9, 0.9, 0.9)) == "better"
    assert verdict(runs(0.9, 0.9, 0.9), runs(0.7, 0.7, 0.7)) == "worse"
    assert verdict(runs(0.8, 0.8, 0.8), runs(0.8, 0.8, 0.8)) == "noise"
    assert verdict(runs(0.7, 0.7, 0.7), runs(1.0, 0.95, 0.55)) == "noise"
    same = runs(0.7, 0.8)
    assert verdict(same, same) == "noise"

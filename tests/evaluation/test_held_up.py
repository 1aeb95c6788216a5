from types import SimpleNamespace

import numpy as np
import pytest

from longleaf.evaluation.class_verdicts import advise
from longleaf.evaluation.held_up import held_up
from longleaf.evaluation.metrics import class_scores

EARLIER = {"aa": 400, "bb": 120, "ba": 80, "cc": 100}


def scores_of(answers):
    """`answers` counts each pair of a true and a given class, such as `ab`."""
    truths, given = zip(*(pair for pair, count in answers.items() for _ in range(count)), strict=True)
    rows = class_scores(
        truths, given, np.arange(len(truths)), dict.fromkeys(sorted({*"".join(truths + given), *"abc"}), 9)
    )
    return {"support": len(truths), "per_class": rows}


def compared(answers, earlier=EARLIER, keys=("recall",)):
    scores = scores_of(answers)
    return held_up(scores, [SimpleNamespace(scores=scores_of(earlier))], keys), scores["per_class"]


@pytest.mark.parametrize(
    ("answers", "change", "earlier", "now"),
    [
        ({"bb": 300, "ba": 200, "cc": 100}, "held", 2 / 3, 2 / 3),  # mostly of the hard class, and as good as ever
        ({"aa": 170, "ab": 30}, "worse", 1, 0.85),  # of the easy class, and near the earlier accuracy of 89%
        ({"aa": 5, "cc": 5}, "undecided", 1, 1),
    ],
)
def test_a_model_is_held_to_what_it_promised_for_this_mix_of_classes(answers, change, earlier, now):
    result, _ = compared(answers)
    assert result["change"] == change
    assert (result["scores"]["recall"]["earlier"], result["scores"]["recall"]["now"]) == pytest.approx((earlier, now))


def test_a_model_that_gives_every_name_does_not_hold_up():
    result, _ = compared({("a", "ab"): 50, ("b", "ab"): 50}, {"aa": 100, "bb": 100}, ["recall", "false_alarms"])
    assert [score["change"] for score in result["scores"].values()] == ["held", "worse"] and result["change"] == "worse"


def test_chance_alone_seldom_makes_a_model_or_a_class_worse():
    rng, shares = np.random.default_rng(0), dict(zip("abcdefgh", np.linspace(0.7, 0.99, 8), strict=True))

    def drawn(count):
        hits = {name: rng.binomial(count, share) for name, share in shares.items()}
        return {name + name: hit for name, hit in hits.items()} | {
            f"{name}z": count - hit for name, hit in hits.items()
        }

    trials = [compared(drawn(rng.integers(2, 20)), drawn(100)) for _ in range(100)]
    assert sum(result["change"] == "worse" for result, _ in trials) <= 8
    assert sum(any(row["change"] == "worse" for row in rows.values()) for _, rows in trials) <= 10


def test_an_earlier_verdict_stands_unless_the_new_photos_speak_against_it():
    earlier = {"aa": 99, "bb": 20, "bd": 20, "cc": 99, "ee": 99, "dd": 2}
    _, rows = compared({"aa": 4, "cc": 3, "cd": 2, "ee": 5, "ed": 30}, earlier)
    advice = advise(rows)
    assert (advice.still_reliable, advice.in_doubt, advice.still_unreliable) == (["a"], ["c"], ["b", "d"])
    assert (advice.unreliable, advice.open, set(advice.to_photograph)) == (["e"], [], {"c", "e"})
    assert (rows["e"]["change"], rows["e"]["earlier"]) == (
        "worse",
        {"verdict": "reliable", "precision": 1, "recall": 1},
    )


@pytest.mark.parametrize(
    ("scores", "words"), [([{}], "before Longleaf 0.5"), ([{"support": 0}], "nothing"), ([{}, {}], "ensemble")]
)
def test_a_model_without_a_report_is_not_compared(scores, words):
    result = held_up(scores_of(EARLIER), [SimpleNamespace(scores=one) for one in scores], ["recall"])
    assert (result["change"], result["scores"]) == ("undecided", {}) and words in result["why_not"]

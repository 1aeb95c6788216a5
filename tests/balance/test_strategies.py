from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

import longleaf
from longleaf.balance import STRATEGIES, make_schedule, ymuft
from longleaf.balance.ymuft import fold_bounds

class_sizes = st.lists(st.integers(1, 60), min_size=2, max_size=7)


def shuffled_labels(sizes):
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))


@pytest.mark.parametrize("name", STRATEGIES)
@given(class_sizes, st.integers(0, 99))
def test_contract(name, sizes, seed):
    labels = shuffled_labels(sizes)
    schedule = make_schedule(name, labels, epochs=8, seed=seed)
    passes = list(schedule)
    shown = np.concatenate(passes)
    assert [len(indices) for indices in passes] == schedule.sizes
    assert shown.min() >= 0
    assert np.bincount(labels[shown]).tolist() == schedule.seen_per_class.tolist()
    assert schedule.photos_seen == len(shown)
    again = make_schedule(name, labels, epochs=8, seed=seed)
    for position in reversed(range(len(passes))):
        assert np.array_equal(again[position], passes[position])


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("workers", [0, 1])
def test_a_sampler_takes_an_epoch_loop_through_the_whole_schedule(name, workers):
    labels = ["oak"] * 40 + ["elm"] * 11 + ["yew"] * 3
    sampler = longleaf.StrategySampler(labels, name, epochs=7, seed=1)
    loader = DataLoader(range(len(labels)), batch_size=8, sampler=sampler, num_workers=workers)
    shown = [index for _ in range(7) for batch in loader for index in batch.tolist()]
    assert shown == np.concatenate(list(sampler.schedule)).tolist()
    assert shown != np.concatenate(list(make_schedule(name, labels, epochs=7, seed=2))).tolist()
    sampler.set_epoch(6)
    assert shown[-len(sampler) :] == list(sampler)


@given(class_sizes)
def test_min_threshold_lifts_small_classes_to_the_mean(sizes):
    mean = sum(sizes) / len(sizes)
    seen = make_schedule("min-threshold", shuffled_labels(sizes), epochs=1).seen_per_class
    assert seen.tolist() == [round(mean) if size < mean else size for size in sizes]


@given(class_sizes, st.sampled_from([0.15, 0.25, 0.5, 1.0]))
def test_smoothed_follows_the_papers_weights(sizes, gamma):
    n, median = np.array(sizes), np.median(sizes)
    oversampled = np.where(n <= median, (1 + median / n) / 2, 1) * n
    shares = oversampled ** (gamma - 1) * oversampled
    seen = make_schedule("smoothed", shuffled_labels(sizes), epochs=1, gamma=gamma).seen_per_class
    assert seen.sum() == n.sum()
    assert np.abs(seen - shares / shares.sum() * n.sum()).max() < 1


@pytest.mark.parametrize("name", ["natural", "min-threshold", "smoothed", "balanced"])
@given(class_sizes)
def test_resamplers_use_a_classs_photos_evenly(name, sizes):
    labels = shuffled_labels(sizes)
    passes = list(make_schedule(name, labels, epochs=3))
    for shown in (passes[1], np.concatenate(passes)):
        uses = np.bincount(shown, minlength=len(labels))
        assert all(np.ptp(uses[labels == label]) <= 1 for label in range(len(sizes)))


@given(class_sizes, st.sampled_from([0, 0.15, 0.5, 1]), st.integers(1, 3))
def test_ymuft_follows_the_papers_rule(sizes, excess_ratio, repeats):
    labels, left, folds = shuffled_labels(sizes), list(sizes), []
    while any(left):
        bound = max(r for r in left if r <= (1 + Fraction(str(excess_ratio))) * min(filter(None, left)))
        folds.append([min(r or n, bound) for r, n in zip(left, sizes, strict=True)])
        left = [max(0, r - bound) for r in left]
    schedule = ymuft(labels, epochs=22, excess_ratio=excess_ratio, repeats=repeats)
    periods, period_size = schedule.details["periods"], repeats * np.sum(folds)
    assert schedule.photos_seen <= 22 * len(labels) < period_size * (periods + 1) * (periods + 2) / 2

    passes = iter(schedule)
    for loops in range(periods, 0, -1):
        placed = set()
        for fold in folds:
            first, *others = (sorted(next(passes)) for _ in range(loops))
            assert all(other == first for other in others)
            members, times = np.unique(first, return_counts=True)
            assert np.bincount(labels[members]).tolist() == fold
            assert set(times) == {repeats}
            placed.update(members)
        assert len(placed) == len(labels)
    assert next(passes, None) is None


def test_the_bound_is_exact():
    assert fold_bounds(np.array([100, 115]), 0.15) == [115]


def test_too_small_a_budget_names_the_smallest_that_serves():
    labels = shuffled_labels([50, 20, 3])
    with pytest.raises(longleaf.InputError, match="--epochs 6 or more"):
        ymuft(labels, epochs=5, repeats=4)
    assert ymuft(labels, epochs=6, repeats=4).details["periods"] == 1


# Tables 2 to 4 of the YMufT paper (doi:10.3390/app11083331). The counts are by class, in alphabetical order.
PAPER = {
    "plant-seedlings": {
        "all_counts": [309, 452, 335, 713, 253, 538, 762, 257, 607, 274, 576, 463],
        "train_counts": [247, 362, 268, 570, 202, 430, 610, 206, 486, 219, 461, 370],
        "fold_sizes": [3018, 1216, 720, 372, 300, 1448],
        "balance_error": 0.092, "relative_entropy": 0.0998,
        "epochs": 100, "excess_ratio": 0.5, "repeats": 4,
        "folds": 6, "photos_per_period": 28296, "periods": 5, "validations": 90,
    },
    "plantvillage-small": {
        "all_counts": [
            630, 621, 275, 1645, 1143, 1502, 1052, 854, 513, 1192, 985, 1162, 1180, 1383, 1076, 423, 5507, 2297, 360,
            997, 1478, 1000, 1000, 152, 371, 5090, 1835, 1109, 456, 2127, 1000, 1908, 952, 1771, 1676, 1404, 5357, 373,
            1591,
        ],
        "train_counts": [
            504, 497, 220, 1316, 914, 1202, 842, 683, 410, 954, 788, 930, 944, 1106, 861, 338, 4406, 1838, 288, 798,
            1182, 800, 800, 122, 297, 4072, 1468, 887, 365, 1702, 800, 1526, 762, 1417, 1341, 1123, 4286, 298, 1273,
        ],
        "fold_sizes": [
            4758, 3822, 3031, 1560, 1053, 1755, 3659, 9809, 1468, 2360, 1014, 1053, 624, 546, 390, 8643, 780, 2769,
            1677, 975, 2964, 1989, 2262, 6810, 5290, 38846,
        ],
        "balance_error": 0.0966, "relative_entropy": 0.415,
        "epochs": 50, "excess_ratio": 0.5, "repeats": 3,
        "folds": 26, "photos_per_period": 329721, "periods": 3, "validations": 156,
    },
    "plantvillage-large": {
        "all_counts": [
            1000, 1000, 1000, 1645, 1143, 1502, 1052, 1000, 1000, 1192, 1000, 1162, 1180, 1383, 1076, 1000, 5507, 2297,
            1000, 1000, 1478, 1000, 1000, 1000, 1000, 5090, 1835, 1109, 1000, 2127, 1000, 1908, 1000, 1771, 1676, 1404,
            5357, 1000, 1591,
        ],
        "train_counts": [
            600, 600, 600, 987, 685, 902, 632, 600, 600, 716, 600, 698, 708, 829, 646, 600, 3305, 1379, 600, 600, 886,
            600, 600, 600, 600, 3054, 1101, 665, 600, 1277, 600, 1144, 600, 1063, 1006, 842, 3215, 600, 955,
        ],
        "fold_sizes": [28139, 624, 2067, 1248, 741, 2223, 1482, 1677, 5187, 3978, 32758],
        "balance_error": 0.0733, "relative_entropy": 0.2597,
        "epochs": 50, "excess_ratio": 0.5, "repeats": 1,
        "folds": 11, "photos_per_period": 80124, "periods": 6, "validations": 231,
    },
}  # fmt: skip


def by_class(counts):
    return {f"class {number:02}": count for number, count in enumerate(counts)}


@pytest.mark.parametrize("name", PAPER)
def test_plan_gives_the_papers_tables(name):
    paper = PAPER[name]
    whole = longleaf.plan(counts=by_class(paper["all_counts"]))
    # The paper misprints the seedlings' 0.0919 as 0.0920, and cuts an entropy of 0.41508 short.
    assert round(whole["balance_error"], 4) == (0.0919 if name == "plant-seedlings" else paper["balance_error"])
    assert whole["relative_entropy"] == pytest.approx(paper["relative_entropy"], abs=1e-4)
    settings = {key: paper[key] for key in ("epochs", "excess_ratio", "repeats")}
    plan = longleaf.plan(counts=by_class(paper["train_counts"]), strategy="ymuft", **settings)
    assert plan["fold_sizes"] == paper["fold_sizes"]
    assert len(plan["fold_sizes"]) == paper["folds"]
    assert (plan["periods"], plan["passes"]) == (paper["periods"], paper["validations"])
    assert plan["photos_seen"] == paper["photos_per_period"] * paper["periods"] * (paper["periods"] + 1) // 2


@given(class_sizes, st.integers(1, 30))
def test_a_shortened_schedule_counts_what_it_really_shows(sizes, steps):
    labels = shuffled_labels(sizes)
    whole = make_schedule("ymuft", labels, epochs=9)
    short = whole.shortened(labels, steps=steps, batch_size=4)
    shown = np.concatenate(list(short))
    assert short.steps(4) == min(steps, whole.steps(4))
    assert np.array_equal(shown, np.concatenate(list(whole))[: len(shown)])
    assert np.array_equal(short.seen_per_class, np.bincount(labels[shown], minlength=len(sizes)))


@pytest.mark.parametrize("passes", [[], [[]], [[0, 9]], [[-1]], [[0.5]], [0, 1]])
def test_a_users_strategy_is_checked(passes):
    with pytest.raises(longleaf.InputError, match="indices from 0 to 2"):
        make_schedule(lambda labels, epochs, seed: passes, [0, 0, 1], epochs=1)

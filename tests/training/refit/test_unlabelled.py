"""Learning from photos without names."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import SIZES, TINY, command, draw, draw_folders
from embeddings import dealt
from PIL import ImageOps

import longleaf
from longleaf.collection import Collection, Split
from longleaf.estimators.cross_validation import compacted, cross_validate
from longleaf.estimators.self_training import SelfTraining
from longleaf.training.refit.unlabelled import _ties
from longleaf.workflows.loaded import as_predictor


def clusters(seed, classes=8, named=6):
    """Five named photos of each of the first classes, and 80 unlabelled and 80 new ones of every class."""
    rng = np.random.default_rng(seed)
    means = 0.28 * rng.normal(size=(classes, 200))

    def photos(classes, each):
        targets = np.repeat(np.arange(classes), each)
        return (means[targets] + rng.normal(size=(len(targets), 200))).astype(np.float32), targets

    return dealt(*photos(named, 5)), photos(classes, 80), photos(named, 80)


def taught(refit, folds, unlabelled, tied_to=-1):
    return SelfTraining.of(refit, folds, unlabelled, np.full(len(unlabelled), tied_to))


@pytest.mark.parametrize("classes", [6, 12])
def test_a_pile_helps_also_when_half_of_it_is_strangers(classes):
    gains = []
    for seed in range(3):
        (refit, folds), (unlabelled, _), (new, truth) = clusters(seed, classes)
        heads = (one.fit(folds).head for one in (refit, taught(refit, folds, unlabelled)))
        before, after = ((head.decision_function(new).argmax(1) == truth).mean() for head in heads)
        gains.append(after - before)
    assert min(gains) > 0 and np.mean(gains) > 0.03


def test_a_held_out_label_has_no_part_in_the_answer_for_its_photo():
    (refit, folds), (unlabelled, _), _ = clusters(0)
    held = folds.numbers == 0
    logits = []
    for shift in (0, 1):
        folds.targets[held] = (folds.targets[held] + shift) % 6
        logits.append(cross_validate(*compacted(taught(refit, folds, unlabelled), folds))[1][0].logits)
    np.testing.assert_array_equal(*logits)


def test_photos_of_a_held_out_site_take_no_part():
    (refit, folds), (unlabelled, _), _ = clusters(0)
    teaching = taught(refit, folds, unlabelled, tied_to=0)
    assert (teaching.guesses(folds, folds.numbers != folds.numbers[0]) == -1).all()
    assert (teaching.guesses(folds, folds.numbers != folds.numbers[1]) >= 0).any()

    named = Collection.of("abcde", sites=["North", "north", "south", "south", ""], groups=["", "", "", "", "g"])
    pile = Collection.of("vwxy", sites=["NORTH", "south", "", ""], groups=["", "", "g", ""])
    assert _ties(pile, Split(named, np.array([0, 0, 1, 2, 3]))).tolist() == [0, -1, 4, -1]


def test_guesses_are_never_labels_and_their_photos_are_seen(tmp_path):
    named = draw_folders(tmp_path / "named", dict.fromkeys(SIZES, 5))
    pile = draw_folders(tmp_path / "pile", dict.fromkeys(SIZES, 12), start=100)
    shutil.copy(named / "red/0.jpg", pile / "same.jpg")
    ImageOps.mirror(draw(1, 1)).save(pile / "mirrored.jpg", quality=80)
    (pile / "broken.jpg").write_text("no photo")
    run = longleaf.train(named, tmp_path / "run", unlabelled=[pile, named], recipe="fast", **TINY)
    assert "Looked at 36 of 54 unlabelled photos, and learned from guesses" in run.metrics["remarks"][-1]
    assert run.metrics["support"] == len(pd.read_csv(run.folder / "split.csv")) == 15
    assert longleaf.load(run).train_counts == dict.fromkeys(SIZES, 5)
    with pytest.raises(longleaf.InputError, match="36 × the model learned from it"):
        longleaf.evaluate(run, pile)

    forgotten = longleaf.update(run, out=tmp_path / "forgotten")
    assert "give them with --unlabelled" in " ".join(forgotten.metrics["remarks"])
    assert longleaf.evaluate(forgotten, pile)["support"] == 36
    printed = command("update", forgotten.folder, "--unlabelled", pile, "--out", tmp_path / "again").stdout
    assert "Looked at 36 of 39" in printed
    heads = (as_predictor(model, device="cpu").members[0].head for model in (run, tmp_path / "again"))
    np.testing.assert_allclose(*(head.weight for head in heads))


@pytest.mark.parametrize(("each", "unlabelled"), [(5, 0), (5, 1), (1, 9), (2, 2)])
def test_too_few_photos_of_either_kind_do_no_harm(tmp_path, each, unlabelled):
    named = draw_folders(tmp_path / "named", dict.fromkeys(SIZES, each))
    pile = draw_folders(tmp_path / "pile", {"any": unlabelled}, start=100)
    run = longleaf.train(named, tmp_path / "run", unlabelled=[named, pile], recipe="fast", **TINY)
    assert "unlabelled photos" in run.metrics["remarks"][-1]
    assert longleaf.load(run).predict(named / "red/0.jpg")["label"].tolist() == ["red"]

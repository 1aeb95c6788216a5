import json
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import CNN, FORMATS, SIZES, TINY, command, draw, draw_folders
from PIL import ImageOps

import longleaf
from longleaf.collection.decisions.ledger import read_renames
from longleaf.kinds.registry import load_model
from longleaf.workflows.loaded import as_predictor


def yellow(folder, count=8, start=0):
    (folder / "yellow").mkdir(parents=True)
    for number in range(start, start + count):
        draw(number, 3).save(folder / "yellow" / f"{number}.jpg", quality=95)
    return folder


def counts(run):
    return longleaf.load(run).train_counts


def test_a_class_is_added_without_the_old_photos_as_if_trained_afresh(photos, new_photos, tmp_path):
    old, new = shutil.copytree(photos, tmp_path / "old"), yellow(tmp_path / "new")
    run = longleaf.train(old, tmp_path / "run", recipe="fast", **TINY)
    afresh = longleaf.train([old, new], tmp_path / "afresh", recipe="fast", **TINY)
    shutil.rmtree(old)
    before = {path: path.read_bytes() for path in run.folder.iterdir()}
    printed = command("update", run.folder, new, "--out", tmp_path / "updated").stdout
    assert "8 photos added" in printed and "new: 'yellow'" in printed
    assert before == {path: path.read_bytes() for path in run.folder.iterdir()}
    assert {path.name for path in (tmp_path / "updated").iterdir()} == {"changes.csv", *(path.name for path in before)}
    unseen = [new_photos, yellow(tmp_path / "unseen", start=50)]
    ours, theirs = (longleaf.load(model).predict(unseen) for model in (tmp_path / "updated", afresh))
    assert ours["label"].tolist() == theirs["label"].tolist()
    assert ours["label"].tolist()[-8:] == ["yellow"] * 8
    with pytest.raises(longleaf.InputError, match="59 × the model learned from it"):
        longleaf.evaluate(tmp_path / "updated", shutil.copytree(photos, new, dirs_exist_ok=True))


def test_renaming_merging_and_dropping(run, tmp_path):
    assert counts(longleaf.update(run, out=tmp_path / "a", rename="GREEN=Red")) == {"red": 45, "blue": 6}
    swapped = longleaf.update(run, out=tmp_path / "b", rename={"red": "green", "green": "red"}, drop=["blue"])
    assert counts(swapped) == {"green": 30, "red": 15}
    assert longleaf.load(swapped).predict(draw(1000, 0))["label"].tolist() == ["green"]
    assert load_model(run).class_verdicts == {"red": "reliable", "green": "undecided", "blue": "undecided"}
    assert load_model(swapped).class_verdicts == {"green": "reliable", "red": "undecided"}
    assert load_model(swapped).scores["macro_f1"] == swapped.metrics["macro_f1"]
    assert load_model(FORMATS / "format-2").class_verdicts == {}


def test_class_names_that_hold_an_equals_sign():
    assert read_renames(["a=b=c", "d=e=f"], ["a=b", "d"]) == {"a=b": "c", "d": "e=f"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": "red"}, "OLD=NEW"),
        ({"rename": "rde=pink"}, "Did you mean 'red'"),
        ({"rename": ["red=a", "red=b"]}, "two new names"),
        ({"rename": "red= "}, "--drop"),
        ({"drop": "teal"}, "Unknown class"),
        ({"drop": ["red", "blue"]}, "at least two classes"),
        ({"epochs": 3}, "Unknown option 'epochs'"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(run, tmp_path, options, message):
    with pytest.raises(longleaf.InputError, match=message):
        longleaf.update(run, out=tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_the_run_itself_is_never_replaced(run):
    with pytest.raises(longleaf.InputError, match="as it is"):
        longleaf.update(run, out=run.folder, overwrite=True)


def test_a_newer_label_stands_for_the_same_file_and_for_a_copy(run, photos, tmp_path):
    (tmp_path / "fixes/Blue").mkdir(parents=True)
    shutil.copy(photos / "red/0.jpg", tmp_path / "fixes/Blue/moved.jpg")
    ImageOps.mirror(draw(1, 0)).save(tmp_path / "fixes/Blue/mirrored.png")
    updated = longleaf.update(run, tmp_path / "fixes", tmp_path / "a")
    assert counts(updated) == {"red": 28, "green": 15, "blue": 8}
    assert "1 photo added; 1 label corrected; 1 photo withdrawn" in updated.metrics["remarks"][0]


def test_the_whole_collection_again_changes_nothing(run, photos, tmp_path):
    again = longleaf.update(run, photos, tmp_path)
    assert (counts(again), again.metrics["split_sizes"]) == (SIZES, run.metrics["split_sizes"])


def test_what_the_user_held_out_stays_unseen(photos, new_photos, tmp_path):
    shutil.copytree(photos, tmp_path / "data/train")
    test = shutil.copytree(new_photos, tmp_path / "data/test")
    run = longleaf.train(tmp_path / "data", tmp_path / "run", recipe="fast", **TINY)
    fix = pd.DataFrame({"path": [test / "red/1000.jpg"], "label": ["green"]})
    updated = longleaf.update(run, [fix, draw_folders(tmp_path / "more", {"red": 5}, start=70)], tmp_path / "new")
    assert counts(updated) == SIZES | {"red": 35}
    assert [row["support"] for row in updated.metrics["per_class"].values()] == [6, 7, 5]


@pytest.mark.parametrize("settings", [TINY, CNN | {"classifier_retraining": "none", "head": "ymuft"}])
def test_photos_that_were_tuned_on_are_never_scored_after_updates(photos, tmp_path, settings):
    run = longleaf.train(photos, tmp_path / "run", epochs=1, **settings)
    new = yellow(tmp_path / "new")
    tuned = np.load(run.folder / "embeddings.npz")["tuned_on"]
    shutil.copy(pd.read_csv(run.folder / "split.csv")["path"][tuned].iloc[-1], new / "yellow/tuned-on.jpg")
    first = longleaf.update(run, new, tmp_path / "first")
    second = longleaf.update(first, out=tmp_path / "second", drop="green")
    assert 0 < second.metrics["per_class"]["yellow"]["support"] <= 8
    assert second.metrics["per_class"]["red"]["support"] == run.metrics["per_class"]["red"]["support"]
    assert len(as_predictor(second).members[0].fingerprints) >= tuned.sum()


def test_a_run_without_embeddings_is_updated_from_its_photos_or_says_what_to_do(photos, tmp_path):
    old = shutil.copytree(photos, tmp_path / "old")
    run = longleaf.train(old, tmp_path / "run", recipe="fast", **TINY)
    (run.folder / "embeddings.npz").unlink()
    assert counts(longleaf.update(run, yellow(tmp_path / "new"), tmp_path / "a")) == SIZES | {"yellow": 8}
    (old / "red/3.jpg").unlink()
    with pytest.raises(longleaf.InputError, match=r"lacks 1 photo that it learned from\. Put them back"):
        longleaf.update(run, tmp_path / "new", tmp_path / "b")
    with pytest.raises(longleaf.InputError, match="longleaf train OLD NEW"):
        longleaf.update(FORMATS / "format-1.safetensors", tmp_path / "new", tmp_path / "c")


def test_a_run_folder_of_format_1_still_answers_and_updates(tmp_path):
    stored = shutil.copytree(FORMATS / "format-1", tmp_path / "run")
    for colour, name in enumerate(("red", "green")):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(6):
            draw(number, colour).save(tmp_path / f"photos/{name}/{number}.bmp")
    answers = longleaf.load(stored, device="cpu").predict([draw(50, 0), draw(51, 1)])
    assert answers["label"].tolist() == ["red", "green"]
    assert answers["probability"].tolist() == pytest.approx([0.866, 0.799], abs=0.02)
    updated = longleaf.update(stored, yellow(tmp_path / "new"), tmp_path / "updated", rename="red=crimson")
    again = longleaf.update(updated, tmp_path / "photos", tmp_path / "again")
    assert counts(updated) == counts(again) == {"crimson": 6, "green": 6, "yellow": 8}


def test_a_run_folder_of_format_2_still_answers_and_updates(tmp_path):
    stored = FORMATS / "format-2"
    answers = longleaf.load(stored, device="cpu").predict([draw(50, 0), draw(51, 1), draw(52, 2)])
    assert answers["label"].tolist() == ["red", "green", "red"]
    assert answers["probability"].tolist() == pytest.approx([0.960, 0.834, 0.818], abs=0.02)
    assert answers["status"].tolist() == ["ok", "unsure", "unknown"]
    updated = longleaf.update(stored, yellow(tmp_path / "new"), tmp_path / "updated")
    assert counts(updated) == {"red": 6, "green": 5, "yellow": 8}
    assert any("that both scored" in sentence for sentence in updated.metrics["remarks"])
    mixed = shutil.copytree(stored, tmp_path / "mixed")
    shutil.copy(updated.folder / "embeddings.npz", mixed)
    with pytest.raises(longleaf.InputError, match="another model"):
        longleaf.update(mixed, out=tmp_path / "refused")


def test_a_run_folder_of_format_3_still_answers_and_updates(tmp_path):
    shaped = [draw(50, 0), draw(51, 1).resize((128, 96)), draw(52, 0).resize((96, 128))]
    answers = longleaf.load(FORMATS / "format-3", device="cpu").predict(shaped)
    assert answers["label"].tolist() == ["red", "green", "red"]
    assert answers["probability"].tolist() == pytest.approx([0.915, 0.967, 0.956], abs=0.02)
    updated = longleaf.update(FORMATS / "format-3", yellow(tmp_path / "new"), tmp_path / "updated")
    assert counts(updated) == {"red": 6, "green": 5, "yellow": 8}


def test_positions_that_a_run_of_format_2_took_for_sites_go_no_further(tmp_path):
    stored = shutil.copytree(FORMATS / "format-2", tmp_path / "run")
    arrays = dict(np.load(stored / "embeddings.npz"))
    facts = json.loads(arrays["json"].tobytes())
    facts["table"]["sites"] = [f"51.5123{row % 3},-1.23456" for row in range(11)]
    np.savez(stored / "embeddings.npz", **arrays | {"json": np.frombuffer(json.dumps(facts).encode(), "u1")})
    updated = longleaf.update(stored, out=tmp_path / "updated").folder
    assert pd.read_csv(updated / "split.csv")["site"].nunique() == 3
    assert not [file.name for file in updated.iterdir() if b"51.5123" in file.read_bytes()]


def test_damaged_or_foreign_embeddings_are_refused(run, photos, tmp_path):
    other = longleaf.train(photos, tmp_path / "other", recipe="fast", **TINY | {"seed": 1})
    data = (run.folder / "embeddings.npz").read_bytes()
    for content, message in ((data, "another model"), (data[:9000] + bytes(4096) + data[13096:], "damaged")):
        (other.folder / "embeddings.npz").write_bytes(content)
        with pytest.raises(longleaf.InputError, match=message):
            longleaf.update(other, out=tmp_path / "new", drop="blue")

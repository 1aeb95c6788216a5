"""Decisions through a season of `update`, on real files."""

import os
import shutil
import zipfile

import pandas as pd
import pytest
from conftest import SIZES, TINY, command, draw, draw_folders, put
from PIL import Image

import longleaf
from longleaf.storage import outputs as outputs

HEADER = "path,label,probability,status,checked,observation,candidates,strangeness"


def counts(run):
    return longleaf.load(run).train_counts


def changes(run):
    table = pd.read_csv(run.folder / "changes.csv", keep_default_na=False)
    return sorted(
        zip(map(os.path.basename, table["path"]), table["change"], table["before"], table["after"], strict=True)
    )


def notebook(path, day, names):
    """A ZIP as the app exports it. Photos go by their seed and colour, and one that is named `None` is unchecked."""
    lines = [HEADER]
    with zipfile.ZipFile(path, "w") as archive:
        for (seed, colour), name in names.items():
            with archive.open(file := f"photos/wznlr-{seed}.png", "w") as photo:
                draw(seed, colour).save(photo, "PNG")
            lines.append(f"{file},{name or 'red'},,ok,{'yes' if name else ''},wznlr-plant-{seed},red,0.2")
        archive.writestr(zipfile.ZipInfo("notebook.csv", (2031, 5, day, 17, 0, 0)), "\n".join(lines))
    return path


def test_the_next_days_zip_keeps_the_work_at_the_desk(run, tmp_path):
    first = {(500, 3): "Poa sp.", (501, 3): "Poa sp.", (502, 4): "blurred", (503, 0): "green"}
    one = longleaf.update(run, notebook(tmp_path / "1.zip", 1, first), tmp_path / "one")
    draw(503, 0).save(tmp_path / "wrong.png")
    fix, classes = (
        put(tmp_path / "fix.csv", "path,label", "wrong.png,red"),
        {"rename": "Poa sp.=Poa", "drop": "blurred"},
    )
    two = longleaf.update(one, fix, tmp_path / "two", **classes)
    later = notebook(tmp_path / "2.zip", 2, first | {(504, 3): "poa sp.", (505, 4): "blurred"})
    three = longleaf.update(two, [later, tmp_path / "1.zip"], tmp_path / "three", **classes)
    assert counts(three) == SIZES | {"red": 31, "Poa": 3}
    assert changes(two) == [
        ("wrong.png", "corrected", "green", "red"),
        ("wznlr-500.png", "renamed", "Poa sp.", "Poa"),
        ("wznlr-501.png", "renamed", "Poa sp.", "Poa"),
        ("wznlr-502.png", "withdrawn", "blurred", ""),
    ]
    assert changes(three) == [("wrong.png", "not applied", "red", "red"), ("wznlr-504.png", "added", "", "Poa")]
    back = command("update", three.folder, later, "--as-new", "--out", tmp_path / "back").stdout
    assert "new: 'blurred', 'Poa sp.'" in back and counts(tmp_path / "back")["green"] == 16


@pytest.mark.parametrize("order", [1, -1])
def test_two_zips_in_one_command_give_each_photo_once_with_its_last_name(run, photos, tmp_path, order):
    first = {(500, 0): "green", (501, 0): "red", (502, 1): None}
    zips = [notebook(tmp_path / "1.zip", 1, first)]
    zips.append(notebook(tmp_path / "2.zip", 2, {(500, 0): "red", (501, 0): None, (502, 1): "green"}))
    wanted = SIZES | {"red": 31, "green": 16}
    assert counts(longleaf.update(run, zips[::order], tmp_path / "a")) == wanted
    assert counts(longleaf.train([photos, *zips[::order]], tmp_path / "b", recipe="fast", **TINY)) == wanted


def test_the_only_name_of_a_notebook_can_be_taken_back(run, tmp_path):
    named = longleaf.update(run, notebook(tmp_path / "1.zip", 1, {(500, 0): "red"}), tmp_path / "a")
    unnamed = notebook(tmp_path / "2.zip", 2, {(500, 0): None})
    assert counts(longleaf.update(named, unnamed, tmp_path / "b")) == SIZES
    with pytest.raises(longleaf.InputError, match="not labels"):
        longleaf.update(run, unnamed, tmp_path / "c")


def test_each_way_to_withdraw_a_photo_even_one_that_is_deleted(photos, tmp_path):
    mine = shutil.copytree(photos, tmp_path / "mine")
    run = longleaf.train(mine, tmp_path / "run", recipe="fast", **TINY)
    split = pd.read_csv(run.folder / "split.csv")
    split.loc[split["path"].str.endswith(("red/0.jpg", "red/1.jpg")), "split"] = "dropped"
    split.to_csv(tmp_path / "split.csv", index=False)
    for name in ("1", "5"):
        (mine / f"red/{name}.jpg").unlink()
    review = put(mine / "review.csv", "path,label,set_aside", "red/2.jpg,,unusable", "red/3.jpg,,skipped")
    blurred = put(mine / "blurred.csv", "path,label", "red/4.jpg,blurred", "red/5.jpg,green")
    after = longleaf.update(run, [tmp_path / "split.csv", review, blurred], tmp_path / "after", drop="blurred")
    assert counts(after) == SIZES | {"red": 25, "green": 16}
    withdrawn = [name for name, change, *_ in changes(after) if change == "withdrawn"]
    assert withdrawn == ["0.jpg", "1.jpg", "2.jpg", "4.jpg"]
    again = longleaf.update(after, [mine, run.folder / "split.csv", after.folder / "split.csv"], tmp_path / "again")
    assert counts(again) == counts(after)

    split = pd.read_csv(again.folder / "split.csv")
    split.loc[split["path"].str.endswith("red/0.jpg"), "split"] = "train"
    split.to_csv(tmp_path / "split.csv", index=False)
    assert counts(longleaf.update(again, tmp_path / "split.csv", tmp_path / "restored"))["red"] == 26


def test_a_correction_given_to_train_outlasts_its_folder(photos, tmp_path):
    fix = pd.DataFrame({"path": [photos / "red/0.jpg"], "label": ["green"]})
    run = longleaf.train([photos, fix], tmp_path / "run", recipe="fast", **TINY)
    assert "A later source gives another label to 1 photo, and that label stands." in run.metrics["remarks"]
    assert counts(longleaf.update(run, photos, tmp_path / "again")) == SIZES | {"red": 29, "green": 16}


def test_a_conflict_is_settled_by_removing_the_wrong_file(photos, tmp_path):
    mine = shutil.copytree(photos, tmp_path / "mine")
    twin = shutil.copy(mine / "red/0.jpg", mine / "green/twin.jpg")
    run = longleaf.train(mine, tmp_path / "run", recipe="fast", **TINY)
    assert counts(longleaf.update(run, mine, tmp_path / "same")) == counts(run) == SIZES | {"red": 29}
    os.unlink(twin)
    assert counts(longleaf.update(run, mine, tmp_path / "settled")) == SIZES


def test_a_copy_of_a_held_out_photo_stays_held_out(photos, new_photos, tmp_path):
    shutil.copytree(photos, tmp_path / "data/train")
    test = shutil.copytree(new_photos, tmp_path / "data/test")
    run = longleaf.train(tmp_path / "data", tmp_path / "run", recipe="fast", **TINY)
    again = draw_folders(tmp_path / "again/train", {"red": 20}, start=70)
    shutil.copy(test / "red/1000.jpg", again / "red/same.jpg")
    Image.open(test / "red/1001.jpg").resize((80, 80)).save(again / "red/smaller.jpg")
    updated = longleaf.update(run, again.parent, tmp_path / "updated")
    assert counts(updated) == SIZES | {"red": 50}
    assert updated.metrics["split_sizes"]["test"] == 19


def test_the_summary_says_when_a_score_is_not_comparable_or_clearly_worse(run, tmp_path):
    def remarks(data, out, **options):
        return " ".join(longleaf.update(run, data, tmp_path / out, **options).metrics["remarks"])

    assert "not comparable" not in remarks((), "renamed", rename="red=crimson")
    more = remarks(draw_folders(tmp_path / "more", {"red": 3}, start=70), "added")
    assert "not comparable" in more and "Of the 51 that both scored" in more and "worse" not in more
    worse = remarks(draw_folders(tmp_path / "mistyped", {"rde": 60}, start=70), "worse")
    assert "clearly worse" in worse and "taken for 'rde'" in worse


def test_new_names_are_set_against_those_of_the_run(run, tmp_path):
    scale = longleaf.update(run, out=tmp_path / "scale", rename={"red": "1-5", "green": "Poa annua"})
    new = draw_folders(tmp_path / "new", {"05-Jan": 2, "Poa sp.": 2}, start=70)
    updated = longleaf.update(scale, new, tmp_path / "updated")
    assert counts(updated)["1-5"] == 32
    assert any("'Poa sp.' and 'Poa annua'" in sentence for sentence in updated.metrics["remarks"])


def test_a_colleagues_run_is_merged_without_its_photos(run, photos, tmp_path):
    def fixes(*pairs):
        return pd.DataFrame(
            [(photos / f"red/{number}.jpg", label) for number, label in pairs], columns=["path", "label"]
        )

    field = draw_folders(tmp_path / "field", {"red": 2, "green": 0, "blue": 0, "yellow": 4}, start=70)
    shutil.copytree(field, tmp_path / "their-field")
    theirs = longleaf.update(run, [field, fixes((0, "green"), (1, "green"))], tmp_path / "theirs", rename="blue=navy")
    ours = longleaf.update(run, fixes((1, "blue"), (2, "blue")), tmp_path / "ours")
    shutil.rmtree(field)
    merged = longleaf.update(ours, theirs, tmp_path / "merged")
    assert counts(merged) == {"green": 16, "navy": 8, "red": 29, "yellow": 4}
    assert [row for row in changes(merged) if row[1] in ("conflict", "corrected")] == [
        ("0.jpg", "corrected", "red", "green"),
        ("1.jpg", "conflict", "navy", "navy"),
    ]
    again = longleaf.update(merged, [theirs, run, tmp_path / "their-field", photos], tmp_path / "again")
    assert counts(again) == counts(merged)
    other = longleaf.train(photos, tmp_path / "other", recipe="fast", **TINY | {"seed": 1})
    with pytest.raises(longleaf.InputError, match="another encoder"):
        longleaf.update(ours, other, tmp_path / "refused")


def test_a_colleagues_copy_of_a_held_out_photo_stays_held_out(photos, new_photos, tmp_path):
    shutil.copytree(photos, tmp_path / "data/train")
    shutil.copytree(new_photos, tmp_path / "data/test")
    ours = longleaf.train(tmp_path / "data", tmp_path / "ours", recipe="fast", **TINY)
    field = draw_folders(tmp_path / "field", {"red": 2, "green": 2}, start=70)
    Image.open(new_photos / "red/1000.jpg").save(field / "red/copy.jpg", quality=70)
    theirs = longleaf.train(field, tmp_path / "theirs", recipe="fast", **TINY)
    assert counts(longleaf.update(ours, theirs, tmp_path / "merged")) == SIZES | {"red": 32, "green": 17}


def test_the_embeddings_of_another_run_of_the_same_encoder_are_refused(run, tmp_path):
    swapped = longleaf.update(run, out=tmp_path / "swapped", rename={"red": "green", "green": "red"})
    shutil.copy(run.folder / "embeddings.npz", swapped.folder)
    with pytest.raises(longleaf.InputError, match="another model"):
        longleaf.update(swapped, out=tmp_path / "new")


@pytest.mark.parametrize(("stopped_in", "blue"), [("flush_to_disk", "blue"), ("finish_replacing", "navy")])
def test_an_interrupted_overwrite_leaves_one_whole_run(run, tmp_path, monkeypatch, stopped_in, blue):
    target = longleaf.update(run, out=tmp_path / "target").folder
    real, calls = getattr(outputs, stopped_in), []

    def killed(path):
        calls.append(path)
        if stopped_in == "finish_replacing":
            (path / ".longleaf-complete/embeddings.npz").replace(path / "embeddings.npz")
        elif len(calls) < 4:
            return real(path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(outputs, stopped_in, killed)
        longleaf.update(run, out=target, rename="blue=navy", overwrite=True)
    assert blue in counts(longleaf.update(target, out=tmp_path / "next"))
    assert all(blue in (target / name).read_text("utf-8") for name in ("split.csv", "metrics.json", "report.html"))

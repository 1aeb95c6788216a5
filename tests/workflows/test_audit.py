import re
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import TINY, draw, draw_folders
from PIL import Image, ImageOps

import longleaf
from longleaf.collection import Collection
from longleaf.evaluation.findings import label_findings
from longleaf.evaluation.label_ranking import rank_labels
from longleaf.kinds.one_name.heads import rival_odds


def test_audit(tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    train = draw_folders(data / "train", {"red": 20, "<b>x": 20})
    draw_folders(data / "test", {"red": 2, "<b>x": 2}, start=100)
    ImageOps.mirror(draw(0)).save(train / "red/copy.jpg", quality=50)
    draw(1).save(train / "<b>x/conflict.png")
    shutil.copy(train / "red/2.jpg", data / "test/red/leak.jpg")
    draw(50, 1).save(train / "red/swapped.jpg")
    draw(51).resize((20, 20)).save(train / "red/tiny.png")
    Image.new("RGB", (96, 96), "black").save(train / "red/blank.jpg")
    (train / "red/broken.jpg").write_text("no photo")
    draw_folders(train, {"Red ": 1}, start=60)

    summary = longleaf.audit(data, out, **TINY)
    findings = pd.read_csv(out / "findings.csv", dtype=str)
    assert list(findings)[:3] == ["path", "finding", "group"]
    names = findings.assign(name=findings["path"].str.rpartition("/")[2])
    found = names.groupby("finding")["name"].agg(set).to_dict()
    assert found["conflict"] == {"1.jpg", "conflict.png"}
    assert found["leak"] == {"2.jpg", "leak.jpg"}
    assert {frozenset(group) for group in names.query("finding == 'duplicate'").groupby("group")["name"].agg(list)} == {
        frozenset({"0.jpg", "copy.jpg"}),
        frozenset({"2.jpg", "leak.jpg"}),
    }
    assert [found[kind] for kind in ("tiny", "blank", "unreadable", "name-variant")] == [
        {"tiny.png"},
        {"blank.jpg"},
        {"broken.jpg"},
        {"60.jpg"},
    ]
    assert "swapped.jpg" in found["suspect-label"]
    assert "<b>x" not in (out / "report.html").read_text()

    clean = pd.read_csv(out / "clean.csv")
    row, page = clean["path"].str.endswith("swapped.jpg").idxmax() + 2, (out / "report.html").read_text()
    assert f"Row {row} of clean.csv</b><br>red/swapped.jpg" in page
    typical = re.findall(r'alt="(.*?)/\d+.jpg"', page.partition("Typical of")[2].partition("<h")[0])
    assert typical == ["red"] * 2 + ["&lt;b&gt;x"] * 2
    assert len(clean) == summary["kept"] == 48
    assert clean.loc[clean["path"].str.endswith("swapped.jpg"), "label"].tolist() == ["red"]
    skipped = longleaf.train(out / "clean.csv", tmp_path / "run", recipe="fast", **TINY).metrics["skipped"]
    assert {photo["path"] for photo in skipped} == set(clean["path"][:2])  # the conflict, until a person chooses
    clean[1:].to_csv(out / "clean.csv", index=False)
    with pytest.raises(longleaf.InputError, match="will not overwrite"):
        longleaf.audit(data, out, **TINY)


@pytest.mark.parametrize("right", ["red", "green"])
def test_a_photo_under_two_labels_is_used_once_the_wrong_row_is_deleted(tmp_path, right):
    data, out = draw_folders(tmp_path / "data", {"green": 6, "red": 6}), tmp_path / "out"
    for name in [*(f"green/copy{number}" for number in range(7)), "red/copy"]:
        draw(99).save(data / f"{name}.png")

    longleaf.audit(data, out, check_labels=False)
    clean, page = pd.read_csv(out / "clean.csv"), (out / "report.html").read_text()
    assert clean["label"][:2].tolist() == ["green", "red"]
    assert clean["note"].str.startswith("conflict 1: stands under", na=False).tolist() == [True] * 2 + [False] * 12
    assert "<b>green</b>, row 2" in page
    assert "<b>red</b>, row 3" in page

    clean[clean["note"].isna() | (clean["label"] == right)].to_csv(out / "clean.csv", index=False)
    longleaf.train(out / "clean.csv", tmp_path / "run", recipe="fast", **TINY)
    split = pd.read_csv(tmp_path / "run" / "split.csv")
    assert split.loc[split["path"].str.contains("copy") & (split["split"] != "dropped"), "label"].tolist() == [right]


def test_crops_under_two_labels_are_no_conflict_and_all_kept(tmp_path):
    data = draw_folders(tmp_path / "data", {"green": 3, "red": 3})
    for name, corner in (("green/a", 0), ("red/b", 25), ("red/c", 50)):
        draw(99, side=240).crop((corner, corner, corner + 170, corner + 170)).save(data / f"{name}.jpg")
    assert longleaf.audit(data, tmp_path / "out", check_labels=False)["kept"] == 9
    assert pd.read_csv(tmp_path / "out" / "findings.csv").empty
    assert "3 photos are versions of one another" in (tmp_path / "out" / "report.html").read_text()


def test_the_strict_filter_keeps_conflicts_out_of_the_clean_table(tmp_path):
    data = draw_folders(tmp_path / "data", {"green": 3, "red": 3})
    shutil.copy(data / "red/0.jpg", data / "green/copy.jpg")
    assert longleaf.audit(data, tmp_path / "out", check_labels=False, repetition_filter="strict")["kept"] == 5
    assert "add a row" in (tmp_path / "out" / "report.html").read_text()


def test_a_rare_class_is_not_suspect_but_a_stray_is():
    rng, sizes = np.random.default_rng(0), [80, 80, 4, 1]
    targets = np.repeat(np.arange(4), sizes)
    centres = rng.normal(0, 1, (4, 32)) + 2
    features = centres[targets] + rng.normal(0, 0.5, (len(targets), 32))
    features[0], features[1] = features[90] + rng.normal(0, 0.3, 32), rng.normal(0, 2, 32)
    table = Collection.of(map(str, range(len(targets))), labels=map(str, targets))
    embeddings = features.astype(np.float32)
    ranking = rank_labels(table, np.arange(len(table)), embeddings, embeddings, rival_odds)
    found = {(finding.row, finding.kind) for finding in label_findings(ranking)}
    assert {(0, "suspect-label"), (1, "outlier")} <= found
    assert {row for row, _ in found} == {0, 1}
    typical = ranking["typicality"][:80].idxmax()
    assert np.linalg.norm(features[typical] - centres[0]) < np.quantile(
        np.linalg.norm(features[:80] - centres[0], axis=1), 0.1
    )

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import TINY, draw, draw_folders, shared
from PIL import Image, ImageEnhance, ImageOps

import longleaf
from longleaf.auditing import label_findings, rank_labels
from longleaf.collection import Collection, read_photos
from longleaf.collection.copies.sets import remembered
from longleaf.collection.scan import scan
from longleaf.drawing import SPECIES, draw_leaf

EDITS = {
    "recompressed": lambda image: image,
    "third": lambda image: image.resize((image.width // 3, image.height // 3)),
    "flipped": ImageOps.flip,
    "turned": lambda image: image.rotate(90, expand=True),
    "turned back": lambda image: image.rotate(270, expand=True),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "cropped": lambda image: image.crop((7, 0, image.width - 3, image.height - 8)),
}


def test_edited_copies_are_found_in_a_collection_and_from_fingerprints(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        leaf = draw_leaf(SPECIES["Oval leaf"], rng).resize((240, 180))
        leaf.save(tmp_path / f"a{number}.png")
        if number < 2 * len(EDITS):
            list(EDITS.values())[number // 2](leaf).save(tmp_path / f"b{number}.jpg", quality=50)
    scanned = scan(read_photos(tmp_path))
    looks, copies = scanned.thumbnails, pd.Series(scanned.links.copies)
    assert copies[:40].nunique() == 40
    assert copies[40:].tolist() == copies[:14].tolist()
    same, copies = remembered(looks, np.arange(19, 54), looks.memory(np.arange(20)))
    assert (same.tolist(), copies.tolist()) == ([19], list(range(40, 54)))


def test_different_leaves_on_one_background_are_not_copies():
    table = read_photos(shared("data", "plantvillage", "Tomato_healthy"))
    copies = pd.Series(scan(table).links.copies)
    assert copies.duplicated(keep=False).mean() <= 0.01


def test_one_shape_in_another_colour_is_no_copy(tmp_path):
    for name in ("green", "red"):
        image = Image.new("RGB", (96, 96), "white")
        image.paste(name, (20, 30, 70, 60))
        image.save(tmp_path / f"{name}.png")
    table = read_photos(tmp_path)
    copies = pd.Series(scan(table).links.copies)
    assert copies.nunique() == 2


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
    assert len(clean) == summary["kept"] == 46
    assert clean.loc[clean["path"].str.endswith("swapped.jpg"), "label"].tolist() == ["red"]
    assert longleaf.train(out / "clean.csv", tmp_path / "run", recipe="fast", **TINY).metrics["skipped"] == []
    clean[1:].to_csv(out / "clean.csv", index=False)
    with pytest.raises(longleaf.InputError, match="will not overwrite"):
        longleaf.audit(data, out, **TINY)


def test_a_rare_class_is_not_suspect_but_a_stray_is():
    rng, sizes = np.random.default_rng(0), [80, 80, 4, 1]
    targets = np.repeat(np.arange(4), sizes)
    centres = rng.normal(0, 1, (4, 32)) + 2
    features = centres[targets] + rng.normal(0, 0.5, (len(targets), 32))
    features[0], features[1] = features[90] + rng.normal(0, 0.3, 32), rng.normal(0, 2, 32)
    table = Collection.of(map(str, range(len(targets))), labels=map(str, targets))
    tensor = torch.tensor(features).float()
    found = {(f.row, f.finding) for f in label_findings(rank_labels(table, np.arange(len(table)), tensor, tensor))}
    assert {(0, "suspect-label"), (1, "outlier")} <= found
    assert {row for row, _ in found} == {0, 1}

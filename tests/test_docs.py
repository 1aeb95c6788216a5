import re
from pathlib import Path

import numpy as np
from conftest import SMALL, pretrained

import longleaf
from longleaf.estimators import Scaling
from longleaf.estimators.cross_validation import Folds, Refit, cross_validate

DOCS = Path(__file__).resolve().parents[1] / "docs"


def test_the_python_examples_run(photos, new_photos, tmp_path, monkeypatch):
    pretrained(SMALL, 56)
    (tmp_path / "photos").symlink_to(photos)
    (tmp_path / "new-photos").symlink_to(new_photos)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.S)), names)
    assert names["scores"]["accuracy"] > 0.8
    assert list(names["summary"]["arms"]) == ["natural", "square_root"]
    inputs, labels = names["dataset"].tensors
    assert (names["network"](inputs).argmax(1) == labels).float().mean() > 0.9


def test_every_setting_is_documented():
    text = (DOCS / "recipes.md").read_text("utf-8")
    assert [name for name in longleaf.Recipe.model_fields if f"`{name}`" not in text] == []


def test_the_example_of_a_new_head_can_be_cross_validated():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "code.md").read_text("utf-8"), re.S)[1], names)
    targets = np.arange(40) % 2
    embeddings = np.random.default_rng(0).normal(3 * targets[:, None], 1, (40, 8)).astype(np.float32)
    refit = Refit(scaling=Scaling.of(embeddings, targets), head=lambda scaling, _: names["NearestMean"](scaling))
    folds = Folds(embeddings=embeddings, targets=targets, weights=np.ones(40), numbers=np.arange(40) % 5)
    assert cross_validate(refit, folds)[0].tolist() == targets.tolist()


def test_every_link_within_the_manual_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {"", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)}

    broken = []
    for page in (*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []

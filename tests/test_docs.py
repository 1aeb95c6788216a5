import re

import numpy as np
from conftest import ROOT, SMALL, pretrained
from typer.main import get_command

import longleaf
from longleaf.cli.commands import app
from longleaf.estimators import Scaling
from longleaf.estimators.cross_validation import Folds, Refit, cross_validate

DOCS = ROOT / "docs"


def test_the_python_examples_run(photos, new_photos, tmp_path, monkeypatch):
    pretrained(SMALL, 56)
    (tmp_path / "photos").symlink_to(photos)
    (tmp_path / "new-photos").symlink_to(new_photos)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.S)), names)
    assert names["scores"]["accuracy"] > 0.8
    assert names["search"].best_score_ > 0.8 and longleaf.load("best.safetensors").classes == names["model"].classes
    assert list(names["summary"]["arms"]) == ["natural", "square_root"]
    inputs, labels = names["dataset"].tensors
    assert (names["network"](inputs).argmax(1) == labels).float().mean() > 0.9


def test_every_public_name_is_in_the_reference():
    words = re.findall(r"\w+", (DOCS / "reference/python-api.md").read_text("utf-8"))
    assert set(longleaf.__all__) - set(words) == {"__version__"}


def test_every_setting_is_documented():
    text = (DOCS / "reference/recipes.md").read_text("utf-8")
    assert [name for name in longleaf.Recipe.model_fields if f"`{name}`" not in text] == []


def test_the_example_of_a_new_head_can_be_cross_validated():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "code.md").read_text("utf-8"), re.S)[1], names)
    targets = np.arange(40) % 2
    embeddings = np.random.default_rng(0).normal(3 * targets[:, None], 1, (40, 8)).astype(np.float32)
    refit = Refit(scaling=Scaling.of(embeddings, targets), head=lambda scaling, _: names["NearestMean"](scaling))
    folds = Folds(embeddings=embeddings, targets=targets, weights=np.ones(40), numbers=np.arange(40) % 5)
    assert cross_validate(refit, folds)[0].tolist() == targets.tolist()


def test_links_into_the_manual_lead_to_a_page():
    """`mkdocs build --strict` checks the links within it, but reads neither the README nor the source."""
    files = [*ROOT.glob("*.md"), *ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.toml"), *ROOT.glob("benchmarks/*.py")]
    broken = []
    for file in files:
        for page, anchor in re.findall(r"\bdocs/([\w/-]+\.(?:md|png))#?([\w-]*)", file.read_text("utf-8")):
            if not (DOCS / page).exists() or (anchor and anchor not in anchors(DOCS / page)):
                broken.append(f"{file.name}: {page}#{anchor}")
    assert broken == []


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_command_in_the_manual_has_only_real_options():
    commands = get_command(app).commands
    unknown = []
    for page in (ROOT / "README.md", *DOCS.rglob("*.md")):
        for name, rest in re.findall(r"(?:^|`|-m )longleaf ([a-z]+)([^`\n]*)", page.read_text("utf-8"), re.M):
            options = {flag for option in commands[name].params for flag in (*option.opts, *option.secondary_opts)}
            unknown += [f"{page.name}: {name} {flag}" for flag in re.findall(r"--[\w-]+", rest) if flag not in options]
    assert unknown == []

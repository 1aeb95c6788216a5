import re
from pathlib import Path

from conftest import pretrained

import longleaf

DOCS = Path(__file__).resolve().parents[1] / "docs"


def test_the_python_examples_run(photos, new_photos, tmp_path, monkeypatch):
    pretrained(longleaf.Recipe().backbone, 56)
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

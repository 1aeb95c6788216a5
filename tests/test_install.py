"""The package as users get it. Its dependencies are those already installed, so that nothing large is downloaded."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, SMALL, pretrained


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_longleaf_runs_the_demo(tmp_path, source):
    def run(*words, **options):
        done = subprocess.run(
            [sys.executable, *map(str, words)], capture_output=True, text=True, cwd=tmp_path, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    pretrained(SMALL, 56)
    if source == "wheel":
        run("-m", "pip", "wheel", "--no-deps", ROOT)
        package = next(tmp_path.glob("*.whl"))
    elif shutil.which("git") and (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("needs git and a git checkout")
    run("-m", "pip", "install", "--no-deps", "--target", "site", package)
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path) in run("-c", "import longleaf; print(longleaf.__file__)", env=installed)
    assert "drawn" in run(tmp_path / "site/bin/longleaf", "demo", env=installed)
    assert "drawn" in (tmp_path / "longleaf-demo/report.html").read_text()
    assert (tmp_path / "longleaf-demo/answers.csv").read_text().count("drawn-") == 14

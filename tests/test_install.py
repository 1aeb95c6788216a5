"""The package as users get it. Its dependencies are those already installed, so that nothing large is downloaded."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, SMALL, pretrained


def python(folder, *words, **options):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, cwd=folder, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(package, folder):
    """Gives the content of the command, and of each file of the package."""
    python(folder, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", "site", package)
    files = [folder / "site/bin/longleaf", *folder.glob("site/longleaf/**/*")]
    return {file.relative_to(folder): file.read_bytes() for file in files if file.is_file()}


def assert_runs_the_demo(folder):
    pretrained(SMALL, 56)
    installed = os.environ | {"PYTHONPATH": str(folder / "site")}
    assert str(folder) in python(folder, "-c", "import longleaf; print(longleaf.__file__)", env=installed)
    assert "drawn" in python(folder, folder / "site/bin/longleaf", "demo", env=installed)
    assert "drawn" in (folder / "longleaf-demo/report.html").read_text()
    assert (folder / "longleaf-demo/answers.csv").read_text().count("drawn-") == 14


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    python(folder := tmp_path_factory.mktemp("wheel"), "-m", "pip", "wheel", "--no-deps", ROOT)
    return folder, install(next(folder.glob("*.whl")), folder)


def test_an_installed_wheel_runs_the_demo(wheel):
    assert_runs_the_demo(wheel[0])


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs git and a git checkout")
def test_git_installs_the_same_files_or_else_ones_that_run_the_demo_too(wheel, tmp_path):
    if install(f"git+{ROOT.as_uri()}", tmp_path) != wheel[1]:  # as with changes that are not committed yet
        assert_runs_the_demo(tmp_path)

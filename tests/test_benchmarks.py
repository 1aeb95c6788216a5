"""The benchmarks take too long to run here, but each must load, be listed, and say what it lacks."""

import importlib
import inspect
import re
import subprocess
import sys

import pytest
from conftest import ROOT

NAMES = sorted(file.stem for file in ROOT.glob("benchmarks/[a-z]*.py") if file.stem not in ("baselines", "common"))


def benchmarks(*arguments):
    return subprocess.run([sys.executable, "-m", "benchmarks", *arguments], capture_output=True, text=True, cwd=ROOT)


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_imports_and_needs_no_option(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    inspect.signature(importlib.import_module(f"benchmarks.{name}").main).bind("scratch")


def test_the_list_shows_each_benchmark_and_where_the_photos_are_published():
    shown = benchmarks().stdout
    assert re.findall(r"^  (\w+) ", shown, re.M) == NAMES
    assert "https://github.com/AlexOlsen/DeepWeeds" in shown


def test_each_benchmark_has_its_figures_in_the_manual():
    figures = (ROOT / "docs/figures.md").read_text("utf-8")
    assert sorted(set(re.findall(r"python -m benchmarks ([a-z_]+)", figures))) == NAMES


def test_a_missing_collection_fails_with_its_name(tmp_path):
    done = benchmarks("papers", "--parts", "ymuft", "--data", tmp_path)
    assert done.returncode == 1
    assert f"{tmp_path / 'seedlings'} does not exist" in done.stderr


def test_a_benchmark_takes_its_options():
    done = benchmarks("copy_scale", "--photos", "1000")
    assert done.returncode == 0, done.stderr
    assert "\n| 1000 |" in done.stdout

import os
import subprocess
import sys

import pytest
from conftest import TINY_FLAGS, command, command_json, put

import longleaf


def modules_after(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_help_and_plan_import_nothing_heavy(tmp_path):
    assert not modules_after("from longleaf.cli import app; app(['train', '--help'])") & {"torch", "pandas", "numpy"}
    plan = f"import longleaf; longleaf.plan(counts=dict(a=9, b=2), strategy='ymuft', plot={str(tmp_path / 'p.png')!r})"
    assert "torch" not in modules_after(plan)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_a_quick_exit_keeps_what_was_printed_and_what_libraries_do_at_exit(tmp_path):
    script = """
import atexit, os, sys
from longleaf.cli.start_up import quick_exit
with quick_exit():
    atexit.register(os.mkdir, sys.argv[1])
    print("buffered")
    sys.exit(int(sys.argv[2]))
"""
    for status in (0, 3):
        words = [sys.executable, "-c", script, tmp_path / str(status), str(status)]
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"PYTHONUNBUFFERED": ""})
        assert (done.returncode, done.stdout) == (status, "buffered\n") and (tmp_path / str(status)).is_dir()


def test_every_public_name_resolves():
    assert all(callable(getattr(longleaf, name)) for name in longleaf.__all__ if name != "__version__")


def test_train_evaluate_and_explain(photos, new_photos, tmp_path):
    run = tmp_path / "my run"
    summary = command("train", photos, "--out", run, *TINY_FLAGS, "--set", "batch-size=8").stdout
    assert "Macro-F1" in summary and f"longleaf predict '{run}'" in summary
    assert "batch_size = 8" in (run / "recipe.toml").read_text()
    scores = command_json("evaluate", run, new_photos, "--with", run)
    assert {"accuracy", "macro_f1", "macro_precision", "macro_recall", "per_class"} <= scores.keys()
    assert "6 pictures" in command("explain", run, new_photos / "red", "--out", tmp_path / "maps").stdout


def test_compare_and_audit(photos, tmp_path):
    compared = command(
        "compare",
        photos,
        "--out",
        tmp_path / "c",
        "--recipe",
        "fast",
        "--strategy",
        "natural,balanced",
        "--seeds",
        1,
        *TINY_FLAGS,
    )
    assert "balanced" in compared.stdout
    assert "keeps 51" in command("audit", photos, "--out", tmp_path / "a", "--no-check-labels").stdout


def test_plan(photos):
    assert command_json("plan", photos, "--epochs", 2)["seen_per_class"] == {"blue": 8, "green": 24, "red": 48}
    assert "Fold sizes: 12, 20, 28" in command("plan", photos, "--strategy", "ymuft").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plan", "nowhere"], "does not exist"),
        (["plan", "."], "No labelled photos"),
        (["plan", "PHOTOS", "--strategy", "ymuft", "--epochs", "1"], "--epochs 2 or more"),
        (["plan", "PHOTOS", "--recipe", "fats"], "Did you mean 'fast'"),
        (["plan", "PHOTOS", "--set", "epochs"], "name=value"),
        (["train", "PHOTOS"], "--out"),
        (["train", "PHOTOS", "--out", "run"], "--weights FILE"),
    ],
)
def test_wrong_input_exits_with_2_and_leaves_nothing(photos, tmp_path, arguments, message):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(photos.parent / "no-cache"), "NO_COLOR": "1"}
    words = [photos if word == "PHOTOS" else word for word in arguments]
    done = command(*words, status=2, afresh="--out" in words, cwd=tmp_path, env=offline)  # only that one needs weights
    assert message in done.stderr
    assert not done.stdout and not list(tmp_path.iterdir())


def test_redirected_output_is_utf_8_whatever_the_code_page(tmp_path):
    counts = put(tmp_path / "counts.csv", "label,count", "Žebříček,5", "松,3")
    printed = command("plan", "--counts", counts, afresh=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Žebříček" in printed.stdout and "松" in printed.stdout

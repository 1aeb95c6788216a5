"""No command costs a person a file or a result."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import TINY, draw, draw_folders, put, same_weights
from typer.testing import CliRunner

import longleaf
from longleaf import InputError
from longleaf.cli import app
from longleaf.storage.output_record import locked
from longleaf.training import checkpoint
from longleaf.workflows import demo

FAST = {"recipe": "fast", **TINY}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def when_replacing(monkeypatch, name, error):
    """Have the system refuse to put any file in place under that name."""
    replace = Path.replace

    def refuse(self, target):
        if target.name == name:
            raise error
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", refuse)


@pytest.fixture
def few_drawn_leaves(monkeypatch):
    monkeypatch.setattr(demo, "SPECIES", {"Oval": demo.Species(6, 0.27), "Narrow": demo.Species(5, 0.1)})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "\npath,label\na.jpg,oak\n"),
        ("survey.csv", "path,label,probability,status,checked_by\na.jpg,oak,0.5,ok,AB\n"),
        ("species.txt", "a.jpg;oak;plot 3;1\nb.jpg;elm;plot 3;2\n"),
    ],
)
def test_predict_keeps_a_table_that_only_looks_like_answers(run, new_photos, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="--overwrite"):
        longleaf.predict(run, new_photos, tmp_path / name)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


def test_predict_keeps_corrected_answers_unless_forced(run, new_photos, tmp_path):
    answers = tmp_path / "answers.csv"
    longleaf.predict(run, new_photos / "red", answers)
    written = answers.read_bytes()
    answers.write_bytes(written.replace(b",red,", b",oak,", 1))
    with pytest.raises(InputError, match="has changed since"):
        longleaf.predict(run, new_photos / "red", answers)
    assert b",oak," in answers.read_bytes()
    longleaf.predict(run, new_photos / "red", answers, overwrite=True)
    assert answers.read_bytes() == written


def test_overwrite_never_reaches_an_input_or_a_photo(run, new_photos, tmp_path):
    copy = shutil.copytree(run.folder, tmp_path / "run")
    (tmp_path / "only.txt").write_text("red\ngreen\n")
    draw(0).save(tmp_path / "leaf.png")
    before = contents(tmp_path)
    for attempt in (
        lambda: longleaf.predict(copy, copy / "split.csv", copy / "split.csv", overwrite=True),
        lambda: longleaf.predict(copy, new_photos, copy / "model.safetensors", format="csv", overwrite=True),
        lambda: longleaf.predict(copy, new_photos, tmp_path / "only.txt", only=tmp_path / "only.txt", overwrite=True),
        lambda: longleaf.predict(copy, new_photos, tmp_path / "leaf.png", format="csv", overwrite=True),
        lambda: longleaf.plan(new_photos, plot=tmp_path / "leaf.png", overwrite=True),
        lambda: longleaf.train(copy / "split.csv", copy, overwrite=True, **FAST),
    ):
        with pytest.raises(InputError, match=r"an input|a photo"):
            attempt()
    assert contents(tmp_path) == before


def test_compare_keeps_the_users_results_and_report(photos, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "results.csv").write_text("my,own\n")
    (tmp_path / "report.html").write_text("my own report")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="will not overwrite"):
        longleaf.compare(photos, tmp_path, **TINY)
    assert contents(tmp_path) == before


def test_evaluate_replaces_its_own_report_but_not_that_of_a_run(run, new_photos, tmp_path):
    assert longleaf.evaluate(run, new_photos, tmp_path) == longleaf.evaluate(run, new_photos, tmp_path)
    with pytest.raises(InputError, match="written by `longleaf train`"):
        longleaf.evaluate(run, new_photos, run.folder)


def test_a_second_audit_leaves_no_ranking_of_the_first(photos, tmp_path):
    longleaf.audit(photos, tmp_path, **TINY)
    assert (tmp_path / "ranking.csv").exists()
    longleaf.audit(photos, tmp_path, check_labels=False)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["clean.csv", "findings.csv", "report.html"]


def test_overwrite_replaces_a_run_but_a_failure_does_not(run, new_photos, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    before = contents(folder)
    with pytest.raises(InputError, match="does not exist"):
        longleaf.train(tmp_path / "nowhere", folder, overwrite=True, **FAST)
    assert contents(folder) == before
    assert not same_weights(run, longleaf.train(new_photos, folder, overwrite=True, **FAST))


@pytest.mark.parametrize("job", ["train", "audit", "compare", "demo"])
def test_a_second_command_into_a_folder_is_refused_before_it_reads_anything(tmp_path, job):
    arguments = [tmp_path] if job == "demo" else ["no such photos", tmp_path]
    with locked(tmp_path), ThreadPoolExecutor(1) as pool, pytest.raises(InputError, match="Another Longleaf command"):
        pool.submit(getattr(longleaf, job), *arguments).result()
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "report.html"])
def test_a_disk_that_fills_at_the_end_leaves_a_run_to_resume(photos, run, tmp_path, monkeypatch, name):
    monkeypatch.setattr(checkpoint.Checkpoint, "due", lambda self: False)
    with monkeypatch.context() as disk:
        when_replacing(disk, name, OSError(errno.ENOSPC, "No space left on device"))
        with pytest.raises(OSError, match="No space"):
            longleaf.train(photos, tmp_path, **FAST)
    with pytest.raises(InputError, match="--resume"):
        longleaf.train(photos, tmp_path, **FAST)
    assert same_weights(run, longleaf.train(photos, tmp_path, resume=True, **FAST))
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(run.folder))


def test_overwrite_starts_an_unfinished_run_again(photos, new_photos, tmp_path, monkeypatch):
    with monkeypatch.context() as disk:
        when_replacing(disk, "report.html", OSError(errno.ENOSPC, "No space left on device"))
        with pytest.raises(OSError, match="No space"):
            longleaf.train(photos, tmp_path, **FAST)
    assert sum(longleaf.train(new_photos, tmp_path, overwrite=True, **FAST).metrics["split_sizes"].values()) == 18


def test_the_summary_names_the_file_that_holds_the_result(run, new_photos, tmp_path, monkeypatch):
    for name, arguments in {
        "answers.csv": ["predict", run.folder, new_photos, "--out", tmp_path / "answers.csv"],
        "report.html": ["evaluate", run.folder, new_photos, "--out", tmp_path],
        "clean.csv": ["audit", new_photos, "--out", tmp_path, "--no-check-labels", "--overwrite"],
    }.items():
        with monkeypatch.context() as excel:
            when_replacing(excel, name, PermissionError(errno.EACCES, "Access is denied"))
            done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        kept = tmp_path / name.replace(".", "-2.")
        assert str(kept) in done.stdout
        assert kept.stat().st_size


def test_the_demo_can_be_tried_again_and_its_leaves_can_be_read(tmp_path, few_drawn_leaves):
    with pytest.raises(InputError, match="Unknown backbone"):
        longleaf.demo(tmp_path / "demo", backbone="none")
    assert not os.listdir(tmp_path)
    folder = longleaf.demo(tmp_path / "demo", **TINY).folder
    with pytest.raises(InputError, match="already holds a run"):
        longleaf.demo(folder, **TINY)
    run = longleaf.demo(folder, overwrite=True, **TINY)
    assert len(longleaf.load(run).predict(folder / "drawn-leaves")) == 11


def test_the_demo_keeps_out_of_the_users_own_folder_of_leaves(tmp_path):
    draw_folders(tmp_path / "new-leaves", {"red": 1})
    with pytest.raises(InputError, match="already holds new-leaves"):
        longleaf.demo(tmp_path, **TINY)


def test_files_that_a_network_drive_numbers_alike_are_still_told_apart(tmp_path, monkeypatch):
    from longleaf.storage.outputs import Outputs

    def without_inode(path, stat=os.stat, **options):
        facts = stat(path, **options)
        return os.stat_result((facts.st_mode, 0, *facts[2:]))

    table, answers = put(tmp_path / "table.csv", "a"), put(tmp_path / "answers.csv", "b")
    monkeypatch.setattr(os, "stat", without_inode)
    Outputs(tmp_path, "predict", overwrite=True).reserve([answers.name], inputs=[table])
    with pytest.raises(longleaf.InputError, match="also an input"):
        Outputs(tmp_path, "predict", overwrite=True).reserve([table.name], inputs=[tmp_path / "." / table.name])

"""The rule for what may be replaced, without any model."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import draw

from longleaf import InputError
from longleaf.storage.output_record import RECORD_FILE, locked, own_outputs
from longleaf.storage.outputs import writing_to


def write(path, text="answers", *, command="predict", meanwhile=lambda: None, **options):
    with writing_to(path.parent, [path.name], command=command, **options) as outputs:
        meanwhile()
        with outputs.writing(path.name) as partial:
            partial.write_text(text)
    return outputs


def own_in(folder):
    return own_outputs(folder, os.listdir(folder))


def test_only_unchanged_output_of_the_same_command_is_replaced(tmp_path):
    file = tmp_path / "answers.csv"
    write(file, "first")
    write(file, "second")
    with pytest.raises(InputError, match="written by `longleaf predict`"):
        write(file, command="audit")
    assert file.read_text() == "second"
    file.write_text("Second")
    with pytest.raises(InputError, match=r"has changed since.*--overwrite"):
        write(file)
    assert file.read_text() == "Second"
    write(file, "third", overwrite=True)
    assert file.read_text() == "third"


def test_a_copy_of_an_output_is_the_users_but_an_empty_file_holds_nothing(tmp_path):
    write(tmp_path / "answers.csv")
    (tmp_path / "backup.csv").write_text("answers")
    with pytest.raises(InputError, match="not on record"):
        write(tmp_path / "backup.csv")
    (tmp_path / "empty.csv").touch()
    write(tmp_path / "empty.csv")
    assert (tmp_path / "empty.csv").read_text() == "answers"


def test_nothing_forces_a_write_onto_an_input_a_photo_or_a_folder(tmp_path):
    write(tmp_path / "answers.csv")
    (tmp_path / "link.csv").symlink_to(tmp_path / "answers.csv")
    draw(0).save(tmp_path / "leaf.png")
    (tmp_path / "folder.csv").mkdir()
    for name, cause in {"answers.csv": "also an input", "leaf.png": "a photo", "folder.csv": "a folder"}.items():
        with pytest.raises(InputError, match=cause):
            write(tmp_path / name, overwrite=True, inputs=[None, "even", tmp_path / "link.csv"])


@pytest.mark.parametrize("earlier", [False, True])
def test_a_file_that_appears_or_is_edited_during_the_work_is_kept(tmp_path, capsys, earlier):
    file = tmp_path / "answers.csv"
    (tmp_path / "answers-2.csv").write_text("mine too")
    if earlier:
        write(file, "earlier")
    outputs = write(file, "new", meanwhile=lambda: file.write_text("mine"))
    texts = {path.name: path.read_text() for path in tmp_path.glob("*.csv")}
    assert texts == {"answers.csv": "mine", "answers-2.csv": "mine too", "answers-3.csv": "new"}
    assert outputs.kept_as == {"answers.csv": str(tmp_path / "answers-3.csv")}
    assert "answers-3.csv" in capsys.readouterr().err


def test_a_file_that_excel_holds_is_found_before_the_work_or_costs_no_result(tmp_path, monkeypatch):
    file = tmp_path / "answers.csv"
    write(file, "earlier")
    real_open, real_replace = Path.open, Path.replace

    def unless_held(path):
        if path == file:
            raise PermissionError(13, "Permission denied")
        return path

    def open_in_excel():
        monkeypatch.setattr(Path, "replace", lambda self, target: real_replace(self, unless_held(target)))

    outputs = write(file, "new", meanwhile=open_in_excel)
    assert (file.read_text(), Path(outputs.kept_as[file.name]).read_text()) == ("earlier", "new")
    monkeypatch.setattr(Path, "open", lambda self, *more: real_open(unless_held(self), *more))
    with pytest.raises(InputError, match="open in Excel"):
        write(file, meanwhile=pytest.fail)


@pytest.mark.parametrize("place", ["file/answers.csv", f"{'long' * 100}.csv", f"new/{'long' * 100}.csv"])
def test_a_path_that_cannot_be_written_is_found_before_the_work(tmp_path, place):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        write(tmp_path / place, meanwhile=pytest.fail)


def test_commands_that_share_a_folder_lose_no_entry_and_survive_a_torn_line(tmp_path):
    (tmp_path / RECORD_FILE).write_bytes(b'7\n\xff\n["predict", "torn')
    files = [tmp_path / f"Ährenlese {number}.csv" for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, files))
    for file in files:
        write(file, "again")
    assert {file.read_text() for file in files} == {"again"}


def test_a_failure_leaves_no_folder_that_it_made(tmp_path):
    folder = tmp_path / "new/run"
    with (
        pytest.raises(ZeroDivisionError),
        locked(folder),
        writing_to(folder, ["a/b.csv"], command="demo") as outputs,
        outputs.writing("a/b.csv") as partial,
    ):
        partial.write_text(f"{1 / 0}")
    assert not os.listdir(tmp_path)


def test_a_folder_takes_one_command_until_that_ends_or_is_killed(tmp_path):
    hold = (
        "import pathlib, longleaf.storage.output_record as o\nwith o.locked(pathlib.Path()): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    source = {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", hold], cwd=tmp_path, env=os.environ | source, **pipes) as other:
        other.stdout.readline()
        for _ in range(2):  # a refusal must not free the lock
            with pytest.raises(InputError, match="Another Longleaf command"), locked(tmp_path):
                pass
        other.kill()
    with locked(tmp_path):
        with locked(tmp_path):
            pass
        with ThreadPoolExecutor(1) as pool, pytest.raises(InputError, match="Another Longleaf command"):
            pool.submit(locked(tmp_path).__enter__).result()
    assert not os.listdir(tmp_path)


def test_own_output_is_told_from_the_photos_beside_it(tmp_path):
    (tmp_path / "0001-leaf.png").touch()
    write(tmp_path / "plan.png", command="plan")
    assert own_in(tmp_path) == {"plan.png"}


@pytest.mark.parametrize(
    "names",
    [
        "explanations.csv 0001-leaf.png 12345-Ähre_2.png",
        "model.safetensors recipe.toml split.csv metrics.json report.html",
        "model.safetensors recipe.toml split.csv metrics.json report.html answers.csv drawn-leaves new-leaves",
        "findings.csv clean.csv ranking.csv report.html",
        "results.csv runs report.html",
    ],
)
def test_output_without_a_record_is_known_by_its_files(names):
    assert own_outputs("nowhere", [*names.split(), "leaf.png", "labels.csv", "oak"]) == set(names.split())
    assert not own_outputs("nowhere", ["results.csv", "runs", "clean.csv", "split.csv", "0001-leaf.png"])

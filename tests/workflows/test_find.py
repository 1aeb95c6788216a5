from pathlib import Path

import pandas as pd
import pytest
from conftest import command, draw_folders

import longleaf


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    """With yellow, which the model never learned."""
    folder = draw_folders(
        tmp_path_factory.mktemp("pile"), dict.fromkeys(["red", "green", "blue", "yellow"], 6), start=70
    )
    (folder / "zero.jpg").touch()
    return folder


def classes(matches):
    return [Path(match["path"]).parent.name for match in matches]


@pytest.mark.parametrize("name", ["yellow", "green"])
def test_examples_find_their_kind(run, pile, name):
    search = longleaf.find(run, pile, like=[pile / name / "70.jpg", pile / name / "71.jpg"])
    assert classes(search["matches"][:5]) == [name] * 5  # of six: the random network also sees the background
    assert (search["photos"], search["unreadable"], len(search["matches"])) == (25, 1, 24)


def test_an_ensemble_of_one_model_twice_ranks_as_that_model(run, pile):
    for sought in ({"like": pile / "red/70.jpg"}, {"label": "red"}):
        assert longleaf.find([run, run], pile, **sought) == longleaf.find(run, pile, **sought)


def test_the_command_writes_the_best_first(run, pile, tmp_path):
    done = command("find", run.folder, pile, "--label", "Blue", "--top", 6, "--out", tmp_path / "found.csv")
    found = pd.read_csv(tmp_path / "found.csv")
    assert list(found) == ["path", "score"] and found["score"].is_monotonic_decreasing
    assert classes(found.to_dict("records")) == ["blue"] * 6
    assert "Wrote 6 of 25 photos" in done.stdout and "Could not read 1 file" in done.stdout
    assert longleaf.load(run).predict(tmp_path / "found.csv")["score"].tolist() == found["score"].tolist()


def test_wrong_calls_name_the_cause(run, pile, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    for name, options, cause in [
        ("a.csv", {}, "either --like PHOTO or --label"),
        ("a.csv", {"label": "red", "like": pile / "red"}, "either --like PHOTO or --label"),
        ("a.csv", {"label": "yellow"}, "Unknown class 'yellow'"),
        ("a.csv", {"label": "red", "top": 0}, "at least 1"),
        ("a.csv", {"like": pile / "zero.jpg"}, "zero.jpg: empty file"),
        ("mine.csv", {"label": "red"}, "will not overwrite"),
    ]:
        with pytest.raises(longleaf.InputError, match=cause):
            longleaf.find(run, pile, tmp_path / name, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.csv"]

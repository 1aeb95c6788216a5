"""Which folder is a photo's class, and which file a row means."""

import pytest
from conftest import command_json, pairs, put, touch

from longleaf import InputError
from longleaf.collection import Columns, read_collection, read_photos
from longleaf.outputs import writing_to


@pytest.mark.parametrize("layout", ["{crop}/{state}", "train/{crop}/{state}", "{crop}/train/{state}"])
def test_the_level_of_the_classes(tmp_path, layout):
    touch(tmp_path, *(f"{layout.format(crop=c, state=s)}/a.jpg" for c in ("pea", "rye") for s in ("rust", "sound")))

    def classes(level):
        return list(read_collection(tmp_path, Columns(label_level=level)).class_sizes())

    assert classes(None) == classes(1) == ["pea", "rye"]
    assert "the same names repeat a level down: 'rust', 'sound'" in read_collection(tmp_path).remarks[0]
    assert classes("2") == ["rust", "sound"]
    assert classes("1+2") == ["pea rust", "pea sound", "rye rust", "rye sound"]
    for level, message in ((3, "not in a folder at level 3"), (0, "from 1 up"), ("two", "from 1 up")):
        with pytest.raises(InputError, match=message):
            classes(level)


def test_the_command_takes_a_level(tmp_path):
    touch(tmp_path, "field/oak/a.jpg", "field/elm/b.jpg")
    assert command_json("plan", tmp_path, "--label-level", "2")["photos_per_class"] == {"elm": 1, "oak": 1}


def test_a_level_is_refused_for_a_table(tmp_path):
    touch(tmp_path, "oak/a.jpg")
    with pytest.raises(InputError, match="is for folders"):
        read_collection(put(tmp_path / "t.csv", "path,label", "oak/a.jpg,oak"), Columns(label_level=1))


def test_own_output_and_links_upwards_are_no_class(tmp_path):
    photos = tmp_path / "photos"
    touch(tmp_path, "photos/oak/a.jpg", "photos/elm/b.jpg", "other/c.jpg")
    touch(photos / "old heat maps", "explanations.csv", "0001-a.png")
    touch(photos / "old run", "model.safetensors", "recipe.toml", "split.csv", "metrics.json", "report.html")
    with writing_to(photos / "plots", ["plan.png"], command="plan") as outputs, outputs.writing("plan.png") as file:
        file.touch()
    (photos / "up").symlink_to(tmp_path)
    (photos / "oak/up").symlink_to(tmp_path.parent)
    assert pairs(read_collection(photos)) == [("b.jpg", "elm"), ("a.jpg", "oak")]
    assert len(read_photos(photos)) == 2


@pytest.mark.parametrize("other", ["elm", "ash"])
def test_a_missing_file_is_not_taken_from_another_class(tmp_path, other):
    touch(tmp_path, f"{other}/1.jpg", "elm/2.jpg", "Red_oak/2.jpg")
    table = put(tmp_path / "t.csv", "path,label", "1.jpg,red oak", "2.jpg,red oak", "2.jpg,elm")
    collection = read_collection(table)
    assert collection.reasons.tolist() == ["no such file in its class's folder", "", ""]
    assert collection.paths[1] == str(tmp_path / "Red_oak/2.jpg")


def test_a_row_that_names_the_folder_may_relabel_a_photo(tmp_path):
    touch(tmp_path, "elm/1.jpg", "elm/2.jpg")
    table = put(tmp_path / "t.csv", "path,label", "C:\\trees\\elm\\1.jpg,oak", "2.jpg,elm")
    assert pairs(read_collection(table)) == [("1.jpg", "oak"), ("2.jpg", "elm")]


def test_numbered_batches_are_not_taken_for_numbered_classes(tmp_path):
    touch(tmp_path, "1/a.jpg", "1/b.jpg", "2/c.jpg", "2/d.jpg")
    assert read_collection(put(tmp_path / "t.csv", "id,label", "a,1", "b,2", "c,1", "d,2")).usable.all()

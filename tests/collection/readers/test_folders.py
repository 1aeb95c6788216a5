"""Which folder is a photo's class, and which file a row means."""

import os
import shutil

import pytest
from conftest import command_json, pairs, put, touch

import longleaf
from longleaf import InputError
from longleaf.collection import Columns, read_collection, read_photos
from longleaf.storage.outputs import writing_to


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


@pytest.mark.parametrize(
    "name", ["no_label", "Unlabeled", "_unlabelled", "#recycle", "@Recycle", "RECYCLER", "#snapshot"]
)
def test_a_bin_or_a_folder_of_unlabelled_photos_is_no_class(tmp_path, name):
    touch(tmp_path, "oak/a.jpg", "trash/b.jpg", f"{name}/c.jpg")
    assert pairs(read_collection(tmp_path)) == [("a.jpg", "oak"), ("b.jpg", "trash")]
    assert len(read_photos(tmp_path)) == 2 + ("label" in name)


def test_what_a_camera_saves_beside_a_photo_is_no_photo(tmp_path):
    touch(tmp_path, "IMG_1.HEIC", "IMG_1.MOV", "IMG_2.jpg", "IMG_2.CR3", "PXL_3.MP.jpg", "PXL_3.MP", "IMG_4.MOV")
    names = [os.path.basename(path) for path in read_photos(tmp_path).paths]
    assert names == ["IMG_1.HEIC", "IMG_2.jpg", "IMG_4.MOV", "PXL_3.MP.jpg"]


def test_a_sorted_folder_gives_no_labels_wherever_it_goes(run, new_photos, tmp_path):
    longleaf.load(run, closed_list=True, coverage=0.5).predict(new_photos, sort_into=tmp_path / "sorted")
    copy = shutil.copytree(tmp_path / "sorted", tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "unsure"))
    assert list(copy.glob("*/*.jpg"))
    for source in (copy, shutil.make_archive(tmp_path / "z", "zip", tmp_path, "copy")):
        with pytest.raises(InputError, match="No labelled photos"):
            read_collection(source)


def test_a_sorted_folder_with_no_mark_is_known_by_its_shape(tmp_path):
    touch(tmp_path / "sorted", "oak/a.jpg", "elm/b.jpg", "unsure/oak/c.jpg")
    for source in (tmp_path / "sorted", tmp_path / "sorted/unsure"):
        with pytest.raises(InputError, match="sorted by a model"):
            read_collection(source)
    assert len(read_photos(tmp_path / "sorted")) == 3
    touch(tmp_path / "mine", "oak/a.jpg", "unsure/c.jpg", "unknown/d.jpg")
    assert len(read_collection(tmp_path / "mine").class_sizes()) == 3

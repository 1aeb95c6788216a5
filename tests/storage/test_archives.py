"""ZIP files, which are read where they lie."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import SIZES, TINY, pairs, put

import longleaf
from longleaf import InputError
from longleaf.collection import read_collection, read_photos
from longleaf.storage import archives

OAK_AND_ELM = [("a.jpg", "oak"), ("b.jpg", "elm")]


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("top", ["", "survey/"])
def test_a_zip_of_photos_and_their_table(tmp_path, top):
    table = (
        "path,label,probability,status,checked,observation,taken_at,plot,note\n"
        "mon/a.jpg,Érable,0.9,ok,true,1,2024-06-30T14:05:00+02:00,north,wet\n"
        "tue/b.jpg,elm,0.9,ok,false,2,2024-07-01T09:00:00+02:00,south,\n"
        f"{put(tmp_path / 'outside.jpg')},elm,0.9,ok,true,3,,south,\n"
    )
    files = {f"{top}mon/a.jpg": "", f"{top}tue/b.jpg": "", f"{top}answers.csv": table, "__MACOSX/._a.jpg": ""}
    archive = zipped(tmp_path / "field.zip", files)
    collection = read_collection(archive)
    assert pairs(collection) == [("a.jpg", "Érable")]
    assert (collection.taken_at[0], collection.sites[0]) == ("2024-06-30T14:05:00", "north")
    assert archive in collection.sources
    assert np.array_equal(read_photos(archive).paths, collection.paths)


def test_a_zip_of_class_folders(tmp_path):
    archive = zipped(tmp_path / "a.zip", {"trees/oak/a.jpg": "", "trees\\elm\\b.jpg": "", "trees/notes.csv": "x,y"})
    assert sorted(pairs(read_collection(archive))) == OAK_AND_ELM


@pytest.mark.parametrize("name", ["../a.jpg", "oak/../../a.jpg", "/a.jpg", "C:/a.jpg", "..\\a.jpg"])
def test_no_path_leads_out_of_a_zip(tmp_path, name):
    with pytest.raises(InputError, match="leads outside"):
        read_collection(zipped(tmp_path / "a.zip", {name: ""}))


def test_bad_zips_name_the_cause(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="damaged"):
        read_collection(put(tmp_path / "a.zip", "PK"))
    monkeypatch.setattr(archives, "_SMALL", 0)
    with pytest.raises(InputError, match="past the limits"):
        read_collection(zipped(tmp_path / "a.zip", {"oak/a.jpg": bytes(10**6)}))


def patched(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))
    return path


def test_names_in_another_alphabet_and_deflate64_are_refused_with_advice(tmp_path):
    unflagged = patched(zipped(tmp_path / "mac.zip", {"XXXXXX/a.jpg": ""}), b"XXXXXX", "дуб".encode())
    assert pairs(read_collection(unflagged)) == [("a.jpg", "дуб")]
    with pytest.raises(InputError, match=r"not in UTF-8\. Unpack it"):
        read_collection(patched(zipped(tmp_path / "dos.zip", {"XXX/a.jpg": ""}), b"XXX", "дуб".encode("cp866")))
    with pytest.raises(InputError, match=r"Deflate64\. Unpack it"):
        read_collection(patched(zipped(tmp_path / "big.zip", {"oak/a.jpg": ""}), b"\0\0\x08\0", b"\0\0\x09\0"))


def test_a_zip_that_was_replaced_is_read_anew(tmp_path):
    for files in (["oak/a.jpg"], ["oak/a.jpg", "elm/b.jpg"]):
        assert len(read_photos(zipped(tmp_path / "a.zip", dict.fromkeys(files, "")))) == len(files)


def test_a_zip_leaves_nothing_in_the_cache_and_its_paths_can_be_read_back(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path / "cache"))
    archive = shutil.make_archive(tmp_path / "first/field", "zip", photos)
    run = longleaf.train(archive, tmp_path / "run", recipe="fast", cache_gb=0, **TINY)
    assert read_collection(run.folder / "split.csv").class_sizes() == SIZES
    longleaf.predict(run, archive, tmp_path / "first/a.csv", sort_into=tmp_path / "sorted")
    answers = pd.read_csv(tmp_path / "first/a.csv")
    assert answers["path"][0] == f"{archive}/blue/0.jpg" and "unreadable" not in set(answers["status"])
    assert next((tmp_path / "sorted").rglob("29.jpg")).read_bytes() == (photos / "red/29.jpg").read_bytes()
    assert longleaf.explain(run, answers["path"][0], tmp_path / "heat")[0]["status"] == "ok"
    moved = (tmp_path / "first").rename(tmp_path / "second")
    assert read_photos(moved / "a.csv").usable.all()
    assert not (tmp_path / "cache").exists()


def test_one_damaged_photo_does_not_spoil_the_others(run, photos, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.jpg", b"to be damaged")
        archive.write(photos / "red/0.jpg", "b.jpg")
    answers = longleaf.load(run).predict(patched(tmp_path / "a.zip", b"to be", b"it is"))
    assert "damaged" in answers["problem"][0] and answers["label"][1] == "red"

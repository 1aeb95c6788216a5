"""The exports of the programs that people take into the field."""

import os
from urllib.parse import quote

import pytest
from conftest import pairs, put, touch

from longleaf.collection import Columns, read_collection, read_photos


@pytest.fixture
def found(tmp_path):
    return lambda table: [os.path.relpath(path, tmp_path).replace(os.sep, "/") for path in table.paths[table.usable]]


def test_kobotoolbox(tmp_path, found):
    files = ["attachments/u1/my_leaf_2-9_15_2.jpg", "attachments/u1/image.jpg", "attachments/u2/image.jpg"]
    touch(tmp_path, *files)
    export = put(
        tmp_path / "export.csv",
        "start;plant/Plot;plant/Species;Leaf, close up;Leaf, close up_URL;Whole plant;Spot;_Spot_latitude;"
        "_Spot_longitude;_Spot_altitude;_id;_uuid",
        "2031-05-15T07:30:00.1+10:00;N;oak;my leaf (2)-9_15_2.jpg;https://example.org/1.jpg;image.jpg;"
        "-27.4013 151.2071 410 4;-27.4013;151.2071;410;1;u1",
        "2031-05-15T07:40:00.1+10:00;S;elm;;;image.jpg;;;;;2;u2",
    )
    table = read_collection(export)
    assert found(table) == files and table.labels.tolist() == ["oak", "oak", "elm"]
    assert table.observations[0] == table.observations[1] != table.observations[2]
    assert (table.sites[0], table.latitude[1], table.recorded_at[2]) == ("N", -27.4013, "2031-05-15T07:40:00")
    assert list(table.position_columns) == ["Spot", "_Spot_latitude", "_Spot_longitude"]
    assert len(read_photos(export, Columns(path_column="Whole plant"))) == 2


def test_odk_central(tmp_path, found):
    touch(tmp_path, "media/1.jpg")
    header = "SubmissionDate,tree-species,tree-pic,tree-at-Latitude,tree-at-Longitude,tree-at-Accuracy,KEY"
    table = read_collection(put(tmp_path / "form.csv", header, "2031-05-20T01:00:00Z,oak,1.jpg,-27.4,151.2,4,uuid:1"))
    assert (found(table), table.labels[0], table.longitude[0], table.taken_at[0]) == (["media/1.jpg"], "oak", 151.2, "")


@pytest.mark.parametrize(
    "start", ["", "https://five.epicollect.net/api/media/p?type=photo&format=entry_original&name="]
)
def test_epicollect5(tmp_path, start):
    touch(tmp_path, "photo/e1_19.jpg")
    header = "ec5_uuid,created_at,title,1_Species,lat_2_At,long_2_At,accuracy_2_At,UTM_Northing_2_At,3_Photo"
    row = f"e1,2031-05-14T21:30:00.000Z,oak,oak,-27.4,151.2,4,6968012,{start}e1_19.jpg"
    table = read_collection(put(tmp_path / "form-1__trees.csv", header, row))
    assert pairs(table) == [("e1_19.jpg", "oak")] and table.recorded_at[0] == "2031-05-14T21:30:00Z"
    assert table.longitude[0] == 151.2 and list(table.own_columns)[-1] == "accuracy_2_At"


def test_survey123(tmp_path, found):
    touch(tmp_path, "attachments/a.jpg", "attachments/b.jpg")
    row = '1,g1,"a.jpg, b.jpg",12.5,5/14/2031 9:30:00 PM,151.2071,-27.4013'
    table = read_photos(put(tmp_path / "survey_0.csv", "ObjectID,GlobalID,Photos,Height,CreationDate,x,y", row))
    assert found(table) == ["attachments/a.jpg", "attachments/b.jpg"] and len(set(table.observations)) == 1
    assert (table.latitude[0], table.recorded_at[0]) == (-27.4013, "2031-05-14T21:30:00Z")


def test_qfield(tmp_path, found):
    touch(tmp_path, "DCIM/a.jpg", "DCIM/a_mask.png")
    row = '"POINT (151.2 -27.4)",1,DCIM/a.jpg,a.jpg,DCIM/a_mask.png'
    table = read_photos(put(tmp_path / "trees.csv", "WKT,fid,photo,filename,mask", row))
    assert (found(table), table.latitude[0]) == (["DCIM/a.jpg"], -27.4)


@pytest.mark.parametrize("folder", ["trial/picture", "copied"])
def test_field_book(tmp_path, found, folder):
    touch(tmp_path, f"{folder}/P 1.jpg")
    address = "content://com.android.externalstorage.documents/tree/primary%3AfieldBook/document/"
    address += quote("primary:fieldBook/trial/picture/P 1.jpg", safe="")
    rows = [
        f"P1,{trait},2031-05-15 07:30:00.1+10:00,-27.4;151.2" for trait in ("height,9", "lodging,2", f"pic,{address}")
    ]
    table = read_photos(put(tmp_path / "database.csv", "plot_id,trait,value,timestamp,location", *rows))
    assert len(table) == 1 and found(table) == [f"{folder}/P 1.jpg"]
    assert (table.sites[0], table.taken_at[0], table.latitude[0]) == ("P1", "2031-05-15T07:30:00", -27.4)


@pytest.mark.parametrize("header", ["File,RelativePath", "FileName,Directory", "filename,path"])
def test_a_folder_column_says_which_file_is_meant(tmp_path, found, header):
    touch(tmp_path, "A/May/1.JPG", "B/May/1.JPG", "B/May/2.JPG")
    rows = ["top,1.JPG,B\\May", "top,1.JPG,A\\May", "top,2.JPG,A\\May"]
    table = read_photos(put(tmp_path / "TimelapseData.csv", f"RootFolder,{header}", *rows))
    assert found(table) == ["B/May/1.JPG", "A/May/1.JPG"] and table.reasons[2] == "no such file"


def test_a_folder_column_that_names_no_folder_is_only_a_note(tmp_path, found):
    touch(tmp_path, "images/1.jpg")
    assert found(read_photos(put(tmp_path / "t.csv", "file,folder", "1.jpg,blue binder"))) == ["images/1.jpg"]

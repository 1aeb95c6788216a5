import csv
import tempfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from conftest import pairs, put, touch
from hypothesis import given
from hypothesis import strategies as st

from longleaf import InputError
from longleaf.collection import Columns, read_collection
from longleaf.collection.readers.sheets import read_sheet, write_csv

EXPECTED = [("a.jpg", "NA"), ("b.jpg", "007"), ("é.jpg", "Érable, rouge")]
CLEAN = 'path,label\nimages/a.jpg,NA\nimages/b.jpg,007\nimages/é.jpg,"Érable, rouge"\n'
TABS = "path\tlabel\r\nimages/a.jpg\tNA\r\nimages/b.jpg\t007\r\nimages/é.jpg\tÉrable, rouge\r\n"


@pytest.fixture
def read(tmp_path):
    touch(tmp_path, "images/a.jpg", "images/b.jpg", "images/é.jpg")

    def read(content, **columns):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_collection(tmp_path / "t.csv", Columns(**columns))

    return read


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "western": CLEAN.encode("cp1252"),
    "unicode text": TABS.encode("utf-16"),
    "semicolons": "sep=;\n" + TABS.replace("\t", ";"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title and gaps": "Survey, by photo\n\n" + CLEAN.replace("\n", "\n,\n"),
    "other names": CLEAN.replace("path,label", " File Name , SPECIES "),
    "units and total": CLEAN.replace("label\n", "label\n,(text)\n") + "Total,3\n",
    "header again": CLEAN + "path,label\n",
    "backslashes": CLEAN.replace("/", "\\"),
    "another computer": CLEAN.replace("images/", "C:\\Users\\me\\Images\\"),
    "bare names": CLEAN.replace("images/", "").replace("jpg", "JPG"),
    "ids": CLEAN.replace("images/", "").replace(".jpg", "").replace("path", "id"),
    "decomposed": CLEAN.replace("é", "e\u0301").replace("É", "E\u0301"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_tables_as_people_save_them(read, way):
    collection = read(SAVED_AS[way])
    assert pairs(collection) == EXPECTED and collection.usable.all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("path,label\n", "No labelled photos"),
        ("path,kind\na.jpg,x\n", "no 'label' column, only 'path', 'kind'"),
        ("path,class,species\na.jpg,x,y\n", "could be the label: 'class', 'species'"),
        ("path,label\na.jpg,Acer, red\n", "line 2: 3 cells"),
        ('path,label\na.jpg,"oak\nb.jpg,elm\n', "line 2: a quotation mark"),
        ("path,label,split\na.jpg,x,trian\n", "line 2.*'train'"),
        ("path,label,observation\na.jpg,x,1.71234E+12\n", "cut the observation"),
        ("path,label\nelsewhere/a.jpg,x\n", "no such file"),
        (b"\x89PNG\0\0\0", "not a table"),
    ],
)
def test_bad_tables_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_rows_without_a_label_or_a_file_are_kept_with_their_reason(read):
    table = read("path,label\na.jpg,x\nb.jpg,\nc.jpg,x\n,x\nhttps://example.org/a.jpg,x\n")
    assert [reason[:13] for reason in table.reasons] == [
        "",
        "no label",
        "no such file",
        "no file name",
        "a web address",
    ]


def test_named_columns_and_root(read, tmp_path):
    touch(tmp_path, "other/a.jpg")
    table = read(
        "pic,class,kind,plot\na.jpg,no,oak,7\n",
        path_column="pic",
        label_column="Kind",
        group_column="plot",
        root=tmp_path / "other",
    )
    assert [table.paths[0], table.labels[0], table.groups[0]] == [str(tmp_path / "other/a.jpg"), "oak", "7"]


def test_a_name_that_fits_several_files_is_not_guessed(read, tmp_path):
    touch(tmp_path, "oak/a.jpg", "elm/a.jpg")
    table = read("file,label\na.jpg,oak\na.jpg,yew\n")
    assert table.paths[0] == str(tmp_path / "oak/a.jpg")
    assert table.reasons[1] == "several files have this name"


def test_spellings_of_one_name_are_one_class(read):
    assert set(read("path,label\na.jpg,fat_hen\nb.jpg,Fat Hen\né.jpg,Fat Hen\n").labels) == {"Fat Hen"}


def test_inaturalist_export(read):
    header = "id,observed_on,url,image_url,description,species_guess,scientific_name,common_name,taxon_id,on disk\n"
    table = read(
        header
        + "17,2024-05-01,https://example.org/17,https://example.org/m.jpg,"
        + '"two\nlines",Eiche,Quercus robur,Oak,5,a.jpg\n'
    )
    assert pairs(table) == [("a.jpg", "Quercus robur")]


def test_plantclef_table_and_xml(tmp_path):
    touch(tmp_path, "data/31/500.jpg", "data/32/501.jpg")
    note = "<Image><ObservationId>9</ObservationId><ClassId>31</ClassId><Genus>Inga</Genus></Image>"
    (tmp_path / "data/31/500.xml").write_text(note)
    (tmp_path / "all.csv").write_text(
        "MediaId;LearnTag;ClassId;Species;Genus;Family\n"
        "500;Train;31;Inga alba;Inga;Fabaceae\n501;Train;32;Inga vera;Inga;Fabaceae\n"
    )
    for source in (tmp_path / "all.csv", tmp_path / "data", tmp_path):
        table = read_collection(source)
        assert pairs(table) == [("500.jpg", "31"), ("501.jpg", "32")]
        assert table.genus[0] == "Inga"
    assert read_collection(tmp_path / "data").observations[0] == "9"


def test_deepweeds_by_its_table_or_its_folder(tmp_path):
    rows = [("20160928-141135-0.jpg", 0, "Chinee apple"), ("20170207-154924-0.jpg", 8, "Negative")]
    touch(tmp_path, *(f"images/{name}" for name, *_ in rows))
    labels = put(tmp_path / "labels.csv", "Filename,Label,Species", *(",".join(map(str, row)) for row in rows))
    for source in (tmp_path, labels):
        assert pairs(read_collection(source)) == [(name, species) for name, _, species in rows]


def test_workbooks_and_data_frames(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("photos")
    for row in (["Spring survey"], [], ["File", "Label"], ["a.jpg", 7], ["b.jpg", "007"]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    frame = pd.DataFrame({"path": ["a.jpg", "b.jpg", "é.jpg"], "label": [7.0, "007", None]})
    for source in (tmp_path / "t.xlsx", frame):
        assert pairs(read_collection(source, Columns(root=tmp_path))) == [("a.jpg", "7"), ("b.jpg", "007")]
    sheet.merge_cells("B4:B5")
    book.save(tmp_path / "t.xlsx")
    assert pairs(read_collection(tmp_path / "t.xlsx")) == [("a.jpg", "7"), ("b.jpg", "7")]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read_collection(tmp_path / "t.xlsx")


def test_folders(tmp_path):
    touch(tmp_path, "10/a.jpg", "2/site/b.JPG", "1/c", "test/d.jpg", "loose.jpg")
    touch(tmp_path, "1/.DS_Store", "1/._c.jpg", "1/Thumbs.db", "__MACOSX/1/c.jpg", ".cache/e.jpg")
    (tmp_path / "2/loop").symlink_to(tmp_path)
    table = read_collection(tmp_path)
    assert pairs(table) == [("c", "1"), ("b.JPG", "2"), ("a.jpg", "10"), ("d.jpg", "test")]
    assert table.reasons[~table.usable].tolist() == ["not in a class folder"]


def test_split_folders(tmp_path):
    touch(tmp_path / "unpacked", "Train/oak/a.jpg", "valid/oak/b.jpg", "test/oak/c.jpg", "test/d.jpg")
    for source in (tmp_path, tmp_path / "unpacked"):
        table = read_collection(source)
        table = table.take(table.usable)
        assert sorted(zip(table.splits, table.labels, strict=True)) == [
            ("test", "oak"),
            ("train", "oak"),
            ("val", "oak"),
        ]


names = st.text(st.sampled_from("=+-@'\",; \n\rae1é"), min_size=1, max_size=6).filter(lambda name: name == name.strip())


@given(st.lists(st.tuples(names, names), min_size=1, max_size=5))
def test_written_text_is_no_formula_and_reads_back(rows):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "t.csv"
        write_csv(path, ["path", "label"], rows)
        with path.open(newline="", encoding="utf-8") as file:
            assert not any(cell.startswith(("=", "+", "-", "@")) for row in csv.reader(file) for cell in row)
        assert read_sheet(path, Columns().rate_header).rows == [list(row) for row in rows]


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.jsonl", "t.xlsx"])
def test_a_table_past_the_limit_is_refused_before_its_rows_are_read(tmp_path, monkeypatch, name):
    touch(tmp_path, "a.jpg")
    frame, file = pd.DataFrame({"path": ["a.jpg"] * 7, "label": "oak"}), tmp_path / name
    if "json" in name:
        frame.to_json(file, orient="records", lines=name == "t.jsonl")
    else:
        (frame.to_csv if name == "t.csv" else frame.to_excel)(file, index=False)
    monkeypatch.setattr("longleaf.collection.readers.sheet_formats._CHUNK", 64)
    monkeypatch.setattr("longleaf.collection.table.MOST_PHOTOS", 7)
    assert len(read_collection(file)) == 7
    monkeypatch.setattr("longleaf.collection.table.MOST_PHOTOS", 6)
    with pytest.raises(InputError, match="has too many rows"):
        read_collection(file)

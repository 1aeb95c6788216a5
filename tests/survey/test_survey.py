import io
import json
import shutil
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import command, draw, pairs, put
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import longleaf
from longleaf.collection import read_collection, read_photos
from longleaf.collection.readers.sheets import read_sheet
from longleaf.estimators import Calibration
from longleaf.survey.sorting import folder_names
from longleaf.survey.table_files import write_file
from longleaf.workflows.loaded import as_predictor

RELEASED = ["path", "label", "probability", "status", "problem", "candidates", "strangeness"]


def tagged(path, seed, colour, when):
    tags = Image.Exif()
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = when
    tags.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (18.0, 15.0, 0.0)})
    draw(seed, colour).save(path, quality=95, exif=tags)


@pytest.fixture(scope="module")
def model(run):
    """It calls nothing unknown, so that the colour alone decides each answer."""
    loaded = longleaf.load(run, closed_list=True, coverage=0.5)
    as_predictor(loaded).rule.conformal.knows_unknown, as_predictor(loaded).rule.conformal.ok_up_to = False, np.inf
    return loaded


@pytest.fixture
def table(tmp_path):
    for number, colour in enumerate([0, 0, 1, 0]):
        tagged(tmp_path / f"{number}.jpg", 1000 + number, colour, "2025:06:01 09:30:00")
    (tmp_path / "4.jpg").write_text("no photo")
    return put(
        tmp_path / "survey.csv",
        "file,Plot,date,Label,checked,code,frost,lat,lon,private_latitude,remark",
        "0.jpg,North,2024-05-03,oak,yes,007,-3.50,52.5,-1.5,52.51,=1+1",
        "1.jpg,north,,oak,yes,1.10,2,,,,Bäume",
        "2.jpg,South,,elm,yes,12,,,,,#N/A",
        "3.jpg,South,,elm,yes,1e5,0,,,,",
        "4.jpg,South,,,,1-2,1,,,,",
    )


def test_the_columns_and_their_order(model, table):
    answers = model.predict(table, top_k=2, must_find="red", places=True)
    assert list(answers) == [
        *(*RELEASED, "label_2", "probability_2"),
        *("review_order", "flagged", "taken_at", "latitude", "longitude"),
        *("Plot", "date", "given_Label", "given_checked", "code", "frost", "remark", "private_latitude"),
    ]
    assert answers["taken_at"].fillna("").tolist() == ["2024-05-03", *["2025-06-01T09:30:00"] * 3, ""]
    assert answers[["latitude", "longitude"]][:2].to_numpy().tolist() == [[52.5, -1.5], [-33.5, 18.25]]
    assert answers["code"].tolist() == ["007", "1.10", "12", "1e5", "1-2"]
    assert sorted(answers["review_order"][:4]) == [1, 2, 3, 4] and answers.at[4, "review_order"] == 5


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_no_position_is_written_unasked(model, table, tmp_path, name):
    tally = longleaf.predict(model, table, tmp_path / name, counts=tmp_path / "counts.csv")
    text = (tmp_path / name).read_text("utf-8") + (tmp_path / "counts.csv").read_text()
    assert not [word for word in ("latitude", "52.5", "33.5", "18.25") if word in text]
    assert "'private_latitude'" in tally["remarks"][0] and "'-3.50" not in text


def test_photos_in_memory_have_their_time_and_place(model, table, tmp_path):
    photos = [(tmp_path / "1.jpg").read_bytes(), Image.open(tmp_path / "1.jpg"), np.asarray(draw(1))]
    answers = model.predict(photos, places=True)
    assert answers["taken_at"].notna().tolist() == answers["latitude"].notna().tolist() == [True, True, False]
    with pytest.raises(longleaf.InputError, match="in memory"):
        model.predict(photos, sort_into=tmp_path / "sorted")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.jsonl"])
def test_a_check_of_the_users_own_label_does_not_vouch_for_the_models(model, table, tmp_path, name):
    longleaf.predict(model, table, tmp_path / name, must_find="red", places=True)
    with pytest.raises(longleaf.InputError, match="own answers are not labels"):
        read_collection(tmp_path / name)
    again = read_photos(tmp_path / name)
    assert again.own_columns["remark"].tolist() == ["=1+1", "Bäume", "#N/A", "", ""]
    assert again.own_columns["frost"].tolist() == ["-3.50", "2", "", "0", "1"]
    assert again.taken_at[:2].tolist() == ["2024-05-03", "2025-06-01T09:30:00"] and again.latitude[1] == -33.5


def test_a_corrected_workbook_is_data_and_its_corrections_are_kept(model, table, tmp_path):
    longleaf.predict(model, table, tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book.active["B3"] = "violet"
    book.save(tmp_path / "a.xlsx")
    assert pairs(read_collection(tmp_path / "a.xlsx")) == [("1.jpg", "violet")]
    again = model.predict(tmp_path / "a.xlsx")
    assert again["given_label"].fillna("").tolist() == ["", "violet", "", "", ""]
    assert list(again.drop(columns="given_label")) == list(model.predict(table))
    with pytest.raises(longleaf.InputError, match="has changed"):
        longleaf.predict(model, table, tmp_path / "a.xlsx")


def test_a_workbook_has_texts_numbers_and_dates(model, table, tmp_path):
    longleaf.predict(model, table, tmp_path / "a.xlsx", must_find="red", places=True)
    header, first, _, third, *_ = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    first, third = ({name.value: cell for name, cell in zip(header, row, strict=True)} for row in (first, third))
    texts = (first["code"], first["remark"], third["remark"])
    assert [(cell.value, cell.data_type) for cell in texts] == [("007", "s"), ("=1+1", "s"), ("#N/A", "s")]
    assert (first["flagged"].value, first["private_latitude"].value) == (True, 52.51)
    assert third["taken_at"].value == datetime(2025, 6, 1, 9, 30)


@given(st.lists(st.text(min_size=1).map("a{}z".format) | st.just("a_x0041_\x07\rz"), min_size=1, max_size=4))
def test_any_text_survives_a_workbook(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("book") / "a.xlsx"
    write_file(path, "xlsx", ["path", "n"], [[text, 1] for text in texts], title="Answers")
    assert read_sheet(path, lambda cells: "path" in cells).cells(0) == texts


def test_what_excel_cannot_hold(model, table, tmp_path, capsys):
    wide = pd.DataFrame([[str(tmp_path / "0.jpg"), *"x" * 16_380]], columns=["path", *map(str, range(16_380))])
    with pytest.raises(longleaf.InputError, match="at most 16,384 columns"):
        longleaf.predict(model, wide, tmp_path / "a.xlsx")
    with pytest.raises(longleaf.InputError, match="cannot be printed"):
        longleaf.predict(model, table, format="xlsx")
    rows = [["x" * 40_000, "1887-06-01"], ["caf\udce9", None]]
    write_file(tmp_path / "a.xlsx", "xlsx", ["text", "day"], rows, title="Answers", date_column="day")
    _, long, broken = openpyxl.load_workbook(tmp_path / "a.xlsx").active.values
    assert (len(long[0]), long[1], broken[0]) == (32_767, "1887-06-01", "caf\\udce9")
    assert "1 text had to be cut" in capsys.readouterr().err


def test_geojson(model, table, tmp_path):
    tally = longleaf.predict(model, table, tmp_path / "map.geojson")
    features = json.loads((tmp_path / "map.geojson").read_text("utf-8"))["features"]
    assert features[0]["geometry"] == {"type": "Point", "coordinates": [-1.5, 52.5]}
    assert [features[2]["properties"][name] for name in ("label", "Plot")] == ["green", "South"]
    assert features[4]["geometry"] is None and "no position for 1 photo" in tally["remarks"][0]


def test_counts_by_plot_and_day(model, table, tmp_path):
    longleaf.predict(model, table, tmp_path / "a.txt", counts=tmp_path / "counts.csv")
    assert (tmp_path / "counts.csv").read_text().splitlines() == [
        "Plot,date,label,ok,unsure,unknown,unreadable,unit",
        "North,2024-05-03,red,1,0,0,0,photo",
        "North,2025-06-01,red,1,0,0,0,photo",
        "South,2025-06-01,green,1,0,0,0,photo",
        "South,2025-06-01,red,1,0,0,0,photo",
        "South,,,0,0,0,1,photo",
    ]


def test_counts_by_a_chosen_column_or_by_class_alone(model, table, tmp_path):
    def counts(count_by):
        model.predict(table, counts=tmp_path / "counts.csv", count_by=count_by)
        return [line.rsplit(",", 4)[0] for line in (tmp_path / "counts.csv").read_text().splitlines()]

    assert counts("class") == ["label,ok", "green,1", "red,3", ",0"]
    assert counts(["plot"]) == ["Plot,label,ok", "North,red,2", "South,green,1", "South,red,1", "South,,0"]
    with pytest.raises(longleaf.InputError, match="Did you mean 'Plot'"):
        counts("Plots")


def test_counts_are_of_plants_and_unknown_is_no_class(run, new_photos, tmp_path):
    (tmp_path / "bad.jpg").touch()
    Image.new("RGB", (96, 96), "white").save(tmp_path / "white.png")
    paths = [tmp_path / "bad.jpg", *sorted((new_photos / "red").iterdir()), tmp_path / "white.png"]
    table = pd.DataFrame({"path": paths, "observation": list("aaaabbbc"), "plot": ["", "", *"111112"]})
    longleaf.load(run).predict(table, counts=tmp_path / "counts.xlsx")
    counts = pd.read_excel(tmp_path / "counts.xlsx", dtype={"plot": str}, engine="openpyxl").fillna("")
    counts["placed"] = counts["ok"] + counts["unsure"]
    assert counts[["plot", "label", "placed", "unknown", "unreadable", "unit"]].to_numpy().tolist() == [
        ["1", "red", 2, 0, 0, "plant"],
        ["2", "", 0, 1, 0, "plant"],
    ]


def test_outputs_are_refused_before_the_work(run, table, tmp_path):
    before = table.read_bytes()
    for options, cause in [
        ({"counts": table, "overwrite": True}, "also an input"),
        ({"counts": tmp_path / "a.csv"}, "both name"),
        ({"counts": tmp_path / "counts.geojson"}, "Cannot tell the format"),
        ({"sort_into": table}, "Cannot write to"),
    ]:
        with pytest.raises(longleaf.InputError, match=cause):
            longleaf.predict(run, table, tmp_path / "a.csv", **options)
    assert table.read_bytes() == before and not (tmp_path / "a.csv").exists()


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.jpg")}


def test_sorting_copies_and_never_overwrites(model, new_photos, tmp_path):
    pile = shutil.copytree(new_photos / "red", tmp_path / "pile")
    (pile / "second").mkdir()
    draw(2000).save(pile / "second/1000.jpg", quality=95)
    before, into = files_in(pile), pile / "sorted"
    for _ in range(2):
        tally = longleaf.predict(model, pile, tmp_path / "a.csv", sort_into=into)
        assert (tally["photos"], tally["copied"], tally["remarks"]) == (7, 7, [])
        assert sorted(files_in(into / "red").values()) == sorted(before.values())
    assert files_in(pile).items() >= before.items()
    (into / "red/1001.jpg").write_text("edited")
    longleaf.predict(model, pile, tmp_path / "a.csv", sort_into=into, overwrite=True)
    assert (into / "red/1001.jpg").read_text() == "edited" and len(files_in(into)) == 8


def test_sorting_keeps_doubt_apart_and_tells_of_earlier_answers(model, run, new_photos, tmp_path):
    Image.new("RGB", (96, 96), "white").save(tmp_path / "white.jpg")
    pile, into = [new_photos, tmp_path / "white.jpg"], tmp_path / "sorted"
    model.predict(pile, sort_into=into)
    tally = longleaf.predict(run, pile, tmp_path / "a.csv", sort_into=into, coverage=0.9999999)
    assert (into / "unknown/white.jpg").exists() and len(files_in(into / "unsure")) == tally["unsure"] > 0
    assert "under an earlier answer" in tally["remarks"][-1]


def test_sorting_stays_out_of_folders_that_a_person_filled(model, new_photos, tmp_path):
    into = shutil.copytree(new_photos / "red", tmp_path / "mine/red").parent
    (tmp_path / "elsewhere").mkdir()
    (into / "green").symlink_to(tmp_path / "elsewhere")
    model.predict(new_photos, sort_into=into)
    assert [len(files_in(into / name)) for name in ("red", "red (2)", "green (2)", "green")] == [6, 6, 6, 0]
    assert len(read_collection(into)) == 6


@given(st.lists(st.text() | st.sampled_from(["..", "../..", "/", "C:\\x", "con", "a", "A", "a.", "é" * 300])))
def test_no_class_name_leads_outside_the_folder(names):
    folders = folder_names(names, [])
    assert len({name.casefold() for name in folders}) == len(names)
    for name in folders:
        assert name.strip(". ") == name != "" and not set(name) & set("/\\:\0") and len(name.encode()) < 255


def test_the_tally_goes_to_standard_error_beside_printed_answers(run, new_photos):
    done = command("predict", run.folder, new_photos)
    answers = pd.read_csv(io.StringIO(done.stdout))
    red = answers.query("label == 'red'")["status"].tolist()
    assert sorted(answers["review_order"]) == list(range(1, 19))
    assert ["red", str(red.count("ok")), str(red.count("unsure"))] in map(str.split, done.stderr.splitlines())
    assert "Status: " in done.stderr and "unlike" not in done.stderr


def test_a_batch_unlike_the_training_photos_is_pointed_out(run, tmp_path):
    (pile := tmp_path / "pile").mkdir()
    for number in range(24):
        Image.new("RGB", (96, 96), (255, 255, 230 + number)).save(pile / f"{number}.png")
    tally = longleaf.predict(run, pile, tmp_path / "a.csv")
    assert tally["unlike_training"] and "longleaf update" in tally["remarks"][0] and tally["per_class"] == {}
    one_plant = pd.DataFrame({"path": list(pile.iterdir()), "observation": "a"})
    for few in (one_plant, list(pile.iterdir())[:5]):
        assert not longleaf.predict(run, few, tmp_path / "a.csv")["unlike_training"]


@pytest.mark.parametrize(
    ("familiar", "doubted", "unknown", "right", "shifted"),
    [
        (0, 0, 10, 0.9, False),
        (8, 0, 12, 0.9, True),
        (600, 340, 60, 0.9, False),
        (10, 160, 30, 0.9, True),
        (30, 160, 10, 0.9, True),
        (30, 160, 10, 0.3, False),
    ],
)
def test_what_counts_as_unlike(familiar, doubted, unknown, right, shifted):
    calibration = Calibration(
        temperature=1,
        unknown_above=1,
        least_evidence=1,
        measured_share=1,
        truth_scores=np.log([0.1, 0.9]),
        truth_weights=np.array([1 - right, right]),
    )
    assert calibration.is_shifted(np.repeat([0.3, 0.7, 1.5], [familiar, doubted, unknown])) == shifted


def test_a_pile_with_no_readable_photo(run, tmp_path):
    (tmp_path / "bad.jpg").touch()
    options = {"counts": tmp_path / "counts.csv", "sort_into": tmp_path / "sorted", "must_find": "red"}
    tally = longleaf.predict(run, tmp_path / "bad.jpg", tmp_path / "a.xlsx", **options)
    assert (tally["unreadable"], tally["flagged"], tally["copied"]) == (1, 1, 0)

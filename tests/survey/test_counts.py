"""Each plant is counted once, under the right name, plot and day."""

import json
import shutil
import zipfile

import pandas as pd
import pytest
from conftest import draw, put
from PIL import ExifTags, Image

import longleaf
from longleaf.collection import Columns, Links, read_collection, related_sets
from longleaf.collection.photos.capture import read_capture

SOUTH_WEST = {1: "S", 2: (31.0, 15.0, 0.0), 3: "W", 4: (64.0, 30.0, 0.0)}


@pytest.fixture
def photo(tmp_path):
    def photo(number, colour=0, *, time=None, gps=None, name=None, **options):
        tags, path = Image.Exif(), tmp_path / (name or f"{number}.jpg")
        tags.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base.DateTimeOriginal: time} if time else {})
        tags.get_ifd(ExifTags.IFD.GPSInfo).update(gps or {})
        path.parent.mkdir(parents=True, exist_ok=True)
        draw(1000 + number, colour).save(path, quality=95, exif=tags, **options)
        return str(path)

    return photo


@pytest.fixture
def count(sure_model, tmp_path):
    """The plants under each value of `by`. The tally is left in `count.tally`."""

    def count(photos, by="label", **options):
        out, counts = tmp_path / "out/answers.csv", tmp_path / "out/counts.csv"
        count.tally = longleaf.predict(sure_model, photos, out, counts=counts, **options)
        count.table = pd.read_csv(counts, dtype={by: str}).fillna("")
        plants = count.table.filter(["ok", "unsure", "unknown", "unreadable", "checked"]).sum(axis=1)
        return plants.groupby(count.table[by]).sum().to_dict()

    return count


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("Plot ID", ["North", "South"]),
        ("block", ["1", "2"]),
        ("location", ["51.51231,-1.23456", "51.51331,-1.23456"]),
        ("date", ["2031-05-01", "2031-05-02"]),
        ("date", ["01/05/2031", "02/06/2031"]),
    ],
)
def test_plant_numbers_start_again(count, photo, column, values):
    rows = [(photo(n, n // 4), f"P{n % 4 // 2}", values[n // 4] if n % 2 == 0 else "") for n in range(8)]
    assert count(pd.DataFrame(rows, columns=["path", "observation", column])) == {"green": 2, "red": 2}


def test_plant_numbers_start_again_on_the_cameras_next_day_but_not_at_midnight(count, photo):
    times = ["2031:05:01 23:59:00", "2031:05:02 00:01:00", "2031:05:02 09:00:00"]
    table = pd.DataFrame({"path": [photo(n, time=time) for n, time in enumerate(times)], "observation": 1})
    assert count(table, "date") == {"2031-05-01": 1, "2031-05-02": 1}


def test_plant_numbers_start_again_in_each_table_and_the_answers_remember_it(count, photo, tmp_path):
    tables = [put(tmp_path / f"{n}.csv", "path,observation", f"{photo(n, n)},1") for n in range(2)]
    assert count(tables) == {"green": 1, "red": 1}
    assert count(shutil.copy(tmp_path / "out/answers.csv", tmp_path)) == {"green": 1, "red": 1}


@pytest.mark.parametrize("name", ["wznlr-plant-3", "4021873345", "0f8fad5b-d9cb-469f-a165-70867728950e"])
def test_an_id_names_one_plant_everywhere(count, photo, tmp_path, name):
    rows = [f"{photo(n)},{name},2031-05-0{n + 1}" for n in range(2)]
    assert count([put(tmp_path / f"{n}.csv", "path,observation,date", rows[n]) for n in range(2)]) == {"red": 1}


def test_evaluating_and_splitting_know_the_plots_apart(sure_model, photo):
    rows = [(photo(n, n // 2), ["red", "green"][n // 2], 1, "NS"[n // 2], f"2031-05-0{n + 1}") for n in range(4)]
    table = pd.DataFrame(rows, columns=["path", "label", "observation", "plot", "date"])
    scores = longleaf.evaluate(sure_model, table.drop(columns="date"))
    assert (scores["unit"], scores["accuracy"]) == ("observation", 1)
    for columns in (Columns(), Columns(group_column="plot")):
        assert related_sets(read_collection(table, columns), Links.none(4)).tolist() == [0, 0, 1, 1]
    assert not related_sets(read_collection(table.assign(plot=["N", "", "S", "S"])), Links.none(4)).any()


def test_copies_count_once_and_films_not_at_all(count, photo, tmp_path):
    for n in range(3):
        original = photo(n, time="2031:05:01 09:00:00", name=f"pile/2031/IMG_{n}.JPG")
        put(tmp_path / f"pile/2031/IMG_{n}.MOV", "a film")
    shutil.copytree(tmp_path / "pile/2031", tmp_path / "pile/album")
    Image.open(original).resize((80, 80)).save(tmp_path / "pile/sent.jpg", quality=80)
    assert count(tmp_path / "pile", "date") == {"2031-05-01": 3} and "leave out 4 photos" in count.tally["remarks"][-1]
    assert count(sorted((tmp_path / "pile/album").iterdir())) == {"red": 3}


def test_a_fixed_cameras_frames_and_a_shared_overview_are_no_copies(count, photo):
    assert count([photo(0, time=f"2031:05:01 0{n}:00:00", name=f"{n}.jpg") for n in range(3)]) == {"red": 3}
    assert count(pd.DataFrame({"photo": [photo(1), photo(2)], "photo_2": photo(3)})) == {"red": 2}


def test_counts_follow_the_person(sure_model, count, photo, tmp_path):
    table = pd.DataFrame({"path": [*map(photo, range(5)), "gone.jpg"], "observation": [1, 1, 2, 3, 4, 5]})
    answers = sure_model.predict(table).assign(checked=["yes", "", "yes", "BAD", "", ""])
    answers.loc[[1, 4, 5], "label"] = ["Poa annua", "GREEN", "poa annua"]
    for _ in range(2):  # the new answers pass the names on
        assert count(answers, must_find="red") == {"Poa annua": 2, "green": 1, "red": 2}
        assert count.table["checked"].tolist() == [1, 2, 1] and count.table["flagged"].tolist() == [0, 0, 1]
        assert count.tally["checked"] == 5
        answers = pd.read_csv(tmp_path / "out/answers.csv")


def test_counts_follow_the_latest_zip_of_the_app(count, photo, tmp_path):
    for day, label in enumerate(["Poa annua", "red"]):
        with zipfile.ZipFile(tmp_path / f"{day}.zip", "w") as archive:
            archive.write(photo(0), "photos/wznlr-1.jpg")
            row = f"photos/wznlr-1.jpg,{label},,ok,yes,wznlr-plant-1,red"
            archive.writestr("notebook.csv", f"path,label,probability,status,checked,observation,candidates\n{row}")
    assert count(tmp_path / "0.zip") == {"Poa annua": 1}
    assert count([tmp_path / "0.zip", tmp_path / "1.zip"]) == {"red": 1} and count.table["checked"].tolist() == [1]


def test_a_time_in_utc_is_counted_on_the_local_day(count, photo, sure_model, tmp_path):
    paths = [photo(0, time="2031:05:15 07:30:00"), photo(1), photo(2)]
    table = pd.DataFrame({"path": paths, "timestamp": "2031-05-14T21:30:00Z", "gps": ["", "-27.41 151.2", ""]})
    assert count(table, "date") == {"2031-05-14": 1, "2031-05-15": 2} and "UTC" in count.tally["remarks"][-1]
    longleaf.predict(sure_model, table, tmp_path / "a.xlsx")
    times = sure_model.predict(tmp_path / "a.xlsx")["taken_at"].tolist()
    assert times == ["2031-05-15T07:30:00", "2031-05-14T21:30:00Z", "2031-05-14T21:30:00Z"]


def test_where_the_table_and_the_photo_disagree_it_is_said(count, photo):
    path = photo(0, time="2031:05:15 07:30:00", gps=SOUTH_WEST)
    count(pd.DataFrame({"path": [path], "date": "2031-05-15", "lat": -31.251, "lon": -64.5}))
    assert not count.tally["remarks"]
    count(pd.DataFrame({"path": [path], "date": "2031-06-15", "lat": 31.25, "lon": 64.5}))
    day, place = count.tally["remarks"]
    assert "on the day" in day and "on the position" in place and "31.2" not in place


def test_a_file_of_several_frames_says_that_one_was_read(count, tmp_path):
    (tmp_path / "pile/red").mkdir(parents=True)
    draw(1000).save(tmp_path / "pile/red/pages.tif", save_all=True, append_images=[draw(1001, 1)])
    draw(1002).save(tmp_path / "pile/red/phone.jpg", "MPO", save_all=True, append_images=[draw(1003)])
    assert count(tmp_path / "pile") == {"red": 2}
    said = "Only one frame was read of 1 file with several frames or pages: 'pages.tif'."
    assert said in count.tally["remarks"] and said in read_collection(tmp_path / "pile").remarks


def test_the_answers_to_a_frame_have_its_index(sure_model, photo):
    frame = pd.DataFrame({"photo": [photo(0), photo(1, 1)], "photo_2": ["", photo(2, 1)]}, index=["b", "a"])
    assert sure_model.predict(frame)["label"].to_dict() == {"b": "red", "a": "green"}
    assert list(sure_model.predict(frame).index) == ["b", "a", "a"]
    assert list(sure_model.predict(frame["photo"]).index) == ["b", "a"]


@pytest.mark.parametrize(
    "xmp",
    [
        'drone-dji:GpsLatitude="-31.25" drone-dji:GpsLongtitude="-64.5"',
        "<exif:GPSLatitude>31,15.0S</exif:GPSLatitude><exif:GPSLongitude>64,30,0W</exif:GPSLongitude>",
    ],
)
def test_a_hemisphere_is_never_assumed_and_xmp_may_give_it(photo, tmp_path, xmp):
    unsigned = {2: SOUTH_WEST[2], 4: SOUTH_WEST[4]}
    assert read_capture(photo(0, gps=unsigned)).latitude is None
    put(tmp_path / "0.xmp", xmp)
    for path in (tmp_path / "0.jpg", photo(1, gps=unsigned, xmp=xmp.encode())):
        assert (read_capture(path).latitude, read_capture(path).longitude) == (-31.25, -64.5)


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("IMG_1.jpg", "IMG_1.jpg.json"),
        ("IMG_1-edited.jpg", "IMG_1.jpg.supplemental-metadata.json"),
        ("IMG_1(2).jpg", "IMG_1.jpg.supplemental-metadata(2).json"),
        ("PXL_20310514_213000123.PORTRAIT.jpg", "PXL_20310514_213000123.PORTRAIT.jpg.supplement.json"),
    ],
)
def test_google_takeout(count, photo, tmp_path, name, sidecar):
    photo(0, name=f"Takeout/Photos from 2031/{name}")
    notes = {"photoTakenTime": {"timestamp": "1936560600"}, "geoData": {"latitude": -27.41, "longitude": 151.2}}
    put(tmp_path / "Takeout/Photos from 2031" / sidecar, json.dumps(notes))
    archive = shutil.make_archive(tmp_path / "takeout", "zip", tmp_path, "Takeout")
    assert count(archive, "date") == {"2031-05-15": 1} and "151.2" not in (tmp_path / "out/answers.csv").read_text()
    count(archive, places=True)
    assert pd.read_csv(tmp_path / "out/answers.csv")["latitude"].tolist() == [-27.41]

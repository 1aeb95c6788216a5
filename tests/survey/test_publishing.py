"""Darwin Core Archives, and positions that are blurred in every format."""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from conftest import TINY, draw, put
from dwca.read import DwCAReader
from PIL import ExifTags, Image
from typer.testing import CliRunner

import longleaf
from longleaf import InputError
from longleaf.cli.commands import app
from longleaf.collection import read_collection
from longleaf.kinds.one_name.answer_rule import OneNameRule
from longleaf.model.answers import Verdict

BLUE = ("51.23456", "-1.54321", "14:05", "Hollow", "P77")  # all that tells where the blue plant grows


@pytest.fixture
def pile(tmp_path):
    """A red plant, a green one of two photos, and a blue one of two, which stands on the border of two cells."""
    names, colours = ["a.jpg", "b.jpg", "c.jpg", "Hollow 51.23456.jpg", "e.jpg"], [0, 1, 1, 2, 2]
    (folder := tmp_path / "photos").mkdir()
    for number, (name, colour) in enumerate(zip(names, colours, strict=True)):
        draw(1000 + number, colour).save(folder / name, quality=95)
    return pd.DataFrame(
        {
            "path": [str(folder / name) for name in names],
            "observation": ["", "P2", "P2", "P77", "P77"],
            "date": ["2025-06-01 09:00:00"] * 3 + ["2025-06-02 14:05:00"] * 2,
            "lat": [50.11111, 50.22222, 50.22222, 51.23456, 51.23457],
            "lon": [-2.11111, -2.22222, -2.22222, -1.54321, -1.49999],
            "locality": ["Mere"] * 3 + ["Hollow Wood"] * 2,
            "note": ["", "", "", "at 51.23456, -1.54321", "by the Hollow oak"],
        }
    )


@pytest.fixture
def publish(sure_model, tmp_path):
    """The occurrences, as an outside reader finds them, by their names."""

    def publish(photos, model=sure_model, **options):
        publish.tally = longleaf.predict(model, photos, tmp_path / "out.zip", **options)
        with DwCAReader(str(tmp_path / "out.zip")) as archive:
            assert archive.descriptor.core.type.endswith("/Occurrence")
            assert archive.metadata.findtext("dataset/creator/organizationName") == ""
            rows = [{term.rpartition("/")[2]: cell for term, cell in row.data.items()} for row in archive]
            assert [row.id for row in archive] == sorted({row["occurrenceID"] for row in rows})
        return pd.DataFrame(rows).set_index("scientificName").sort_index()

    return publish


def text_of(file):
    if not zipfile.is_zipfile(file):
        return file.read_text("utf-8")
    with zipfile.ZipFile(file) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist())


def test_an_occurrence_for_each_plant_and_no_place_unasked(publish, pile, tmp_path):
    shutil.copy(pile["path"][0], copy := tmp_path / "photos/copy.jpg")
    pile = pd.concat([pile, pile[:1].assign(path=str(copy)), pile[:1].assign(path=str(tmp_path / "gone.jpg"))])
    found = publish(pile)
    assert list(found.index) == ["blue", "green", "red"] and found["eventDate"]["red"] == "2025-06-01T09:00:00"
    assert set(found["basisOfRecord"]) == {"MachineObservation"} and found["identifiedBy"].str.match("Longleaf").all()
    assert json.loads(found["dynamicProperties"]["red"])["probability"] > 0.5
    for secret in ("51.2", "50.1", "Hollow", "Mere", "P77", ".jpg", tmp_path.name):
        assert secret not in text_of(tmp_path / "out.zip")
    assert "leaves out 1 photo" in publish.tally["remarks"][-1]


def test_ids_outlast_a_move_and_a_correction_and_only_people_give_labels(publish, sure_model, pile, tmp_path):
    before = publish(pile)["occurrenceID"]
    answers = sure_model.predict(pile)[::-1].assign(checked_by="", recordedBy='=Ann "A"\n Li')
    moved = (tmp_path / "photos").rename(tmp_path / "moved")
    answers["path"] = answers["path"].str.replace(str(tmp_path / "photos"), str(moved))
    answers.loc[0, "label"], answers.loc[1, "checked_by"] = "Papaver rhoeas", "B. Roy"
    found = publish(answers)
    assert found["occurrenceID"].to_dict() == before.rename({"red": "Papaver rhoeas"}).to_dict()
    assert found["basisOfRecord"].tolist() == ["HumanObservation", "MachineObservation", "HumanObservation"]
    assert found["identifiedBy"][["Papaver rhoeas", "green"]].tolist() == ["", "B. Roy"]
    assert set(found["recordedBy"]) == {'\'=Ann "A" Li'}

    (archive := tmp_path / "away/sent.zip").parent.mkdir()
    shutil.copy(tmp_path / "out.zip", archive)
    assert read_collection(tmp_path / "out.zip").class_sizes() == {"green": 2, "Papaver rhoeas": 1}
    with pytest.raises(InputError, match="--root"):
        sure_model.predict(archive)
    pd.testing.assert_frame_equal(publish(archive, root=moved), found)


def test_the_models_guesses_are_never_learned(publish, run, pile, tmp_path):
    publish(pile)
    shutil.unpack_archive(tmp_path / "out.zip", tmp_path)
    table = pd.read_csv(tmp_path / "occurrence.csv").assign(associatedMedia=pile["path"][:3])
    for source in (tmp_path / "out.zip", tmp_path / "occurrence.csv", table):
        with pytest.raises(InputError, match="own answers are not labels"):
            longleaf.update(run, source, tmp_path / "run")


def test_a_doubt_is_no_identification_and_is_blurred(publish, sure_model, pile, monkeypatch):
    blue, green, red = range(3)
    verdicts = {
        red: Verdict("red", "unsure", np.array([0, 0.4, 0.6]), [red, green], 0.5, "genus", "Papaver"),
        green: Verdict("green", "unsure", np.array([0.01, 0.99, 0]), [green, blue]),
        blue: Verdict("red", "unknown", np.array([0, 0, 1.0]), [red], 2),
    }
    monkeypatch.setattr(OneNameRule, "verdict", lambda _, photos, *how: verdicts[photos[0].scores.argmax()])
    found = publish(pile, places=True, blur=0.1, blur_only="blue").reset_index().sort_values("decimalLatitude")
    assert found[["scientificName", "identificationQualifier", "decimalLatitude"]].to_numpy().tolist() == [
        ["Papaver", "cf. red", "50.11111"],
        ["incertae sedis", "cf. green", "50.25"],
        ["incertae sedis", "", "51.25"],
    ]


def test_the_archive_says_what_was_blurred(publish, pile):
    found = publish(pile.assign(place_error_m=5), places=True, blur=0.1, blur_only=["Blue"])
    assert found["decimalLongitude"].tolist() == ["-1.55", "-2.22222", "-2.11111"]
    assert found["locality"].tolist() == ["", "Mere", "Mere"] and found["eventDate"]["blue"] == "2025-06-02"
    assert found["dataGeneralizations"].str.contains("0.1 degree").tolist() == [True, False, False]
    blurred, *exact = found["coordinateUncertaintyInMeters"].astype(int)
    assert 6570 < blurred < 6620 and exact == [5, 5]  # half of a diagonal across 11.13 by 6.99 km


@pytest.mark.parametrize("name", ["a.zip", "a.csv", "a.xlsx", "a.jsonl", "a.geojson"])
@pytest.mark.parametrize("options", [{}, {"blur_only": "blue"}, {"blur_only": "blue", "pool_photos": "none"}])
def test_nothing_gives_a_blurred_plant_away(run, pile, tmp_path, name, options):
    longleaf.predict(run, pile, tmp_path / name, places=True, blur=0.1, **options)
    text = text_of(tmp_path / name)
    assert [secret for secret in (*BLUE, "-1.45", "-1.499") if secret in text] == []
    assert "51.25" in text and "-1.55" in text and (options or "50.11111" not in text)


def test_what_else_is_blurred(sure_model, pile, tmp_path):
    def blurred(photos, only):
        return sure_model.predict(photos, places=True, blur=1, blur_only=only)["uncertainty_m"].notna().tolist()

    listing = put(tmp_path / "rare.txt", "Ophrys apifera Huds.", "Orchis militaris")
    for label in ("ophrys_apifera", "Orchis sp."):  # the model knows neither
        assert blurred(pile[:3].assign(label=["", "", label]), listing) == [False, True, True]
    assert blurred(pile.assign(lat=[51.23456, *pile["lat"][1:]], lon=[-1.54321, *pile["lon"][1:]]), "blue")[0]
    assert blurred(pile.assign(observation=["", "P2", "P2", "P2", ""], date="", locality=""), "blue")[:3] == [
        False,
        True,
        True,
    ]


def test_blurred_answers_can_be_corrected(sure_model, pile, tmp_path):
    answers = sure_model.predict(pile, places=True, blur=0.1).assign(checked=["", "", "", "yes", ""])
    answers.to_csv(tmp_path / "answers.csv", index=False)
    assert read_collection(tmp_path / "answers.csv").to_frame().to_numpy().tolist() == [[pile["path"][3], "blue"]]


def test_the_command_blurs_a_position_from_the_camera(run, tmp_path):
    (tags := Image.Exif()).get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (31.0, 16.0), 3: "W", 4: (64.0, 31.0)})
    draw(1000, 2).save(tmp_path / "a.jpg", exif=tags)
    words = ["predict", run.folder, tmp_path / "a.jpg", "--format", "dwca", "--out", tmp_path / "out.zip", "--places"]
    done = CliRunner().invoke(app, [*map(str, words), "--blur", "0.1", "--blur-only", "blue"])
    assert "GBIF requires a date" in done.output and ",-31.25,-64.55," in text_of(tmp_path / "out.zip")


def test_each_of_several_names_is_an_occurrence(publish, photos, pile, tmp_path):
    lists = {"red": "Rust|Miner", "green": "Rust", "blue": "(none)"}
    table = read_collection(photos).to_frame().replace({"label": lists})
    spots = longleaf.train(table, tmp_path / "spots", recipe="fast", **TINY)
    first = publish(pile[:1].assign(label="Miner|Rust"), spots)["occurrenceID"]
    second = publish(pile.assign(label=["Rust|Phoma", "", "", "(none)", ""]).drop([1, 2]), spots)
    assert second["occurrenceID"].tolist() == first.tolist() and second["eventID"].nunique() == 1
    assert read_collection(tmp_path / "out.zip").labels.tolist() == ["Phoma|Rust"]

    table["label"] = table["label"].map(len)
    with pytest.raises(InputError, match="lists species, and this model gives none"):
        publish(pile, longleaf.train(table, tmp_path / "grades", ordered=True, recipe="fast", **TINY))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"blur": 0.1}, "needs --places"),
        ({"places": True, "blur_only": "blue"}, "needs the grid"),
        *(({"places": True, "blur": size}, "in degrees") for size in (0, 1000, np.nan)),
        ({"places": True, "blur": 0.1, "blur_only": ["blue", "gren"]}, "names nothing"),
        ({"out": None, "format": "dwca"}, "cannot be printed"),
    ],
)
def test_refusals(sure_model, pile, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        longleaf.predict(sure_model, pile, **{"out": tmp_path / "out.zip"} | options)
    assert not (tmp_path / "out.zip").exists()

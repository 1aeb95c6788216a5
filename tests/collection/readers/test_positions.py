"""Positions in a table: what is read is also withheld, and measurements come through."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import TINY, touch
from hypothesis import given
from hypothesis import strategies as st

import longleaf
from longleaf.collection import Columns, read_collection, read_photos

HERE, UNREAD = (-27.41, 151.2), (np.nan, np.nan)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """From columns of one cell or of several."""
    touch(root := tmp_path_factory.mktemp("positions"), "a.jpg")

    def read(columns):
        frame = pd.DataFrame({name: np.atleast_1d(cells) for name, cells in columns.items()})
        return read_photos(frame.assign(path="a.jpg"), Columns(root=root))

    return read


@pytest.mark.parametrize(
    ("columns", "position"),
    [
        ({"lat": "27° 24' 36\" S", "long": "E 151,2"}, HERE),
        ({"Latitud": "−27,41", "Longitud": "151,2"}, HERE),
        ({"Breite": "-27,41001", "Länge": "151,20001"}, HERE),
        ({"Широта": "-27.41", "Долгота": "151.2"}, HERE),
        ({"POINT_X": "151.2", "POINT_Y": "-27.41"}, HERE),
        ({"X": "151.20001", "Y": "-27.41001"}, HERE),
        ({"x": "151.20001", "y": "27.41001", "w": "", "h": ""}, (27.41, 151.2)),
        ({"Lat (dd)": "-27.41", "Long": "151.2"}, HERE),
        ({"X": "1.5120001E+02", "Y": "-2.741001E+01"}, HERE),
        ({"gps-Latitude": "-27.41", "gps-Longitude": "151.2"}, HERE),
        ({"Latitude (°S)": "27.41", "Longitude (°E)": "151.2"}, HERE),
        ({"GPSLatitude": "27 deg 24' 36.00\" S", "GPSLongitude": "151 deg 12' 0.00\" E"}, HERE),
        ({"lat_deg": "-27", "lat_min": "24.6", "lon_deg": "151", "lon_min": "12"}, HERE),
        ({"latitude": "-27.5", "longitude": "151.1", "private_latitude": "-27.41", "private_longitude": "151.2"}, HERE),
        ({"latitude": "-27.41", "longitude": "151.2", "private_latitude": "", "private_longitude": ""}, HERE),
        ({"a": "151.20001", "b": "-27.41001"}, HERE),
        ({"Plant spot": "-27.41001 151.20001 410.0 4.5"}, HERE),
        ({"Wo?": "-27,41001; 151,20001"}, HERE),
        ({"location": "-27.41;151.2"}, HERE),
        ({"lon_lat": "1.25, 52.5"}, (52.5, 1.25)),
        ({"shape": "Point Z (151.2 -27.41 0)"}, HERE),
        ({"shape": '{"type": "Point", "coordinates": [151.2, -27.41]}'}, HERE),
        ({"fix": '{"latitude": -27.41, "longitude": 151.20, "accuracy": 4}'}, HERE),
        ({"fix": "27°24'36\"S 151°12'E"}, HERE),
        ({"fix": "S27.41 E151.2"}, HERE),
        ({"map": "https://maps.example.org/?q=-27.41001%2C151.20001&z=9"}, HERE),
        ({"note": "by the gate (-27.41001, 151.20001), in flower"}, HERE),
        ({"a": "51.51231", "b": "-1.23456"}, UNREAD),
        ({"a": "51°30'44\"N", "b": "1°14'04\"W"}, UNREAD),
        ({"X": "512345.2", "Y": "6968012.7"}, UNREAD),
        ({"UTM_Northing_2_GPS": "6968012", "UTM_Easting_2_GPS": "512345"}, UNREAD),
        *(
            ({"ref": cell}, UNREAD)
            for cell in ("TQ 30080 80990", "56J 512345 6968012", "56JNQ1234568012", "9C3XGV4C+XV")
        ),
        ({"geohash": "r7hgdp"}, UNREAD),
        ({"private_place_guess": "Mill Lane"}, UNREAD),
        ({"lat": "95", "lon": "1"}, UNREAD),
        ({"lat": "5 E", "lon": "5"}, UNREAD),
        ({"lat": "0", "lon": "0"}, UNREAD),
    ],
)
def test_a_position_is_read_and_withheld(read, columns, position):
    table = read(columns)
    assert np.allclose([table.latitude[0], table.longitude[0]], position, atol=1e-4, equal_nan=True)
    assert not any(cells[0] for cells in table.own_columns.values())


@pytest.mark.parametrize(
    "columns",
    [
        {"height": ["12.5", "30.25"], "width": ["8.25", "14.75"]},
        {"height_m": ["1.234567", "1.345678"], "width_m": ["0.876543", "0.765432"]},
        {"height": ["42.123456", "77.654321"], "width": ["18.123456", "31.987654"]},
        {"x": ["12", "80"], "y": ["45", "33"]},
        {"x_coord": ["1200.5", "80.25"], "y_coord": ["450.5", "3300.25"]},
        {"x": ["0.512345", "0.25"], "y": ["0.498765", "0.75"]},
        {"x": ["12.34567", "80.12345"], "y": ["45.12345", "33.54321"], "w": ["5", "9"], "h": ["7", "8"]},
        {"x": ["40.5"], "y": ["12.25"], "width": ["5"], "height": ["7"]},
        {"x": ["1.5", "3.25"], "y": ["0.5", "2.75"]},
        {"Breite": ["12,5", "12,75"], "Länge": ["30,5", "30,25"]},
        {"Longitud hoja": ["12.5"], "Latin name": ["Poa annua"], "lat_roots": ["14"], "N": ["2.5"]},
        {"bbox": ["[45.1234, 67.1234, 12.1, 9.0]"], "size": ["12.5, 30.25"], "aspect": ["45° N"], "cell": ["N1 E2"]},
        {"gps": ["yes"], "gps_error": ["12.5"], "coordinator": ["Jo 22"], "accession": ["SP20240001"]},
        {"plot": ["1.2, 1.3"], "temperatures": ["-2.5, 14.5"], "dose": ["1.234E-05"], "note": ["flat 12.50 m"]},
    ],
)
def test_measurements_come_through(read, columns):
    table = read(columns)
    assert {name: cells.tolist() for name, cells in table.own_columns.items()} == columns
    assert np.isnan(table.latitude).all() and not table.remarks


@pytest.mark.parametrize("names", [("GPSLatitudeRef", "GPSLongitudeRef"), ("N/S", "E/W"), ("lat_dir", "lon_dir")])
def test_a_hemisphere_column_gives_the_sign(read, names):
    sides = dict(zip(names, (["S", "South", "N", "", "N"], ["W", "West", "E", "W", "E"]), strict=True))
    table = read({"GPSLatitude": ["31.25", "-31.25", "31.25", "31.25", "-3"], "GPSLongitude": ["64.5"] * 5, **sides})
    assert np.array_equal(table.latitude, [-31.25, -31.25, 31.25, np.nan, np.nan], equal_nan=True)
    assert table.longitude[:3].tolist() == [-64.5, -64.5, 64.5] and "2 positions could not" in table.remarks[0]


def test_only_the_notes_that_hold_a_position_are_withheld(read):
    table = read({"note": ["wet", "at 51.51231, -1.23456"], "plot": ["North", "South"], "lat": [1, 1], "lon": [2, 2]})
    assert table.own_columns["note"].tolist() == ["wet", ""] and table.latitude.tolist() == [1, 1]


@given(
    north=st.floats(-80, 80).filter(lambda value: abs(value) > 2),
    east=st.floats(-179, 179),
    header=st.sampled_from(["location", "Standort", "c7", "remark"]),
    spelling=st.sampled_from(["{0:.5f},{1:.5f}", "{0:.6f} {1:.6f} 12.0 3.9", "{0:.8f}; {1:.8f}", "POINT({1:f} {0:f})"]),
)
def test_any_point_in_one_cell(read, north, east, header, spelling):
    table = read({header: spelling.format(north, east)})
    assert np.allclose([table.latitude[0], table.longitude[0]], [north, east], atol=1e-4) and not table.own_columns


@pytest.mark.parametrize("header", ["location", "group", "observation"])
def test_a_position_as_an_id_still_ties_photos_and_reaches_no_file(photos, tmp_path, header):
    table = read_collection(photos).to_frame()
    table[header] = [f"51.5123{row % 3 + 3 * len(label)},-1.23456" for row, label in enumerate(table["label"])]
    collection = read_collection(table)
    assert len({*collection.sites, *collection.groups, *collection.observations} - {""}) == 9
    run = longleaf.train(table, tmp_path / "run", recipe="fast", **TINY)
    tally = longleaf.predict(run, table, tmp_path / "a.csv", counts=tmp_path / "counts.csv")
    assert not [file for file in tmp_path.rglob("*.*") if b"51.5123" in file.read_bytes()]
    assert "51.5123" not in json.dumps(tally)


def test_counting_by_positions_must_be_asked_for(run, photos, tmp_path):
    table = pd.DataFrame({"path": [photos / "red/0.jpg"], "location": "51.51231,-1.23456"})
    options = {"counts": tmp_path / "counts.csv", "count_by": "location"}
    with pytest.raises(longleaf.InputError, match="needs --places"):
        longleaf.load(run).predict(table, **options)
    assert longleaf.load(run).predict(table, places=True, **options)["latitude"].tolist() == [51.51231]
    assert pd.read_csv(tmp_path / "counts.csv")["location"].tolist() == ["51.51231,-1.23456"]

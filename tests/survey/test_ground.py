"""GeoTIFFs: their maps, plots and grids, and learning from what was drawn on them."""

import importlib.util
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
import torch
from conftest import TINY, draw, torchrun
from drawn_fields import NAMES, field
from PIL import Image
from pyproj import Geod, Transformer
from rasterio.features import shapes as polygons_of
from rasterio.transform import Affine
from typer.testing import CliRunner

import longleaf
from longleaf import InputError
from longleaf.cli.commands import app
from longleaf.collection import Columns
from longleaf.collection.marks import UNMARKED, flattened
from longleaf.collection.readers.read import read_collection
from longleaf.encoding import patches
from longleaf.estimators import decoder
from longleaf.kinds.cover import cover_fit, cover_mapper, examples
from longleaf.kinds.cover.features import Features
from longleaf.storage.rasters import Part, Raster, part_named
from longleaf.workflows.loaded import as_predictor

UTM, CLASSES = "EPSG:32633", sorted(NAMES)
PLACE = Affine(0.01, 0, 512_340, 0, -0.01, 5_432_100)  # a centimetre a pixel


def geotiff(path, pixels, transform=PLACE, crs=UTM, **options):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    shape = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
    with rasterio.open(path, "w", "GTiff", crs=crs, transform=transform, **shape, **options) as dataset:
        dataset.write(bands)
    return path


def shape_file(path, shapes, crs="EPSG:4326", layer=None, **fields):
    """From shapes in the pixels of `PLACE`."""
    move = Transformer.from_crs(UTM, crs, always_xy=True).transform
    moved = shapely.transform(np.array(shapes), lambda points: np.column_stack(move(*(PLACE @ tuple(points.T)))))
    cells = [np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()]
    kind = shapes[0].geom_type if path.suffix == ".shp" else "Unknown"
    pyogrio.raw.write(str(path), shapely.to_wkb(moved), cells, list(fields), layer=layer, crs=crs, geometry_type=kind)
    return path


def read_map(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1)


def ground(seed, size):
    """Its pixels, and each one's place among `CLASSES`."""
    photo, mask = field(seed, size)
    return np.array(photo), np.array([CLASSES.index(name) for name in NAMES], np.uint8)[np.array(mask)]


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """A GeoTIFF, and the outlines of all that it shows."""
    folder, (pixels, truth) = tmp_path_factory.mktemp("flight"), ground(1, (256, 192))
    geotiff(folder / "field.tif", pixels)
    geotiff(folder / "heights.tif", truth.astype(np.float32))
    outlines, numbers = zip(*polygons_of(truth), strict=True)
    labels = [CLASSES[int(number)] for number in numbers]
    return shape_file(folder / "marks.gpkg", list(map(shapely.geometry.shape, outlines)), label=labels)


@pytest.fixture(scope="module")
def cover(flight, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "_STEPS_FROM_POINTS", 30)
        patch.setattr(decoder, "_CROP", 3)
        patch.setattr(cover_fit, "_FOLDS", 2)
        return longleaf.train(flight, tmp_path_factory.mktemp("cover"), recipe="fast", patch_span=8, **TINY)


@pytest.fixture(scope="module")
def model(cover):
    return longleaf.load(cover)


@pytest.fixture(scope="module")
def mapped(model, tmp_path_factory):
    """Another field, 3 by 2 m, whose left half metre is transparent: the GeoTIFF, its map and the answers."""
    folder, (pixels, _) = tmp_path_factory.mktemp("mapped"), ground(2, (300, 200))
    pixels = np.dstack([pixels, np.full((200, 300), 255, np.uint8)])
    pixels[:, :50] = 0
    path = geotiff(folder / "other.tif", pixels, photometric="RGB", alpha="YES")
    answers = model.predict(path, maps=folder / "maps")
    return path, read_map(folder / "maps/other.tif"), answers


def test_a_map_lies_on_its_geotiff_with_names_and_colours(mapped):
    path, values, answers = mapped
    with rasterio.open(path.parent / "maps/other.tif") as dataset:
        assert (dataset.transform, dataset.crs, dataset.shape, dataset.nodata) == (PLACE, UTM, (200, 300), 255)
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert [dataset.tags(1)[f"CLASS_{value}"] for value in range(3)] == CLASSES
        assert len({dataset.colormap(1)[value] for value in (0, 1, 2, 254, 255)}) == 5
    names = ElementTree.parse(path.parent / "maps/other.tif.aux.xml").iter("Category")
    assert [name.text for name in names][:3] == pd.read_csv(path.parent / "maps/legend.csv")["label"][:3].tolist()
    assert (values[:, :50] == 255).all() and (values == ground(2, (300, 200))[1])[:, 50:].mean() > 0.93
    [row] = answers.to_dict("records")
    assert row["area_m2"] == 5 and row["m2_weed"] == pytest.approx((values == 2).sum() / 1e4)
    assert row["cover_weed"] == pytest.approx(100 * (values == 2).sum() / (values < 3).sum(), abs=1e-3)


@pytest.mark.parametrize(
    ("dtype", "white", "nodata"),
    [("uint8", 255, 0), ("uint16", 65535, 0), ("uint16", 4095, 65535), ("float32", 1, None)],
)
def test_every_depth_and_no_data_reads_alike(tmp_path, dtype, white, nodata):
    pixels = ground(3, (96, 64))[0]
    pixels[30, 30] = (0, 120, 0)  # which is not no-data
    deep = (pixels * (white / 255)).astype(dtype)
    deep[:10] = np.nan if nodata is None else nodata
    found, has_data = Raster.of(str(geotiff(tmp_path / "deep.tif", deep, nodata=nodata))).read((0, 0, 100, 64))
    assert has_data[10:, :96].all() and has_data.sum() == 54 * 96
    assert np.array_equal(found[10:, :96], pixels[10:]) and np.array_equal(found[5, :96], pixels[15])


def test_bands_go_by_their_names(model, tmp_path):
    pixels = ground(3, (96, 64))[0]
    path = geotiff(tmp_path / "five.tif", pixels[..., [2, 1, 0, 0, 1]])
    with pytest.raises(InputError, match="no bands that are named red"):
        model.predict(path)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = ("Blue", "Green", "Red", "NIR", "Rededge")
    assert np.array_equal(Raster.of(str(path)).read((0, 0, 96, 64))[0], pixels)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=33 +units=us-ft"])
def test_square_metres_are_true_in_any_coordinate_system(tmp_path, crs):
    move = Transformer.from_crs(UTM, crs, always_xy=True).transform
    corner, right, below = (np.array(move(*(PLACE @ pixel))) for pixel in ((0, 0), (1, 0), (0, 1)))
    place = Affine(*np.column_stack([right - corner, below - corner, corner]).ravel())
    path = geotiff(tmp_path / "a.tif", np.zeros((8, 8, 3), np.uint8), place, crs)
    assert Raster.of(str(path)).pixel_metres == pytest.approx((0.01, 0.01), rel=0.002)


def test_windows_leave_no_seam_and_a_second_run_goes_on(cover, tmp_path, monkeypatch):
    pixels = ground(4, (8 * (4 * 28 + 4), 48))[0]
    path, model = geotiff(tmp_path / "long.tif", pixels), longleaf.load(cover)
    whole = as_predictor(model).map(Image.fromarray(pixels), 8, keep=False).numbers(pixels.shape[1::-1])
    calls, numbers = [], cover_mapper._numbers
    tiles, of_tile = [], patches._of_tile
    monkeypatch.setattr(patches, "_of_tile", lambda *arguments: tiles.append(1) or of_tile(*arguments))

    def stopping(*arguments):
        calls.append(arguments[4])
        if len(calls) == 2:
            raise KeyboardInterrupt
        return numbers(*arguments)

    monkeypatch.setattr(cover_mapper, "_TILES_A_SIDE", 2)
    monkeypatch.setattr(cover_mapper, "_numbers", stopping)
    with pytest.raises(KeyboardInterrupt):
        model.predict(path, maps=tmp_path / "maps")
    assert not (tmp_path / "maps").exists()
    model.predict(path, maps=tmp_path / "maps")
    assert len(set(calls)) == 3 and calls.count(calls[0]) == 1
    assert len(tiles) == 4 + 1  # only the tile at which it stopped is embedded twice
    assert (read_map(tmp_path / "maps/long.tif") != np.where(whole < 0, 254, whole)).sum() <= 2


def test_another_resolution_is_told_and_matched(model, tmp_path, capsys):
    pixels, truth = (array.repeat(3, 0).repeat(3, 1) for array in ground(5, (96, 64)))
    model.predict(geotiff(tmp_path / "fine.tif", pixels, PLACE @ Affine.scale(1 / 3)), maps=tmp_path / "maps")
    assert "0.333 cm a pixel, far from the ground resolution of training, which was 1 cm" in capsys.readouterr().err
    assert (read_map(tmp_path / "maps/fine.tif") == truth).mean() > 0.9
    model.predict(geotiff(tmp_path / "same.tif", pixels[::3, ::3]))
    assert "resolution" not in capsys.readouterr().err
    coarse = geotiff(tmp_path / "coarse.tif", pixels[::6, ::6], PLACE @ Affine.scale(2))
    tally = longleaf.predict(model, coarse, tmp_path / "coarse.csv")
    assert not tally["ok"] and "small plants are lost" in tally["remarks"][0]


def test_strange_ground_is_marked_and_not_measured(model, tmp_path):
    pixels = ground(6, (500, 100))[0]
    pixels[:, 400:] = np.random.default_rng(0).integers(0, 2, (100, 100, 1)) * np.array([0, 0, 255])
    cells = model.predict(geotiff(tmp_path / "tarp.tif", pixels), grid=1, maps=tmp_path / "maps")
    assert (read_map(tmp_path / "maps/tarp.tif")[:, 410:] == 254).mean() > 0.9
    assert cells["status"][4] == "unknown" and cells.filter(regex="^(cover|m2)_").iloc[4].isna().all()
    assert cells["cover_soil"][0] > 40


@pytest.mark.parametrize(("name", "crs"), [("p.geojson", "EPSG:4326"), ("p.gpkg", "EPSG:3035"), ("p.shp", "EPSG:3857")])
def test_each_plot_has_its_cover_and_square_metres(model, mapped, tmp_path, name, crs):
    path, values, _ = mapped
    ring = shapely.box(100, 20, 280, 180).difference(shapely.box(150, 50, 200, 100))
    plots = [shapely.box(60, 0, 160, 100), ring, shapely.box(0, 150, 100, 250), shapely.box(900, 0, 990, 90)]
    fields = {"plot": list("ABCD"), "label": ["=1+1"] * 4, "lat": [49.04123] * 4, "lon": [15.16891] * 4}
    rows = model.predict(path, plots=shape_file(tmp_path / name, plots, crs, **fields), leave_out="soil")
    first = values[:100, 60:160]
    assert rows["area_m2"].tolist() == [1, 2.63, 0.25, 0] and rows["no_data"].round(1).tolist() == [0, 0, 75, 100]
    assert rows["m2_crop"][0] == (first == 0).sum() / 1e4 and "cover_soil" not in rows
    assert rows["cover_weed"][0] == pytest.approx(100 * (first == 2).sum() / np.isin(first, (0, 2)).sum(), abs=1e-3)
    assert rows["status"][2] != "ok" and rows["status"][3] == "unreadable" and np.isnan(rows["cover_weed"][3])
    assert list(rows)[:4] == ["path", "plot", "given_label", "label"] and "lat" not in rows


@pytest.mark.parametrize("name", ["cells.geojson", "cells.gpkg", "cells.shp"])
def test_a_grid_is_written_as_squares(model, mapped, tmp_path, name):
    path, values, _ = mapped
    for _ in range(2):  # it may replace its own files
        tally = longleaf.predict(model, path, tmp_path / name, grid=0.5)
    facts, _, wkb, columns = pyogrio.raw.read(tmp_path / name)
    cells, squares = pd.DataFrame(dict(zip(facts["fields"], columns, strict=True))), shapely.from_wkb(wkb)
    assert (facts["crs"], len(cells), tally["photos"], tally["unit"]) == ("EPSG:4326", 20, 20, "cell")
    assert abs(Geod(ellps="WGS84").geometry_area_perimeter(squares[0])[0]) == pytest.approx(0.25, rel=0.002)
    centres = Transformer.from_crs(4326, UTM, always_xy=True).transform(
        *shapely.bounds(shapely.centroid(squares)).T[:2]
    )
    for (x, y), weeds in zip(np.round(~PLACE @ centres).T.astype(int), cells["m2_weed"], strict=True):
        assert weeds == pytest.approx((values[y - 25 : y + 25, x - 25 : x + 25] == 2).sum() / 1e4)


def test_a_crossed_outline_a_missing_one_and_odd_fields_are_borne(model, mapped, tmp_path):
    corners = [PLACE @ pixel for pixel in ((100, 0), (200, 100), (200, 0), (100, 100), (100, 0))]
    outlines = [{"type": "Polygon", "coordinates": [corners]}, None]
    features = [{"type": "Feature", "geometry": one, "properties": {"fid": 1, "tags": ["a", "b"]}} for one in outlines]
    layer = {"type": "FeatureCollection", "crs": {"type": "name", "properties": {"name": UTM}}, "features": features}
    (plots := tmp_path / "plots.geojson").write_text(json.dumps(layer))
    for name in ("rows.gpkg", "rows.xlsx"):
        assert longleaf.predict(model, mapped[0], tmp_path / name, plots=plots)["unreadable"] == 1
    row = pd.read_excel(tmp_path / "rows.xlsx", engine="openpyxl").iloc[0]
    assert row["tags"] == "a|b" and row["area_m2"] == pytest.approx(0.5, abs=0.02)


def test_update_adds_points_to_the_marked_parts(cover, flight, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_UNMARKED_PIXELS", 300)
    monkeypatch.setattr(cover_fit, "usual_steps", lambda _: 2)
    more = shape_file(tmp_path / "more.geojson", [shapely.Point(10, 10), shapely.Point(200, 150)], label=["stone"] * 2)
    updated = longleaf.update(cover, more, out=tmp_path / "run", root=flight.parent)
    assert longleaf.load(updated).train_counts == longleaf.load(cover).train_counts | {"stone": 2}


def test_positions_are_written_only_when_asked(cover, mapped, tmp_path):
    def rows(*more):
        out = tmp_path / "cells.csv"
        done = CliRunner().invoke(app, list(map(str, ["predict", cover.folder, mapped[0], "--out", out, *more])))
        assert done.exit_code == 0 and "Wrote answers for 6 cells" in done.output and "Mean cover" in done.output, (
            done.output
        )
        return pd.read_csv(out)

    assert not {"latitude", "longitude"} & set(rows("--grid", 1))
    assert rows("--grid", 1, "--places")["latitude"].between(49.04, 49.05).all()
    for file in cover.folder.iterdir():
        assert not any(digits in file.read_bytes() for digits in (b"5432100", b"5432099", b"49.0419", b"15.1688"))


def test_a_model_of_one_name_maps_tile_by_tile(run, tmp_path):
    colours = np.array([[0, 1, 2] * 3, [2, 0, 1] * 3])
    pixels = np.vstack([np.hstack([draw(2000 + x, one) for x, one in enumerate(row)]) for row in colours])
    path, model = geotiff(tmp_path / "tiles.tif", pixels), longleaf.load(run)
    cells = model.predict(path, grid=0.96, footprint=0.96, maps=tmp_path / "maps")
    photos = model.predict([tile for row in np.split(pixels, 2) for tile in np.split(row, 9, 1)])
    named = photos["label"].where(photos["status"] != "unknown")
    assert (cells["label"] == named).mean() > 0.8 and set(cells["area_m2"]) == {0.9216}
    values = read_map(tmp_path / "maps/tiles.tif")
    assert np.array_equal(values, values[::96, ::96].repeat(96, 0).repeat(96, 1))
    assert "probability" in model.predict(path)  # unless a map is asked for, it is a photo


def test_torchrun_shares_the_windows(run, tmp_path, monkeypatch):
    pixels = np.hstack([draw(3000 + x, x % 3, side=32) for x in range(24)])
    path, alone = geotiff(tmp_path / "strip.tif", pixels), longleaf.load(run, cache_gb=0)
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path / "cache"))
    said = torchrun("-m", "longleaf", "predict", run.folder, path, "--grid", 0.32, "--format", "jsonl")
    cells = pd.DataFrame(map(json.loads, said.splitlines()))
    assert cells["label"].fillna("").tolist() == alone.predict(path, grid=0.32)["label"].fillna("").tolist()
    assert len(list(tmp_path.glob("cache/*/*/*-window.pixels"))) == 3


def test_torchrun_shares_the_windows_of_cover(cover, tmp_path, monkeypatch):
    path = geotiff(tmp_path / "long.tif", ground(4, (8 * (8 * 28 + 4), 16))[0])
    longleaf.load(cover, cache_gb=0).predict(path, maps=tmp_path / "alone")
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path / "cache"))
    torchrun("-m", "longleaf", "predict", cover.folder, path, "--maps", tmp_path / "shared")
    assert (read_map(tmp_path / "shared/long.tif") == read_map(tmp_path / "alone/long.tif")).mean() > 0.999
    assert len(list(tmp_path.glob("cache/*/*/*-window.pixels"))) == 2


def test_marks_are_held_out_in_blocks_of_ground(cover, flight):
    split = pd.read_csv(cover.folder / "split.csv")
    assert len(split) == 12 and split["group"].nunique() >= 6 and cover.metrics["mean_iou"] > 0.6
    with pytest.raises(InputError, match="No photo is left to score"):
        longleaf.evaluate(cover, flight)


def test_a_fold_learns_no_mark_beside_the_ground_that_it_holds_out():
    boxes = [(0, 0, 80, 80), (80, 0, 160, 80), (80, 80, 160, 160), (160, 0, 240, 80), (0, 80, 80, 160)]
    paths = np.array([Part("field.tif", box).path for box in boxes] + [Part("other.tif", boxes[1]).path], object)
    features, points = Features(torch.zeros(10, 10, 1), torch.zeros(0)), np.array([[10, 10, 0], [30, 10, 1]])
    marked = dict.fromkeys(range(1, 6), examples.Example.of(features, (80, 80), np.zeros((1, 1), np.uint8), points, 0))
    marked[4] = examples.Example.of(features, (80, 80), None, points, 0)  # which loses all its marks
    beside, corner, far, elsewhere = cover_fit._apart(marked, [0], paths)
    assert (beside.cells[:, :20] == UNMARKED).all() and not beside.cells[:, 20:].any()
    assert (corner.cells == UNMARKED).sum() == 400 and corner.points[:, 2].tolist() == [1]
    assert not far.cells.any() and not elsewhere.cells.any() and len(far.points) == 2


def test_points_and_polygons_fall_on_their_pixels(tmp_path):
    pixels = np.ones((1280, 7680, 3), np.uint8)
    pixels[:, :10] = 0
    geotiff(tmp_path / "field.tif", pixels, nodata=0, tiled=True)
    spots = [shapely.Point(5.5, 5.5), *(shapely.Point(x + 30.5, 20.5) for x in range(0, 7680, 640))]
    spots += [shapely.Point(x, 700) for x in range(100, 7680, 640)]
    shape_file(file := tmp_path / "marks.gpkg", spots, layer="spots", kind=["weed"] * 25)
    patches = [shapely.box(40, 40, 60, 60), shapely.box(0, 0, 100, 100), shapely.LineString([(0, 0), (90, 9)])]
    shape_file(file, patches, "EPSG:3035", layer="patches", kind=["crop", "soil", "crop"])
    collection = read_collection(file, Columns(label_column="kind"), takes_marks=True)
    mask, points = flattened(collection.layers(0), CLASSES)
    assert points.tolist() == [[30, 20, 2]] and np.bincount(mask.ravel())[:2].tolist() == [400, 8600]
    assert part_named(collection.paths[1]).box == (640, 0, 1280, 640) and len(collection) == 24
    assert any("Left out 2 shapes" in remark for remark in collection.remarks)
    blocks = collection.groups.reshape(2, 12)
    assert (blocks[0] == blocks[1]).all() and (blocks[:, ::2] == blocks[:, 1::2]).all() and len(set(blocks[0])) == 6


def test_bad_input_names_its_cause(model, mapped, flight, tmp_path, monkeypatch):
    path, square = mapped[0], [shapely.box(0, 0, 9, 9)]
    draw(0).save(photo := tmp_path / "photo.tif")
    (cut := tmp_path / "cut.tif").write_bytes(path.read_bytes()[:50_000])
    (fake := tmp_path / "fake.geojson").write_text("plot,x,y")
    shape_file(bare := tmp_path / "bare.shp", square).with_suffix(".prj").unlink()
    for cause, photos, options in [
        ("--grid is for GeoTIFFs", photo, {"grid": 1}),
        ("its own command", [photo, path], {}),
        ("damaged or cut short", cut, {}),
        ("above 0", path, {"grid": 0}),
        ("finer than the pixels", path, {"grid": 0.001}),
        ("--counts is for photos", path, {"counts": tmp_path / "counts.csv"}),
        ("is no GeoJSON", path, {"plots": fake}),
        ("needs its .prj", path, {"plots": bare}),
        ("polygons alone", path, {"plots": shape_file(tmp_path / "spots.gpkg", [shapely.Point(1, 1)])}),
        ("No polygon", path, {"plots": shape_file(tmp_path / "far.gpkg", [shapely.box(900, 0, 990, 90)])}),
        ("no coordinate system", geotiff(tmp_path / "a.tif", np.ones((9, 9, 3), np.uint8), crs=None), {"grid": 1}),
        ("also an input", path, {"maps": path.parent, "overwrite": True}),
    ]:
        with pytest.raises(InputError, match=cause):
            model.predict(photos, **options)
    for cause, data in [
        ("add --root other.tif", path),
        ("no field 'label'", shape_file(tmp_path / "unnamed.gpkg", square, id=[1])),
        ("no colour GeoTIFF", shutil.copy(flight, tmp_path / "moved.gpkg")),
    ]:
        with pytest.raises(InputError, match=cause):
            longleaf.train(data, tmp_path / "run", root=photo, **TINY)
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "rasterio" else find(name))
    with pytest.raises(InputError, match=r"\.\[maps\]"):
        model.predict(path)

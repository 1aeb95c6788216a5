"""From GeoTIFFs to their maps, and to the cover of each one, of its plots or of the cells of a grid."""

import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from longleaf.collection import Collection
from longleaf.collection.class_names import known_class
from longleaf.collection.readers.positions import find_positions
from longleaf.collection.readers.shapes import in_degrees
from longleaf.collection.readers.sheets import frame_sheet
from longleaf.errors import InputError, counted
from longleaf.model.mappers import MOSTLY_UNKNOWN, PARTLY_UNKNOWN, UNKNOWN, Mapper
from longleaf.model.predictor import Predictor
from longleaf.progress import bar, remark
from longleaf.storage.files import PathLike, existing
from longleaf.storage.rasters import Box, Raster
from longleaf.survey.ground.geotiff_maps import UNKNOWN_VALUE, GeoTiffMaps
from longleaf.survey.ground.polygon_files import DRIVERS, PolygonFile
from longleaf.survey.ground.zones import Grid, Plots, check_metres, read_plots
from longleaf.survey.table_files import PLAIN_TABLES, TableFile, write_stream
from longleaf.survey.tally import ClassTally, Tally, mean_cover

_PIXELS_AT_ONCE = 2**22
_SHIFTED = 0.25  # of the ground is unknown
_LONG_RUN = 4  # windows
_NO_DATA = "the GeoTIFF has no data there"


def survey_ground(
    table: Collection,
    load: Callable[[], Predictor],
    out: Path | None,
    form: str,
    inputs: Iterable[object],
    maps: PathLike | None,
    plots: PathLike | None,
    grid: float | None,
    footprint: float | None,
    leave_out: Sequence[str],
    places: bool,
    overwrite: bool,
) -> tuple[Tally, pd.DataFrame]:
    """As `survey`, for a `table` of GeoTIFFs."""
    if plots is not None and grid is not None:
        raise InputError("--plots and --grid each choose the rows. Run one, then the other, which is quick.")
    if form not in (*PLAIN_TABLES, *DRIVERS, "frame"):
        raise InputError("The answers to a GeoTIFF go into a table, or a .geojson, .gpkg or .shp file.")
    (rasters, remarks), inputs = _rasters(table), [*inputs, plots]
    for option, metres in (("--grid", grid), ("--footprint", footprint)):
        check_metres(option, metres, list(rasters.values()))
    layer = None if plots is None else read_plots(existing(plots))
    polygon_file = PolygonFile(out, form, overwrite=overwrite, inputs=inputs) if form in DRIVERS else None
    file = None if polygon_file else out and TableFile(out, form, command="predict", overwrite=overwrite, inputs=inputs)
    paths = [raster.path for raster in rasters.values()]
    folder = None if maps is None else GeoTiffMaps(Path(maps).expanduser(), paths, overwrite=overwrite, inputs=inputs)
    needs_outlines, places = bool(polygon_file or places), places and not polygon_file
    for raster in rasters.values() if needs_outlines else ():
        in_degrees(np.empty(0, object), raster)  # which fails now if it cannot be placed

    predictor = load()
    classes = [name for name, is_allowed in zip(predictor.classes, predictor.rule.allowed, strict=True) if is_allowed]
    is_kept, values = _kept(classes, leave_out), len(classes) + 2
    mappers = {row: predictor.mapper(raster, footprint) for row, raster in rasters.items()}
    zones = {row: Plots(one, values, layer) if layer else Grid(one, values, grid) for row, one in rasters.items()}
    if layer and not any(isinstance(one, Plots) and one.touches for one in zones.values()):
        raise InputError(f"No polygon of {plots} lies on {paths[0]}. Check the coordinate system of each in QGIS.")
    remarks += dict.fromkeys(sentence for mapper in mappers.values() for sentence in mapper.remarks)
    if (windows := sum(len(mapper.windows) for mapper in mappers.values())) > _LONG_RUN:
        for sentence in remarks:  # while it is still worth stopping
            remark(sentence)

    frames, outlines, pixels = [], [], np.zeros(values - 1)
    with bar("Mapping", windows) as advance:
        for row, raster in rasters.items():
            with folder.drawing(raster, classes) if folder else nullcontext() as draw:
                for box, piece in _pieces(raster, mappers[row], predictor, advance):
                    zones[row].add(box, piece)
                    if draw:
                        draw(box, piece)
            names, counts, no_data = zones[row].results()
            answers = _answers(counts, no_data, classes, is_kept, math.prod(raster.pixel_metres))
            if mappers[row].is_too_coarse:
                answers["status"] = answers["status"].replace("ok", "unsure")
            if needs_outlines:
                outlines.append(in_degrees(zones[row].outlines(), raster))
            if places:
                centres = shapely.bounds(shapely.centroid(outlines[-1])).round(7)
                answers = answers.assign(latitude=centres[:, 1], longitude=centres[:, 0])
            own = {name: cells[row] for name, cells in table.columns(positions=needs_outlines).items()}
            names = names if needs_outlines else _without_positions(names)
            frames.append(_joined(raster.path, names, answers if layer else answers.drop(columns="no_data"), own))
            pixels += counts.sum(0)

    frame = pd.concat(frames, ignore_index=True)
    if frame.empty:
        raise InputError(f"{paths[0]} has no cell with data: all of it is transparent or no-data.")
    if polygon_file:
        polygon_file.write(frame, np.concatenate(outlines))
    elif file:
        file.check_size(*frame.shape)
        file.write(list(frame), _rows(frame), title="Answers")
    elif form != "frame":
        write_stream(sys.stdout, form, list(frame), _rows(frame))
    tally = _tally(frame, "plot" if layer else "cell" if grid else "GeoTIFF", pixels, predictor.rule.caveat)
    tally["mean_cover"] = mean_cover({name: float(frame[f"cover_{name}"].sum()) for name in compress(classes, is_kept)})
    tally["remarks"][:0] = remarks
    if kept_as := {name: path for one in (file, polygon_file, folder) if one for name, path in one.kept_as.items()}:
        tally["kept_as"] = kept_as
    return tally, frame


def _rasters(table: Collection) -> tuple[dict[int, Raster], list[str]]:
    """By row, and why any is left out, such as the model of heights that often lies beside an orthomosaic."""
    rasters, problems = {}, []
    for row, path in enumerate(table.paths):
        try:
            if not os.path.isfile(path):
                raise InputError(f"{path} lies in a ZIP file, where it cannot be read in parts. Unpack it.")
            rasters[row] = Raster.of(path)
        except OSError as error:
            problems.append(f"Cannot map {path}: {error.strerror}.")
    if not rasters:
        raise InputError(problems[0])
    return rasters, problems


def _kept(classes: list[str], leave_out: Sequence[str]) -> np.ndarray:
    """A mask of the classes whose cover is given."""
    if len(classes) > UNKNOWN_VALUE:
        raise InputError(f"A map holds at most {UNKNOWN_VALUE} classes. List those of this site with --only FILE.")
    is_kept = ~np.isin(classes, [known_class(str(name), classes) for name in leave_out])
    if not is_kept.any():
        raise InputError("--leave-out names every class, so nothing is left to measure.")
    return is_kept


def _pieces(
    raster: Raster, mapper: Mapper, predictor: Predictor, advance: Callable[[int], object]
) -> Iterator[tuple[Box, np.ndarray]]:
    """The map in the raster's own pixels: places among the allowed classes, then unknown, and then no data."""
    allowed = predictor.rule.allowed
    values = np.append(allowed.cumsum() - 1, 0).astype(np.uint8)
    values[UNKNOWN], no_data = allowed.sum(), allowed.sum() + 1
    zoom = np.tile(np.divide(raster.size, mapper.size), 2)
    for window, numbers in zip(mapper.windows, mapper.each(raster, predictor.engines), strict=True):
        left, top, right, bottom = np.round(window.core * zoom).astype(int).tolist()
        rows, columns = (
            ((np.arange(length) + 0.5) * count / length).astype(int)
            for length, count in zip((bottom - top, right - left), numbers.shape, strict=True)
        )
        step = max(1, _PIXELS_AT_ONCE // len(columns))
        for first in range(0, len(rows), step):
            box = left, top + first, right, min(bottom, top + first + step)
            piece = values[numbers[rows[first : first + step]].take(columns, 1)]
            piece[~raster.has_data(box)] = no_data
            yield box, piece
        advance(1)


def _answers(
    counts: np.ndarray, no_data: np.ndarray, classes: list[str], is_kept: np.ndarray, pixel_area: float
) -> pd.DataFrame:
    """`counts` are zones by classes, with the unknown pixels last. Cover is a share of what is known and kept."""
    names, areas, unknown, seen = np.array(classes)[is_kept], counts[:, :-1][:, is_kept], counts[:, -1], counts.sum(1)
    doubt = unknown / np.maximum(1, unknown + areas.sum(1))  # what is unknown may be of any class that is kept
    causes = [seen == 0, doubt >= MOSTLY_UNKNOWN, np.maximum(doubt, no_data) > PARTLY_UNKNOWN]
    statuses = np.select(causes, ["unreadable", "unknown", "unsure"], "ok")
    is_measured = np.isin(statuses, ("ok", "unsure"))
    areas = np.where(is_measured[:, None], areas, np.nan)
    with np.errstate(invalid="ignore"):
        covers, unmeasured = 100 * areas / areas.sum(1, keepdims=True), 100 * unknown / seen
    columns = {
        "label": pd.Series(names[areas.argmax(1)]).where(areas.sum(1) > 0),
        **{f"cover_{name}": cells for name, cells in zip(names, covers.T.round(4), strict=True)},
        **{f"m2_{name}": cells for name, cells in zip(names, (areas.T * pixel_area).round(6), strict=True)},
        "area_m2": (seen * pixel_area).round(6),
        "unmeasured": unmeasured.round(4),
        "no_data": (100 * no_data).round(4) + 0.0,  # never -0
        "status": statuses,
        "problem": pd.Series(_NO_DATA, range(len(seen))).where(seen == 0),
    }
    return pd.DataFrame(columns)


def _without_positions(attributes: pd.DataFrame) -> pd.DataFrame:
    if set(attributes) <= {"row", "column"}:  # a grid has none, and may be too large to search
        return attributes
    telling = find_positions(frame_sheet(attributes), range(attributes.shape[1])).cells
    return attributes.drop(columns=attributes.columns[list(telling)])


def _joined(path: str, names: pd.DataFrame, answers: pd.DataFrame, own: Mapping[str, str]) -> pd.DataFrame:
    """With the user's columns, which are renamed where they could pass for a part of the answer."""
    taken = {name.casefold() for name in ("path", *answers)}

    def free(name: str) -> str:
        while name.casefold() in taken:
            name = f"given_{name}"
        taken.add(name.casefold())
        return name

    parts = [names.set_axis(list(map(free, names)), axis=1), answers]
    frame = pd.concat([*parts, pd.DataFrame({free(name): cell for name, cell in own.items()}, answers.index)], axis=1)
    frame.insert(0, "path", path)
    return frame


def _rows(frame: pd.DataFrame) -> Iterator[list[object]]:
    for first in range(0, len(frame), 10_000):  # as Python's objects, a million cells would take a gigabyte
        part = frame[first : first + 10_000]
        yield from part.astype(object).where(part.notna(), None).to_numpy().tolist()


def _tally(frame: pd.DataFrame, unit: str, pixels: np.ndarray, note: str) -> Tally:
    """`pixels` has those of each class, and then the unknown ones."""
    statuses, unknown = Counter(frame["status"]), pixels[-1] / max(1, pixels.sum())
    labels, pairs = Counter(frame["label"].dropna()), Counter(zip(frame["label"], frame["status"], strict=True))
    remarks = []
    if unknown >= 0.001:
        remarks.append(f"{unknown:.1%} of the ground is unlike the training photos, and was not measured.")
    if unknown > _SHIFTED:
        remarks.append("Check the scale, with --footprint. Or mark some of that ground in QGIS, and learn from it.")
    if statuses["unreadable"]:
        remarks.append(f"There is no data for {counted(statuses['unreadable'], unit)}.")
    return Tally(
        photos=len(frame),
        unit=unit,
        ok=statuses["ok"],
        unsure=statuses["unsure"],
        unknown=statuses["unknown"],
        unreadable=statuses["unreadable"],
        labels=dict(labels.most_common()),
        per_class={
            name: ClassTally(ok=pairs[name, "ok"], unsure=pairs[name, "unsure"]) for name, _ in labels.most_common()
        },
        unlike_training=bool(unknown > _SHIFTED),
        note=note,
        remarks=remarks,
    )

"""Reading a GeoTIFF of any size through rasterio, a part at a time, as 8-bit RGB.

A part is also a BMP file within it, as in `field.tif/field-640-0-1280-640.bmp`, so that it can stand for a photo. Its
name gives its box in pixels, and not its place on Earth. A file that cannot be read raises `OSError`.
"""

import errno
import io
import math
import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

from PIL import Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from longleaf.errors import need_extra

if TYPE_CHECKING:  # `--help` does without it
    import numpy as np

Box: TypeAlias = tuple[int, int, int, int]  # left, top, right and bottom, in pixels
TIFF_SUFFIXES = (".tif", ".tiff")
_PLACING_TAGS = {33550, 34264}  # a pixel's scale, or a whole transformation
_PART_PATH = re.compile(r"(.*\.tiff?)[/\\][^/\\]*-(\d+)-(\d+)-(\d+)-(\d+)\.bmp", re.IGNORECASE | re.DOTALL)
_MOST_PIXELS_A_PART = 2**24
_COLOURS = ("red", "green", "blue")
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_SAMPLED_SIDE, _GLINTS = 512, 0.001  # that share of the sample may be brighter than white
_TRUE_TO_SCALE = 0.01  # a map's own metres stand if they are this near to those on the ground, as UTM's are
_GDAL_CACHE = 2**25  # it would else take a twentieth of the computer's memory


def has_geo_tags(file: IO[bytes]) -> bool:
    """Whether it is a GeoTIFF, which can be told without rasterio."""
    with suppress(OSError, ValueError, SyntaxError, OverflowError, struct.error), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of broken tags
        start = file.read(16)
        tags = ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8])  # BigTIFF's header is longer
        file.seek(tags.next or 0)
        tags.load(file)
        return not _PLACING_TAGS.isdisjoint(tags)
    return False


def need_maps_extra() -> None:
    need_extra("maps", "rasterio", "pyproj", "pyogrio", "shapely")


@contextmanager
def gdal() -> Iterator[Any]:
    """rasterio, within bounded memory."""
    need_maps_extra()
    import rasterio

    with rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE):
        yield rasterio


@dataclass(frozen=True, kw_only=True)
class Raster:
    """What a GeoTIFF's header says. It holds no open file, so it can be sent to another process."""

    path: str
    size: tuple[int, int]  # width and height
    transform: Any  # an `Affine`, from pixels to the coordinates of `crs`
    crs: str  # as WKT, or empty
    pixel_metres: tuple[float, float]  # a pixel's width and height on the ground; NaN if its place is not known
    bands: tuple[int, ...]  # red, green and blue, numbered from 1
    white: float

    @staticmethod
    def of(path: str) -> "Raster":
        return _raster(path, (facts := os.stat(path)).st_mtime_ns, facts.st_size)

    @property
    def resolution(self) -> float:
        """Metres a pixel, or NaN."""
        return math.sqrt(math.prod(self.pixel_metres))

    def read(self, box: Box, size: tuple[int, int] | None = None) -> tuple["np.ndarray", "np.ndarray"]:
        """A part of the raster as if all of it were resized to `size`: its bytes, and a mask of those with data.

        The box may reach beyond the right and the bottom. Where there is no data, the ground beside it is mirrored,
        since a network would take a black edge, and the ground next to it, for something strange.
        """
        import numpy as np

        (left, top, right, bottom), (width, height) = box, size or self.size
        shape = min(bottom, height) - top, min(right, width) - left
        across, down = np.divide(self.size, (width, height))
        pixels = np.zeros((bottom - top, right - left, 3), np.uint8)
        has_data = np.zeros(pixels.shape[:2], bool)
        with _opened(self.path) as dataset:
            from rasterio.enums import Resampling
            from rasterio.windows import Window

            window = Window(left * across, top * down, shape[1] * across, shape[0] * down)
            has_data[: shape[0], : shape[1]] = _has_data(dataset, self.bands, window, shape)
            if not has_data.any():
                return pixels, has_data
            bands = dataset.read(self.bands, window=window, out_shape=(3, *shape), resampling=Resampling.cubic)
        for number, band in enumerate(bands):
            if band.dtype != np.uint8:
                band = np.nan_to_num(band * np.float32(255 / self.white), copy=False).clip(0, 255).round()
            pixels[: shape[0], : shape[1], number] = band
        if not has_data.all():
            _mirror_into_gaps(pixels, has_data)
        return pixels, has_data

    def has_data(self, box: Box) -> "np.ndarray":
        """A mask of the pixels that are neither transparent nor no-data."""
        left, top, right, bottom = box
        with _opened(self.path) as dataset:
            return _has_data(dataset, self.bands, ((top, bottom), (left, right)), (bottom - top, right - left))


class Part(NamedTuple):
    raster: str  # its path
    box: Box

    @property
    def path(self) -> str:
        return os.path.join(self.raster, "{}-{}-{}-{}-{}.bmp".format(Path(self.raster).stem, *self.box))

    def bmp(self) -> bytes:
        raster, (left, top, right, bottom) = Raster.of(self.raster), self.box
        is_within = left < right <= raster.size[0] and top < bottom <= raster.size[1]
        if not is_within or (right - left) * (bottom - top) > _MOST_PIXELS_A_PART:
            raise OSError(errno.ENOENT, "the GeoTIFF has no such part")
        Image.fromarray(raster.read(self.box)[0]).save(file := io.BytesIO(), "BMP")
        return file.getvalue()


def part_named(path: str | Path) -> Part | None:
    """The part that a path stands for, going by its name alone.

    >>> part_named(Part("field.tif", (640, 0, 1280, 640)).path), part_named("field.tif")
    (Part(raster='field.tif', box=(640, 0, 1280, 640)), None)
    """
    found = _PART_PATH.fullmatch(text) if (text := os.fspath(path)).endswith(".bmp") else None
    return found and Part(found[1], (int(found[2]), int(found[3]), int(found[4]), int(found[5])))


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with gdal() as rasterio:
        try:  # with the driver fixed, a virtual raster under a TIFF's name cannot lead to other files
            with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
                dataset = rasterio.open(Path(path).absolute(), driver="GTiff")
            with dataset:
                yield dataset
        except rasterio.errors.RasterioError as error:
            raise OSError(errno.EIO, "the GeoTIFF is damaged or cut short") from error


@lru_cache(maxsize=64)
def _raster(path: str, _changed: int, _size: int) -> Raster:
    with _opened(path) as dataset:
        bands, crs = _colour_bands(dataset), dataset.crs.to_wkt() if dataset.crs else ""
        return Raster(
            path=path,
            size=(dataset.width, dataset.height),
            transform=dataset.transform,
            crs=crs,
            pixel_metres=_pixel_metres(dataset, crs),
            bands=bands,
            white=_white(dataset, bands),
        )


def _colour_bands(dataset: Any) -> tuple[int, ...]:
    """By their names. A multispectral camera's bands come in any order, so those must have names."""
    roles = [role.name for role in dataset.colorinterp]
    for names in ([str(name).strip().lower() for name in dataset.descriptions], roles):
        if set(_COLOURS) <= set(names):
            return tuple(1 + names.index(colour) for colour in _COLOURS)
    if dataset.count in (3, 4) and not any(dataset.descriptions):
        return 1, 2, 3
    raise OSError(errno.EINVAL, "the GeoTIFF has no bands that are named red, green and blue")


def _has_data(dataset: Any, bands: tuple[int, ...], window: Any, shape: tuple[int, int]) -> "np.ndarray":
    """A pixel of which only some colours have the no-data value is just dark."""
    import numpy as np
    from rasterio.errors import NodataShadowWarning

    alphas = [band for band, role in enumerate(dataset.colorinterp, 1) if role.name == "alpha" and band not in bands]
    flags, has_data = {flag.name for flag in dataset.mask_flag_enums[bands[0] - 1]}, np.ones(shape, bool)
    if flags.isdisjoint(("all_valid", "alpha")):
        with warnings.catch_warnings(action="ignore", category=NodataShadowWarning):  # alpha is read below
            has_data = dataset.read_masks(bands, window=window, out_shape=(3, *shape)).any(0)
    for band in alphas:
        has_data &= dataset.read(band, window=window, out_shape=shape) > 0
    if dataset.dtypes[0].startswith("float"):
        has_data &= np.isfinite(dataset.read(bands[0], window=window, out_shape=shape))
    return has_data


def _white(dataset: Any, bands: tuple[int, ...]) -> float:
    """Cameras store 8 to 16 bits, or reflectance, in deeper numbers. So take the range that fits."""
    import numpy as np

    if dataset.dtypes[0] == "uint8":
        return 255
    shape = min(dataset.height, _SAMPLED_SIDE), min(dataset.width, _SAMPLED_SIDE)
    sample = dataset.read(bands, out_shape=(3, *shape))[:, _has_data(dataset, bands, None, shape)]
    peak = float(np.nanquantile(sample, 1 - _GLINTS)) if sample.size else 0
    return next((white for white in _WHITES if peak <= white + 0.5), peak)


def _pixel_metres(dataset: Any, wkt: str) -> tuple[float, float]:
    """At the middle. Degrees, feet and Web Mercator's stretched metres all become true metres."""
    from pyproj import CRS, Transformer

    crs = CRS(wkt) if wkt else None
    if crs is None or crs.geodetic_crs is None:
        return math.nan, math.nan
    x, y = dataset.width / 2, dataset.height / 2
    middle, *beside = (dataset.transform @ pixel for pixel in ((x, y), (x + 1, y), (x, y + 1)))
    to_degrees, earth = Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform, crs.get_geod()
    assert earth
    true = [earth.inv(*to_degrees(*middle), *to_degrees(*other))[2] for other in beside]
    stated = [side * crs.axis_info[0].unit_conversion_factor for side in dataset.res]
    is_true = all(math.isclose(*pair, rel_tol=_TRUE_TO_SCALE) for pair in zip(true, stated, strict=True))
    width, height = stated if is_true else true
    return (width, height) if width * height > 0 else (math.nan, math.nan)


def _mirror_into_gaps(pixels: "np.ndarray", has_data: "np.ndarray") -> None:
    import numpy as np
    from scipy.ndimage import distance_transform_edt

    nearest = distance_transform_edt(~has_data, return_distances=False, return_indices=True)
    last = np.array(has_data.shape)[:, None] - 1
    for row in np.flatnonzero(~has_data.all(1)):  # one at a time, to spare memory
        columns = np.flatnonzero(~has_data[row])
        edge = nearest[:, row, columns]
        beyond = (2 * edge - [np.full_like(columns, row), columns]).clip(0, last)
        pixels[row, columns] = pixels[*np.where(has_data[*beyond], beyond, edge)]

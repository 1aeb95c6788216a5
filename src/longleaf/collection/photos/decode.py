"""Decoding photos as people have them, and the one preprocessing that every model input goes through."""

import io
import os
import stat

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from longleaf.parallel import WORKERS

MOST_PIXELS = 250_000_000
MOST_BYTES = 2**31
TOO_LARGE = f"larger than {MOST_PIXELS // 10**6} megapixels"
_EXTENT = "longleaf extent"
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF")

pillow_heif.register_heif_opener()
# Pillow warns above this and refuses above twice this. Longleaf's own limit is checked in `_identify`.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)
# Let Pillow reuse its memory. Getting it afresh for each large photo adds a tenth to the decoding.
Image.core.set_blocks_max(max(Image.core.get_blocks_max(), 2 * WORKERS))


class UnreadablePhoto(Exception):
    """Its message is the reason, as reports list it."""


def read_file(path: str) -> bytes:
    try:
        facts = os.stat(path)
        if not stat.S_ISREG(facts.st_mode):
            raise UnreadablePhoto("not a photo")
        if not 0 < facts.st_size <= MOST_BYTES:
            raise UnreadablePhoto("larger than 2 GB" if facts.st_size else "empty file")
        with open(path, "rb") as file:
            # Turn a video or an archive away on its first bytes, without reading it whole.
            _identify(file)
            file.seek(0)
            return file.read()
    except OSError as error:
        raise UnreadablePhoto(f"cannot be read: {error.strerror}") from error


def _identify(file: io.BufferedIOBase) -> Image.Image:
    too_large = UnreadablePhoto(TOO_LARGE)
    try:
        image = Image.open(file, formats=_FORMATS)  # type: ignore[arg-type]
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise UnreadablePhoto("not a photo") from error
    except Exception as error:
        raise UnreadablePhoto("damaged or cut short") from error
    if image.width * image.height > MOST_PIXELS:
        raise too_large
    return image


def decode(data: bytes, size: int) -> Image.Image:
    """An upright RGB picture. A large JPEG is decoded at a reduced scale that still leaves `size` pixels sharp."""
    image = _identify(io.BytesIO(data))
    try:
        reduced = image.draft("RGB", (size * 3 // 2,) * 2)
        if isinstance(image, JpegImageFile):  # faster in one piece than fed in Pillow's small blocks
            image.decodermaxblock = len(data)
        image.load()
        extent = _upright_extent(image, *(reduced[1][2:] if reduced else image.size))
        image.info.pop("exif", None)  # or Pillow writes the tags back, and fails on some cameras' odd ones
        ImageOps.exif_transpose(image, in_place=True)
        image = _to_rgb(image)
        image.info[_EXTENT] = extent
        return image
    except MemoryError:
        raise
    except Exception as error:  # each decoder has its own ways to fail on a broken file
        raise UnreadablePhoto("damaged or cut short") from error


def _upright_extent(image: Image.Image, width: float, height: float) -> tuple[float, float, float, float]:
    """Left, top, width and height of the photo within the image: a reduced JPEG ends partway through its last pixel."""
    turn = image.getexif().get(ExifTags.Base.Orientation)
    left, top = (image.width - width) * (turn in (2, 3, 7, 8)), (image.height - height) * (turn in (3, 4, 6, 7))
    return (top, left, height, width) if turn in (5, 6, 7, 8) else (left, top, width, height)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip deep greys to white. Cameras store 8 to 16 bits in them, so take the range that fits.
        values = np.nan_to_num(np.asarray(image, np.float32))
        peak = values.max()
        white = next((top for top in (1, 255, 4095, 65535) if peak <= top), peak)
        image = Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def open_photo(path: str, size: int) -> Image.Image:
    return decode(read_file(path), size)


def square_pixels(image: Image.Image, size: int) -> np.ndarray:
    """The central square as `size` by `size` by 3 bytes: what a model sees of a photo."""
    left, top, width, height = image.info.get(_EXTENT, (0, 0, *image.size))
    side = min(width, height)
    left, top = left + (width - side) / 2, top + (height - side) / 2
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, (left, top, left + side, top + side)))

import io
import struct
import zlib

import numpy as np
import pytest
from conftest import draw
from PIL import Image, ImageOps

from longleaf.collection import UnreadablePhoto, open_photo, square_pixels

PHOTO = draw(1).crop((0, 0, 96, 64))


def difference(path, expected=PHOTO):
    got, wanted = (square_pixels(image, 48) for image in (open_photo(str(path), 48), expected.convert("RGB")))
    return np.abs(got.astype(int) - wanted).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "HEIF"])
def test_formats_go_by_content_and_not_by_name(tmp_path, kind):
    PHOTO.save(tmp_path / "ñ 葉.JPG", kind)
    assert difference(tmp_path / "ñ 葉.JPG") < 6


@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "JPEG"), ("P", "PNG"), ("RGBA", "PNG"), ("LA", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF")]
)
def test_colour_modes(tmp_path, mode, kind):
    PHOTO.convert(mode).save(tmp_path / "photo", kind)
    assert difference(tmp_path / "photo", PHOTO.convert(mode)) < 5


@pytest.mark.parametrize(("kind", "scale"), [("PNG", 257), ("TIFF", 257), ("TIFF", 16)])
def test_deep_greys_are_scaled_and_not_clipped(tmp_path, kind, scale):
    Image.fromarray(np.asarray(PHOTO.convert("L")).astype(np.uint16) * scale).save(tmp_path / "photo", kind)
    assert difference(tmp_path / "photo", PHOTO.convert("L")) < 1


def test_transparent_pixels_are_white(tmp_path):
    Image.new("RGBA", (8, 8), (9, 9, 9, 0)).save(tmp_path / "a.png")
    assert open_photo(str(tmp_path / "a.png"), 8).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_exif_rotation(tmp_path, kind):
    exif = Image.Exif()
    exif[274] = 6
    PHOTO.rotate(90, expand=True).save(tmp_path / "photo", kind, exif=exif.tobytes())
    assert difference(tmp_path / "photo") < 6


def test_a_large_jpeg_is_decoded_small(tmp_path):
    PHOTO.resize((3000, 2000)).save(tmp_path / "large.jpg")
    assert open_photo(str(tmp_path / "large.jpg"), 48).size == (375, 250)
    assert difference(tmp_path / "large.jpg") < 3


def png_claiming(width, height):
    buffer = io.BytesIO()
    PHOTO.save(buffer, "PNG")
    data = buffer.getvalue()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not a photo"),
        (png_claiming(96, 64)[:400], "cut short"),
        (png_claiming(16_000, 16_000), "250 megapixels"),
        (png_claiming(90_000, 90_000), "250 megapixels"),
    ],
    ids=["empty", "text", "truncated", "too large", "far too large"],
)
@pytest.mark.filterwarnings("ignore:Image size")
def test_unreadable_files_give_their_reason(tmp_path, content, reason):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UnreadablePhoto, match=reason):
        open_photo(str(tmp_path / "a.png"), 48)


@pytest.mark.filterwarnings("error")
def test_200_megapixels_are_taken(tmp_path):
    Image.new("L", (16_320, 12_240), 90).save(tmp_path / "a.jpg")
    assert open_photo(str(tmp_path / "a.jpg"), 48).getpixel((5, 5)) == (90, 90, 90)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [(641, 1001), (1007, 649)])
def test_a_reduced_jpeg_lines_up_with_the_whole_one(tmp_path, orientation, size):
    tags = Image.Exif()
    tags[274] = orientation
    draw(1).convert("L").resize(size).save(tmp_path / "odd.jpg", exif=tags, quality=95)
    assert difference(tmp_path / "odd.jpg", ImageOps.exif_transpose(Image.open(tmp_path / "odd.jpg"))) < 0.6

import hashlib
import io
import re
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest
from conftest import draw
from PIL import Image, ImageCms, ImageOps

from longleaf.collection import UnreadablePhoto, open_photo
from longleaf.collection.photos import decode as decoding
from longleaf.collection.photos.capture import Capture, read_capture
from longleaf.collection.photos.decode import Budget, decode, full_size
from longleaf.collection.photos.views import Views

PHOTO = draw(1).crop((0, 0, 96, 64))


def square(image):
    return Views(48, whole=False).of(image)[0]


def difference(path, expected=PHOTO):
    got, wanted = (square(image) for image in (open_photo(str(path), 48), expected.convert("RGB")))
    return np.abs(got.astype(int) - wanted).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "HEIF", "AVIF"])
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


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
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


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        encoded(PHOTO, "TIFF", tiffinfo={50706: b"\x01\x04\0\0"}),
        encoded(PHOTO, "TIFF", tiffinfo={254: 1, 271: "NIKON CORPORATION"}),
        encoded(PHOTO, "TIFF", tiffinfo={271: "SAMSUNG", 330: 8}),
        encoded(PHOTO.convert("L"), "TIFF").replace(b"\x06\x01\3\0\1\0\0\0\1\0", b"\x06\x01\3\0\1\0\0\0\x23\x80"),
        b"II*\0\x10\0\0\0CR\x02\0" + bytes(64),
        b"\0\0\0\x18ftypcrx " + bytes(64),
        b"IIRO\x08\0\0\0" + bytes(64),
        b"IIU\0\x18\0\0\0" + bytes(64),
        b"FUJIFILMCCD-RAW 0201" + encoded(PHOTO, "JPEG"),
    ],
    ids=["DNG", "NEF", "SRW", "PEF", "CR2", "CR3", "ORF", "RW2", "RAF"],
)
def test_camera_raw_is_known_without_its_name(content):
    with pytest.raises(UnreadablePhoto, match="camera RAW"):
        decode(content, 48)


def test_camera_raw_is_known_by_its_name_but_a_cameras_tiff_is_read(tmp_path):
    for name in ("a.ARW", "a.tif"):
        PHOTO.save(tmp_path / name, "TIFF", tiffinfo={271: "SONY"})
    assert difference(tmp_path / "a.tif") == 0
    with pytest.raises(UnreadablePhoto, match="camera RAW"):
        difference(tmp_path / "a.ARW")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_nothing_more(options):
    for seed in range(8):
        whole = encoded(draw(seed), "JPEG", quality=90, **options)
        for missing in (1, 2):
            assert decode(whole[:-missing], 48).tobytes() == decode(whole, 48).tobytes()
    markers = [found.start() for found in re.finditer(rb"\xff[\xc4\xd0-\xd7\xda]", whole)]
    for end in (*markers, *range(300, len(whole) - 20, 97)):
        with pytest.raises(UnreadablePhoto):
            decode(whole[:end], 48)


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_AND_GREEN_SWAPPED = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_a_colour_profile_is_honoured(tmp_path, kind):
    red, green, blue = PHOTO.resize((480, 320)).split()
    Image.merge("RGB", (green, red, blue)).save(tmp_path / "photo", kind, icc_profile=RED_AND_GREEN_SWAPPED)
    assert difference(tmp_path / "photo") < 5


@pytest.mark.parametrize(
    ("mode", "profile"),
    [("RGB", SRGB), ("RGB", SRGB[:200]), ("CMYK", RED_AND_GREEN_SWAPPED)],
    ids=["sRGB", "broken", "unfitting"],
)
def test_an_srgb_broken_or_unfitting_profile_changes_nothing(tmp_path, mode, profile):
    photo = PHOTO.resize((480, 320)).convert(mode)
    photo.save(tmp_path / "photo", "TIFF", icc_profile=profile)
    assert difference(tmp_path / "photo", photo) == 0


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "I;16"])
def test_a_huge_photo_is_reduced_in_strips_to_the_same_picture(monkeypatch, mode, orientation):
    tags = Image.Exif()
    tags[274] = orientation
    data = encoded(PHOTO.resize((701, 467)).convert("L").convert(mode), "PNG", exif=tags, compress_level=1)
    whole = decode(data, 48)
    monkeypatch.setattr(decoding, "_ORDINARY_PIXELS", 100_000)
    monkeypatch.setattr(decoding, "_STRIP_PIXELS", 20_000)
    reduced = decode(data, 48)
    assert (sorted(reduced.size), full_size(reduced)) == ([156, 234], whole.size)
    assert np.abs(square(reduced).astype(int) - square(whole)).mean() < 0.6


def test_threads_never_hold_more_than_the_budget():
    budget, held, totals = Budget(10), [], []

    def work(amount):
        with budget.hold(amount):
            held.append(amount)
            time.sleep(0.001)
            totals.append(sum(held))
            held.remove(amount)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, [1, 4, 9, 25] * 10))
    assert all(total <= 10 or total == 25 for total in totals)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_time_camera_and_position_are_read(kind):
    tags = Image.Exif()
    tags.update({271: "Maker", 272: "One "})
    tags.get_ifd(0x8769).update({0x9003: "2024:06:01 10:05:02", 0x9291: "25", 0xA431: "77"})
    tags.get_ifd(0x8825).update({1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (18.0, 15.0, 0.0)})
    taken_at = datetime(2024, 6, 1, 10, 5, 2, 250_000)
    assert read_capture(encoded(PHOTO, kind, exif=tags.tobytes())) == Capture(taken_at, "Maker One 77", -33.5, 18.25)


def test_an_unset_clock_and_a_receiver_without_a_fix_give_nothing():
    tags = Image.Exif()
    tags.get_ifd(0x8769)[0x9003] = "0000:00:00 00:00:00"
    tags.get_ifd(0x8825).update({2: (0.0, 0.0, 0.0), 4: (0.0, 0.0, 0.0)})
    assert read_capture(encoded(PHOTO, "JPEG", exif=tags)) == read_capture(b"no photo") == Capture()


def test_the_number_of_the_decoder_rises_with_its_pixels():
    """If this fails, the cache would give stale embeddings: raise `DECODER`, and put the new digest here."""
    turned = Image.Exif()
    turned[0x0112] = 6
    large = draw(1, side=400).crop((0, 0, 400, 180))
    files = [
        encoded(large, "JPEG", quality=90, exif=turned),
        encoded(large.convert("CMYK"), "JPEG", quality=90),
        encoded(large.convert("RGBA").rotate(10), "PNG"),
        encoded(large.convert("L").convert("I;16"), "TIFF"),
        encoded(large, "WEBP", lossless=True),
    ]
    pixels = b"".join(Views(48).of(decode(file, 48)).tobytes() for file in files)
    assert (decoding.DECODER, hashlib.sha256(pixels).hexdigest()[:12]) == (1, "e6458165f6fe")

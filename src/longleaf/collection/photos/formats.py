"""File formats: which are photos, which are camera RAW, and whether a JPEG that ends early is still whole."""

import io
import re
from typing import IO

from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".avif", ".heic", ".heif", ".hif"),
)
RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".kdc", ".mef", ".mos"),
    *(".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
)

_RAW_SIGNATURES = {  # by their place in the file
    0: (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILMCCD-RAW", b"FOVb", b"\0MRM"),
    4: (b"ftypcrx ",),
    6: (b"HEAPCCDR",),
}
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*")
_SENSOR_VALUES = (32803, 34892)  # the photometric interpretations "colour filter array" and "linear raw"
_END = b"\xff\xd9"  # of a JPEG
_PROGRESSIVE_FRAME = b"\xff\xc2"
_SCAN = re.compile(rb"\xff\xda\x00.([\x01-\x04])", re.DOTALL)
_FILLER = b"\x5a\xc3" * 16  # more than libjpeg reads ahead


def is_camera_raw(file: IO[bytes]) -> bool:
    """By content. Most RAW files are TIFF files that begin with a small preview, which must not pass for the photo."""
    file.seek(0)
    start = file.read(16)
    if not start.startswith(_TIFF_SIGNATURES):
        return any(start.startswith(signatures, place) for place, signatures in _RAW_SIGNATURES.items())
    if start.startswith((b"CR\x02", b"IIII"), 8):  # Canon, Phase One
        return True
    tags = ImageFileDirectory_v2(start[:8])
    file.seek(tags.next or 0)
    tags.load(file)
    photo_lies_deeper = Tag.SubIFDs in tags or tags.get(Tag.NewSubfileType) == 1
    return (
        Tag.DNGVersion in tags
        or tags.get(Tag.PhotometricInterpretation) in _SENSOR_VALUES
        or (Tag.Make in tags and photo_lies_deeper)
    )


def with_end_marker(data: bytes, *, progressive: bool) -> bytes:
    """A JPEG that lacks its end marker, with the marker restored. Raises OSError if any of the picture is missing."""
    body = data.removesuffix(_END[:1])
    if progressive and not _has_every_scan(body):
        raise OSError("a scan is missing")
    # If the picture is whole, what follows it makes no difference. A progressive one is shown only at a marker.
    padded = body + _FILLER + (_END if progressive else b"")
    if _histogram(padded) != _histogram(body + _END):
        raise OSError("the last scan is cut short")
    return body + _END


def _histogram(data: bytes) -> list[int]:
    return Image.open(io.BytesIO(data), formats=["JPEG"]).histogram()


def _has_every_scan(data: bytes) -> bool:
    """Whether the scans bring the last bit of all 64 coefficients of each component."""
    frame = data.rfind(_PROGRESSIVE_FRAME)
    finished = set()
    for scan in _SCAN.finditer(data, frame):
        end = scan.end() + 2 * ord(scan[1])
        components = data[scan.end() : end : 2]
        first, last, bits = data[end : end + 3]
        if bits & 0x0F == 0:
            finished |= {(component, place) for component in components for place in range(first, last + 1)}
    component_count = data[frame + 9]
    return len(finished) == 64 * component_count

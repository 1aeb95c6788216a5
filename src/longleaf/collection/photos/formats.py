"""Which files are photos, and which are camera RAW, whose small preview must not pass for the photo."""

from typing import IO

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


def is_camera_raw(file: IO[bytes]) -> bool:
    """Judged by content. Most makers' RAW files are TIFF files that begin with a preview."""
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

"""Telling a JPEG that lacks only its end marker from one that was cut short, which libjpeg would fill with grey."""

import io
import re

from PIL import Image

_END, _PROGRESSIVE_FRAME = b"\xff\xd9", b"\xff\xc2"
_SCAN = re.compile(rb"\xff\xda\x00.([\x01-\x04])", re.DOTALL)
_FILLER = b"\x5a\xc3" * 16  # more than libjpeg reads ahead


def with_end_marker(data: bytes, *, progressive: bool) -> bytes:
    """The JPEG with its marker restored. Raises OSError if any of the picture is missing."""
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

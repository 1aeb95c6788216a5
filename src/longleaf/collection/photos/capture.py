"""When, with what and where a photo was taken, from its EXIF tags."""

import io
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag

from longleaf.archives import is_file, open_file
from longleaf.collection.photos.decode import identify

_TIME_TAGS = ((Tag.DateTimeOriginal, Tag.SubsecTimeOriginal), (Tag.DateTimeDigitized, Tag.SubsecTimeDigitized))


@dataclass(frozen=True)
class Capture:
    taken_at: datetime | None = None  # by the camera's own clock, with no time zone
    camera: str = ""  # make, model and serial number, as far as they are given
    latitude: float | None = None  # degrees north
    longitude: float | None = None  # degrees east


def read_capture(photo: object) -> Capture:
    """From the header of a file, given by its path or bytes, or of a PIL image. What is missing or broken is empty."""
    try:
        with ExitStack() as opened:
            if isinstance(photo, str | os.PathLike) and is_file(os.fspath(photo)):
                photo = opened.enter_context(identify(opened.enter_context(open_file(os.fspath(photo)))))
            elif isinstance(photo, bytes | bytearray | memoryview):
                photo = opened.enter_context(identify(io.BytesIO(photo)))
            if not isinstance(photo, Image.Image):
                return Capture()
            exif = Image.Image.getexif(photo)  # not the PNG reader's own method, which decodes the whole picture
            tags = {**exif, **exif.get_ifd(IFD.Exif)}
            place = exif.get_ifd(IFD.GPSInfo)
    except Exception:  # broken tags fail in many ways, and the photo is still good
        return Capture()
    names = (_text(tags.get(tag)) for tag in (Tag.Make, Tag.Model, Tag.BodySerialNumber))
    return Capture(_time(tags), " ".join(filter(None, names)), *_position(place))


def _time(tags: Mapping[int, Any]) -> datetime | None:
    for time_tag, fraction_tag in _TIME_TAGS:
        try:
            time = datetime.fromisoformat(_text(tags.get(time_tag))[:19].replace(":", "-", 2))
        except ValueError:
            continue
        digits = _text(tags.get(fraction_tag))
        return time.replace(tzinfo=None) + timedelta(seconds=float(f"0.{digits}") if digits.isdecimal() else 0)
    return None


def _position(place: Mapping[int, Any]) -> tuple[float, float] | tuple[None, None]:
    try:
        latitude = _degrees(place[GPS.GPSLatitude], negative=_text(place.get(GPS.GPSLatitudeRef)) == "S")
        longitude = _degrees(place[GPS.GPSLongitude], negative=_text(place.get(GPS.GPSLongitudeRef)) == "W")
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None, None
    has_fix = latitude != 0 or longitude != 0  # a receiver that found no satellites writes zeros
    return (latitude, longitude) if has_fix and abs(latitude) <= 90 and abs(longitude) <= 180 else (None, None)


def _degrees(parts: tuple[float, ...], *, negative: bool) -> float:
    degrees = sum(float(part) / 60**place for place, part in enumerate(parts))
    return -degrees if negative else degrees


def _text(value: object) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value or "")
    return text.strip("\0 ")

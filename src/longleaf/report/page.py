"""Rendering a template into one self-contained page."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from longleaf.collection import UnreadablePhoto, open_photo
from longleaf.errors import counted
from longleaf.parallel import map_ahead
from longleaf.storage.files import write_text
from longleaf.version import __version__

MOST_ROWS = 500  # of a table; the files beside a report hold the rest
PICTURE_SIDE = 160


def _whole_percent(share: float) -> str:
    """Only a perfect score shows as 100%."""
    return f"{min(share, 0.99) if share < 1 else 1:.0%}"


_environment = Environment(
    loader=PackageLoader("longleaf.report"),
    autoescape=True,
    undefined=StrictUndefined,
)
_environment.filters |= {
    "percent": lambda share: "not measured" if share is None else f"{share * 100:.1f}%",
    "whole_percent": _whole_percent,
    "number": lambda value: f"{value:,}",
    "counted": counted,
    "file_name": lambda path: Path(path).name,
    "short_path": lambda path: "/".join(Path(path).parts[-2:]),
}


def write_page(path: Path, template: str, **context: Any) -> None:
    write_text(path, _environment.get_template(template).render(version=__version__, most_rows=MOST_ROWS, **context))


def data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def picture_uri(image: Image.Image) -> str:
    buffer = io.BytesIO()
    # A fresh image, so that no comment or place from the camera travels with a report that is passed on.
    Image.frombytes(image.mode, image.size, image.tobytes()).save(buffer, "JPEG", quality=80)
    return data_uri(buffer.getvalue(), "image/jpeg")


def photo_uris(paths: Iterable[str]) -> dict[str, str]:
    distinct = list(dict.fromkeys(paths))
    return dict(zip(distinct, map_ahead(photo_uri, distinct), strict=True))


def photo_uri(path: str) -> str:
    """A small copy of a photo to embed, or nothing if it cannot be read."""
    try:
        image = open_photo(path, PICTURE_SIDE)
    except UnreadablePhoto:
        return ""
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    return picture_uri(image)

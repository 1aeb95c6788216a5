"""Rendering a template into one self-contained HTML page, with its pictures inside it."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from PIL import Image

from longleaf.errors import counted
from longleaf.storage.files import write_text
from longleaf.version import __version__

MOST_ROWS = 500  # of a table; the files beside a report hold the rest
PICTURE_SIDE = 160


def _whole_percent(share: float) -> str:
    """Only a perfect score shows as 100%."""
    return f"{min(share, 0.99) if share < 1 else 1:.0%}"


_environment = Environment(
    loader=ChoiceLoader([PackageLoader("longleaf.report"), PackageLoader("longleaf", "kinds")]),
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
    return data_uri(jpeg_bytes(image, quality=80), "image/jpeg")


def jpeg_bytes(image: Image.Image, *, quality: int) -> bytes:
    """The pixels alone, so that no comment or place from the camera travels with a picture that is passed on."""
    Image.frombytes(image.mode, image.size, image.tobytes()).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()

"""Rendering a template into one self-contained HTML page, with its pictures inside it."""

import base64
import html
import io
import re
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from PIL import Image

from longleaf.errors import counted
from longleaf.evaluation.class_verdicts import RELIABLE
from longleaf.storage.files import write_text
from longleaf.version import __version__

MOST_ROWS = 500  # of a table; the files beside a report hold the rest
PICTURE_SIDE = 160


def percent(share: float | None, aim: float = RELIABLE, digits: int = 1) -> str:
    """A share that falls short of the `aim`, or of all, is never rounded up to it.

    >>> percent(0.79996), percent(0.8), percent(0.99996), percent(0.94996, aim=0.95)
    ('79.9%', '80.0%', '99.9%', '94.9%')
    """
    if share is None:
        return "not measured"
    for mark in (aim, 1):
        if share < mark - 1e-12:
            share = min(share, mark - 0.1 ** (digits + 2))
    return f"{share:.{digits}%}"


def whole_percent(share: float) -> str:
    return percent(share, digits=0)


def _with_code(text: str) -> str:
    """HTML for a text in which commands stand between backticks."""
    return re.sub(r"`([a-z -]+)`", r"<code>\1</code>", html.escape(text))


_environment = Environment(
    loader=ChoiceLoader([PackageLoader("longleaf.report"), PackageLoader("longleaf", "kinds")]),
    autoescape=True,
    undefined=StrictUndefined,
)
_environment.filters |= {
    "percent": percent,
    "whole_percent": whole_percent,
    "with_code": _with_code,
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

"""The page for one model, and the scripts and styles that are the same for all."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader

from longleaf.model.predictor import Model

MOST_PHOTOS = 32  # of one plant
MOST_BYTES = 50_000_000  # of one photo, and of one upload
# Not the `mimetypes` module's: on Windows it may call a script plain text, which a browser will not run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".png": "image/png",
    ".webmanifest": "application/manifest+json",
}

templates = Environment(
    loader=PackageLoader("longleaf.apps.field"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def media_type(path: str) -> str:
    return _MEDIA_TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")


@cache
def page_files(package: str = "longleaf.apps.field") -> dict[str, bytes]:
    """The scripts and styles in a package's folder `page`, and those that both pages share, by their paths in a URL.

    Line ends are the same everywhere, since the app knows a file by its digest.
    """
    folders = {"page": files(package) / "page", "page/shared": files("longleaf.apps.field") / "page" / "shared"}
    return {
        f"{path}/{file.name}": file.read_text("utf-8").encode()
        for path, folder in folders.items()
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith((".js", ".css"))
    }


def page_settings(model: Model) -> dict[str, Any]:
    """What the scripts need to know of a model, wherever it runs."""
    return {
        "model": _short_name(model),
        "classes": [name for name, allowed in zip(model.classes, model.allowed, strict=True) if allowed],
        "pools": model.pool_photos != "none",
        "caveat": model.conformal.caveat,
        "mostPhotos": MOST_PHOTOS,
        "mostBytes": MOST_BYTES,
    }


def page_html(settings: dict[str, Any], *, token: str | None = None, nonce: str = "") -> str:
    """With `app` among the settings the page answers by itself. Without, it asks the server that sent it."""
    query = f"?token={token}" if token else ""
    imports = {f"./{path}": f"./{path}{query}" for path in page_files()}
    return templates.get_template("index.html").render(settings=settings, query=query, imports=imports, nonce=nonce)


def _short_name(model: Model) -> str:
    """Tells in the notebook which model gave an answer."""
    digest = hashlib.sha256(repr(model.classes).encode())
    for tensor in model.scorer.state_dict().values():
        digest.update(tensor.detach().flatten()[:4096].float().cpu().numpy().tobytes())
    return "m" + digest.hexdigest()[:6]  # the letter keeps a spreadsheet from reading it as a number

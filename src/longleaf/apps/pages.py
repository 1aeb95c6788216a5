"""The templates, scripts and styles of the apps `field` and `review`. Nothing here needs a server."""

from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

from jinja2 import Environment, PackageLoader

MOST_BYTES = 50_000_000  # of one photo, and of one upload
# Not the `mimetypes` module's: on Windows it may call a script plain text, which a browser will not run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".png": "image/png",
    ".webmanifest": "application/manifest+json",
}
_templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def render(app: str, template: str, *, token: str | None = None, **fields: Any) -> str:
    """Fill in one of an app's templates. Each link and import in it carries the `token`, if there is one."""
    query = f"?token={token}" if token else ""
    imports = {f"./{path}": f"./{path}{query}" for path in page_files(app)}
    page = _templates.get_template(f"{app}/templates/{template}")
    return page.render(fields, token=token, query=query, imports=imports)


@cache
def page_files(app: str) -> dict[str, bytes]:
    """An app's scripts and styles, and those that both apps share, by their paths in a URL.

    Line ends are the same on every system, since a phone knows a file by its digest.
    """
    folders = {"page": files(__package__) / app / "page", "page/shared": files(__package__) / "field/page/shared"}
    return {
        f"{path}/{file.name}": file.read_text("utf-8").encode()
        for path, folder in folders.items()
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith((".js", ".css"))
    }


def media_type(path: str) -> str:
    return _MEDIA_TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")

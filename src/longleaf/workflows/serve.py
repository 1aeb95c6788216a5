"""`longleaf serve`."""

from collections.abc import Callable
from typing import Unpack

from longleaf.errors import need_extra
from longleaf.model.predictor import LoadOptions, ModelSource, as_model
from longleaf.progress import remark

SERVER_MODULES = ("fastapi", "psutil", "python_multipart", "uvicorn")


def serve(
    model: ModelSource,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    ready: Callable[[str], object] = print,
    **options: Unpack[LoadOptions],
) -> None:
    """Serve a page and an API until interrupted. `ready` gets the link; `options` are those of `load`."""
    need_extra("serve", *SERVER_MODULES)
    from longleaf.apps.field.field_routes import create_app
    from longleaf.apps.server import run_server

    loaded = as_model(model, **options)
    if loaded.conformal.caveat:
        remark(loaded.conformal.caveat)
    run_server(lambda token: create_app(loaded, token=token), host, port, ready)

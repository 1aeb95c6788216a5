"""`longleaf serve`: a model behind the field page and a JSON API."""

from collections.abc import Callable
from typing import Unpack

from longleaf.errors import need_extra
from longleaf.progress import remark
from longleaf.workflows.loaded import LoadOptions, ModelSource, as_predictor

SERVER_MODULES = ("fastapi", "psutil", "python_multipart", "uvicorn")


def serve(
    model: ModelSource,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    ready: Callable[[str], object] = print,
    **options: Unpack[LoadOptions],
) -> None:
    """Answer photos on a web page and through a JSON API, until interrupted. Needs the extra `serve`.

    Args:
        model: A model file, a run folder, a loaded model, or a list of files or folders as an ensemble.
        host: The address to listen on. `0.0.0.0` lets in other devices, which need the token in the link.
        port: The port to listen on; 0 takes any free one.
        ready: Called with the page's link once the server listens.
        **options: Those of `load`.
    """
    need_extra("serve", *SERVER_MODULES)
    from longleaf.apps.field.field_routes import create_app
    from longleaf.apps.server import run_server

    loaded = as_predictor(model, **options)
    if loaded.rule.caveat:
        remark(loaded.rule.caveat)
    run_server(lambda token: create_app(loaded, token=token), host, port, ready)

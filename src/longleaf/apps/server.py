"""The web server of both apps: the routes that they share, and listening on a port until Ctrl-C."""

import itertools
import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response

from longleaf.apps.guard import Guard, is_loopback
from longleaf.apps.pages import media_type, page_files, render
from longleaf.errors import InputError
from longleaf.progress import remark


def guarded_app(name: str, token: str | None, advice: dict[str, str], **options: Any) -> FastAPI:
    """An application behind the `Guard`, which serves the scripts and styles of the app `name`.

    `advice` is the reply when one of the fields that it names is invalid. `options` go to FastAPI.
    """
    # FastAPI's own pages of documentation load their scripts from another site.
    app = FastAPI(docs_url=None, redoc_url=None, **options)
    app.add_middleware(Guard, token=token)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        fault = error.errors()[0]
        advised = (advice[field] for field in fault["loc"] if field in advice)
        return JSONResponse({"detail": next(advised, f"{fault['loc'][-1]}: {fault['msg']}.")}, 422)

    @app.get("/page/{path:path}", include_in_schema=False)
    async def page_file(path: str) -> Response:
        if (content := page_files(name).get(f"page/{path}")) is None:
            raise HTTPException(404)
        return Response(content, media_type=media_type(path))

    return app


def page_response(app: str, template: str, token: str | None, **fields: Any) -> HTMLResponse:
    """A page that may load nothing from another site. A nonce lets its own inline parts through."""
    nonce = secrets.token_urlsafe()
    policy = (
        f"default-src 'none'; script-src 'self' 'nonce-{nonce}'; style-src 'self' 'nonce-{nonce}'; "
        "img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    page = render(app, template, token=token, nonce=nonce, **fields)
    return HTMLResponse(page, headers={"Content-Security-Policy": policy})


def run_server(create: Callable[[str | None], FastAPI], host: str, port: int, ready: Callable[[str], object]) -> None:
    """Serve until Ctrl-C. `create` gets a token if other computers can reach `host`, and `ready` gets the link."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from error
    with listener, suppress(KeyboardInterrupt):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits 40 ms
        address, port = listener.getsockname()[:2]
        token = None if is_loopback(address) else secrets.token_urlsafe(16)
        names = [f"[{name}]" if ":" in name else name for name in _reachable_at(address, family)]
        links = [f"http://{name}:{port}/{f'?token={token}' if token else ''}" for name in names]
        logging.getLogger("python_multipart").setLevel(logging.ERROR)  # the client is told what is wrong with its form
        # An access log would hold the token.
        config = uvicorn.Config(create(token), log_level="error", access_log=False, ws="none")
        ready(links[0])
        for link in links[1:]:
            remark(f"Also at {link}")
        uvicorn.Server(config).run([listener])


def _reachable_at(address: str, family: socket.AddressFamily) -> list[str]:
    """The address itself or, if it stands for all, those of this computer, with a home network's first."""
    if address not in ("0.0.0.0", "::"):
        return [address]
    entries = itertools.chain(*psutil.net_if_addrs().values())
    own = [entry.address for entry in entries if entry.family == family and "%" not in entry.address]
    own.sort(key=lambda name: (name.startswith(("127.", "169.254.", "::1")), not name.startswith("192.168.")))
    return own or ["localhost"]

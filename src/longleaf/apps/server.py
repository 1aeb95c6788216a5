"""Listening on a port, and running an application there until Ctrl-C."""

import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress

import psutil
import uvicorn
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp

from longleaf.apps.guard import is_loopback
from longleaf.errors import InputError
from longleaf.progress import remark


def run_server(create: Callable[[str | None], ASGIApp], host: str, port: int, ready: Callable[[str], object]) -> None:
    """`create` gets the token that requests must carry, if other computers can reach `host`. `ready` gets the link."""
    try:
        listener = socket.create_server(
            (host.strip("[]"), port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from error
    with listener, suppress(KeyboardInterrupt):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits 40 ms
        address, port = listener.getsockname()[:2]
        token = None if is_loopback(address) else secrets.token_urlsafe(16)
        links = [f"http://{name}:{port}/{f'?token={token}' if token else ''}" for name in _reachable_at(address)]
        logging.getLogger("python_multipart").setLevel(logging.ERROR)  # the client is told what is wrong with its form
        # An access log would hold the token.
        config = uvicorn.Config(create(token), log_level="error", access_log=False, ws="none")
        ready(links[0])
        for link in links[1:]:
            remark(f"Also at {link}")
        uvicorn.Server(config).run([listener])


def _reachable_at(address: str) -> list[str]:
    """What to type for an address. For all addresses, those of this computer, with a home network's first."""
    if address not in ("0.0.0.0", "::"):
        return [f"[{address}]" if ":" in address else address]
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    own = [entry.address for entries in psutil.net_if_addrs().values() for entry in entries if entry.family == family]
    own = sorted(
        (name for name in own if "%" not in name),
        key=lambda name: (name.startswith(("127.", "169.254.", "::1")), not name.startswith("192.168.")),
    )
    return [f"[{name}]" if ":" in name else name for name in own] or ["localhost"]


def page_response(render: Callable[[str], str]) -> HTMLResponse:
    """`render` is given the nonce that lets the page's inline parts through."""
    nonce = secrets.token_urlsafe()
    policy = (
        f"default-src 'none'; script-src 'self' 'nonce-{nonce}'; style-src 'self' 'nonce-{nonce}'; "
        "img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    return HTMLResponse(render(nonce), headers={"Content-Security-Policy": policy})

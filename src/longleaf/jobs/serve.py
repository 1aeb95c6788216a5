"""`longleaf serve`."""

import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Unpack

from longleaf.errors import InputError, need_extra
from longleaf.inference.model import LoadOptions, ModelSource, as_model
from longleaf.progress import remark


def serve(
    model: ModelSource,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    ready: Callable[[str], object] = print,
    **options: Unpack[LoadOptions],
) -> None:
    """Serve a page and an API until interrupted. `ready` gets the link; `options` are those of `load`."""
    need_extra("serve", "fastapi", "psutil", "python_multipart", "uvicorn")
    import uvicorn

    from longleaf.web import create_app
    from longleaf.web.guard import is_loopback

    loaded = as_model(model, **options)
    try:
        listener = socket.create_server(
            (host.strip("[]"), port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError, TypeError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from error
    with listener, suppress(KeyboardInterrupt):
        address, port = listener.getsockname()[:2]
        token = None if is_loopback(address) else secrets.token_urlsafe(16)
        links = [f"http://{name}:{port}/{f'?token={token}' if token else ''}" for name in _reachable_at(address)]
        logging.getLogger("python_multipart").setLevel(logging.ERROR)  # the client is told what is wrong with its form
        # An access log would hold the token.
        config = uvicorn.Config(create_app(loaded, token=token), log_level="error", access_log=False, ws="none")
        if loaded.conformal.caveat:
            remark(loaded.conformal.caveat)
        ready(links[0])
        for link in links[1:]:
            remark(f"Also at {link}")
        uvicorn.Server(config).run([listener])


def _reachable_at(address: str) -> list[str]:
    """What to type for an address. For all addresses, those of this computer, with a home network's first."""
    import psutil

    if address not in ("0.0.0.0", "::"):
        return [f"[{address}]" if ":" in address else address]
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    own = [entry.address for entries in psutil.net_if_addrs().values() for entry in entries if entry.family == family]
    own = sorted(
        (name for name in own if "%" not in name),
        key=lambda name: (name.startswith(("127.", "169.254.", "::1")), not name.startswith("192.168.")),
    )
    return [f"[{name}]" if ":" in name else name for name in own] or ["localhost"]

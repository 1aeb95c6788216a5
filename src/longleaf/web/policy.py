"""A page may load nothing from another site, and run no script but its own."""

import secrets
from collections.abc import Callable

from starlette.responses import HTMLResponse


def page_response(render: Callable[[str], str]) -> HTMLResponse:
    """`render` is given the nonce that lets the page's inline parts through."""
    nonce = secrets.token_urlsafe()
    policy = (
        f"default-src 'none'; script-src 'self' 'nonce-{nonce}'; style-src 'self' 'nonce-{nonce}'; "
        "img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    return HTMLResponse(render(nonce), headers={"Content-Security-Policy": policy})

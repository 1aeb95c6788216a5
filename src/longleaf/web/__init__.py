"""The web page and the HTTP API. Needs the `serve` extra."""

from longleaf.web.app import create_app

__all__ = ["create_app"]

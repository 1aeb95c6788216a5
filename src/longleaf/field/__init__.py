"""The field page: one front end, which `serve` sends from a laptop and `export` writes out as an app."""

from longleaf.field.render import MOST_BYTES, MOST_PHOTOS, media_type, page_files, page_html, page_settings, templates

__all__ = ["MOST_BYTES", "MOST_PHOTOS", "media_type", "page_files", "page_html", "page_settings", "templates"]

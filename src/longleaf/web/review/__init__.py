"""The page on which a person names a pile. Its logic is in `reviewing/`."""

from longleaf.web.review.app import create_review_app

__all__ = ["create_review_app"]

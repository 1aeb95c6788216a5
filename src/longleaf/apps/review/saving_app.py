"""What the servers of the review page and the marking page share: both save changes to one file."""

import hashlib
import os
from pathlib import Path
from typing import Annotated, Generic, TypeVar

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from longleaf.apps.review.label_file import RefusedName
from longleaf.apps.review.pile import MOST_PHOTOS
from longleaf.apps.review.shared_table import FileUnavailable
from longleaf.apps.server import guarded_app

LONGEST_NAME = 200
Change = TypeVar("Change")


class Changes(BaseModel, Generic[Change]):
    file: str  # the page may have outlived its server, and another may have taken the port
    changes: Annotated[list[Change], Field(max_length=MOST_PHOTOS)]

    def check_file(self, file_id: str) -> None:
        if self.file != file_id:
            raise HTTPException(409, "This server writes to another file. Start the earlier review again.")


def id_of_file(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def saving_app(name: str, token: str | None) -> FastAPI:
    """A `guarded_app` that tells its page why a change was not saved."""
    app = guarded_app(name, token, {}, openapi_url=None)

    @app.exception_handler(FileUnavailable)
    @app.exception_handler(RefusedName)
    async def not_saved(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503 if isinstance(error, FileUnavailable) else 422)

    return app

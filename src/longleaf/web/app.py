"""The routes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import FastAPI, File, Form, HTTPException, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from jinja2 import Environment, PackageLoader
from starlette.formparsers import MultiPartParser

from longleaf.field import MOST_PHOTOS, media_type, page_files, page_html, page_settings
from longleaf.inference import Model
from longleaf.version import __version__
from longleaf.web.guard import MOST_BYTES, Guard
from longleaf.web.policy import page_response
from longleaf.web.replies import Reply, reply

MultiPartParser.spool_max_size = MOST_BYTES  # or Starlette writes an upload past 1 MB to a temporary file

_templates = Environment(loader=PackageLoader("longleaf.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True)
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is not a form, or the Host header is not this computer."},
    401: {"description": "The server listens on a network, and the token is missing or wrong."},
    403: {"description": "The request comes from a page of another site."},
    408: {"description": "The upload stalled."},
    413: {"description": f"Over 50 MB, over {MOST_PHOTOS} photos, or over 250 megapixels."},
    422: {"description": "No photo was sent, or none is readable."},
    503: {"description": "The queue is full; try again after Retry-After seconds."},
}


def create_app(model: Model, *, token: str | None = None) -> FastAPI:
    # FastAPI's own pages of documentation load their scripts from another site.
    app = FastAPI(title="Longleaf", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    worker = ThreadPoolExecutor(1)  # PyTorch uses every core already, and so only one photo is decoded at a time
    settings = page_settings(model)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        fault = error.errors()[0]
        advice = "Send the photos as files in a multipart field called 'photos'."
        return JSONResponse(
            {"detail": advice if "photos" in fault["loc"] else f"{fault['loc'][-1]}: {fault['msg']}."}, 422
        )

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return page_response(lambda nonce: page_html(settings, token=token, nonce=nonce))

    @app.get("/page/{name:path}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if (content := page_files().get(f"page/{name}")) is None:
            raise HTTPException(404)
        return Response(content, media_type=media_type(name))

    @app.get("/api/settings", include_in_schema=False)
    async def newer_settings(unless: str = "") -> dict[str, Any]:
        """For a page that was opened under another model than this."""
        return {} if unless == settings["model"] else settings

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return page_response(
            lambda nonce: _templates.get_template("docs.html").render(api=app.openapi(), token=token, nonce=nonce)
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers while the model is loaded, however long the queue is."""
        return {"status": "ok"}

    @app.get("/api/classes")
    async def classes() -> list[str]:
        """The names that the model can answer with."""
        return list(settings["classes"])

    @app.post("/api/predict", responses=_REFUSALS)
    async def predict(
        photos: Annotated[list[UploadFile], File(description="One or more photos.")],
        plant: Annotated[str, Form(max_length=200, description="Any name: the photos then show one plant.")] = "",
        heat_maps: Annotated[bool, Form(description="Also draw each photo and its heat map.")] = False,
    ) -> Reply:
        """Name the plants in the photos of a multipart form. Nothing is stored."""
        if len(photos) > MOST_PHOTOS:
            raise HTTPException(413, f"Send at most {MOST_PHOTOS} photos at a time.")
        names, contents = [photo.filename or "photo" for photo in photos], [await photo.read() for photo in photos]
        work = worker.submit(reply, model, settings["model"], names, contents, plant=plant, heat_maps=heat_maps)
        return await asyncio.wrap_future(work)

    return app

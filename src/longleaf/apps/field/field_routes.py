"""The field page and its JSON API, as `serve` runs them."""

import io
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from fastapi import FastAPI, File, Form, HTTPException, UploadFile
from fastapi.responses import HTMLResponse
from PIL import Image, ImageOps
from pydantic import BaseModel, Field
from starlette.formparsers import MultiPartParser

from longleaf.apps.field.field_page import MOST_PHOTOS, PageRule, page_settings
from longleaf.apps.field.signatures import signer_of
from longleaf.apps.field.workers import Workers
from longleaf.apps.pages import MOST_BYTES
from longleaf.apps.server import guarded_app, page_response
from longleaf.collection import Collection
from longleaf.collection.label_lists import names_of
from longleaf.collection.photos.decode import TOO_LARGE, decode
from longleaf.collection.photos.views import GivenPhotos
from longleaf.model.answers import Answer, Detail, HasMaps, PhotoPrediction, Verdict
from longleaf.model.heat_maps import draw_heat_map
from longleaf.model.predictor import Predictor
from longleaf.report.page import picture_uri
from longleaf.survey.answer_table import Layout
from longleaf.survey.maps import colour_of, map_picture
from longleaf.survey.table_files import write_stream
from longleaf.version import __version__

_PICTURE_SIDE, _MAP_SIDE = 320, 640
MultiPartParser.spool_max_size = MOST_BYTES  # or Starlette writes an upload past 1 MB to a temporary file

_ADVICE = {"photos": "Send the photos as files in a multipart field called 'photos'."}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is not a form, or the Host header is not this computer."},
    401: {"description": "The server listens on a network, and the token is missing or wrong."},
    403: {"description": "The request comes from a page of another site."},
    408: {"description": "The upload stalled."},
    413: {"description": f"Over 50 MB, over {MOST_PHOTOS} photos, or over 250 megapixels."},
    422: {"description": "No photo was sent, or none is readable."},
    503: {"description": "The queue is full; try again after Retry-After seconds."},
}


class Candidate(BaseModel):
    label: str
    probability: float


class PhotoAnswer(BaseModel, extra="allow"):
    """For several names or grades, it also has the columns that predict adds, such as expected, lowest_grade and
    highest_grade; and probabilities, which gives that of each name or grade. For cover, a candidate's probability is
    its share of the photo. It also has cover and unmeasured in percent, and the colours of its map."""

    file: str = Field(description="The name it was uploaded under.")
    status: Literal["ok", "unsure", "unknown", "unreadable"] = Field(description="ok, unsure, unknown or unreadable.")
    problem: str | None = Field(default=None, description="Why it is unreadable.")
    label: str | None = Field(default=None, description="The best guess. A list is a|b, or null for no name.")
    probability: float | None = Field(default=None, description="That of the best guess, calibrated.")
    candidates: list[Candidate] = Field(default=[], description="Each with label and probability, the best first.")
    strangeness: float | None = Field(default=None, description="Above 1, the photo is unknown.")
    sure_rank: str | None = Field(default=None, description="species, genus or family: the lowest that is sure.")
    sure_name: str | None = Field(default=None, description="The name at that rank.")
    picture: str | None = Field(default=None, description="With heat_maps: what the model saw, as a data URI.")
    heat_map: str | None = Field(default=None, description="With heat_maps: where it found its evidence.")
    signature: list[int] | None = Field(default=None, description="With signatures: alike for photos of one species.")
    rival: float | None = Field(default=None, description="With signatures: its largest cosine with a model's class.")


class Reply(BaseModel):
    answers: list[PhotoAnswer] = Field(description="One for each photo, in order.")
    model: str = Field(description="The id of the model that answered, as in the notebook.")
    note: str = Field(description="Says so if too few photos were held out to support the candidates.")
    csv: str = Field(description="The same answers, in the first columns of the predict command.")


def create_app(model: Predictor, *, token: str | None = None) -> FastAPI:
    app = guarded_app("field", token, _ADVICE, title="Longleaf", version=__version__)
    workers, settings = Workers(model.device), page_settings(model)

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return page_response("field", "index.html", token, settings=settings)

    @app.get("/api/settings", include_in_schema=False)
    async def newer_settings(unless: str = "") -> dict[str, Any]:
        """The settings, for a page that was opened while the server ran another model."""
        return {} if unless == settings["model"] else settings

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return page_response("field", "docs.html", token, api=app.openapi())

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
        signatures: Annotated[bool, Form(description="Also give what the page recognises new species by.")] = False,
    ) -> Reply:
        """Name the plants in the photos of a multipart form. Nothing is stored."""
        if len(photos) > MOST_PHOTOS:
            raise HTTPException(413, f"Send at most {MOST_PHOTOS} photos at a time.")
        names, contents = [photo.filename or "photo" for photo in photos], [await photo.read() for photo in photos]
        wanted: dict[str, Any] = {"plant": plant, "heat_maps": heat_maps, "signatures": signatures}
        work = partial(reply, model, settings["model"], names, contents, **wanted)
        # Several photos share the cores among themselves, and a heat map puts hooks on the network while it is drawn.
        return await workers.do(work, alone=len(photos) > 1 or heat_maps)

    return app


def reply(
    model: Predictor,
    model_id: str,
    names: list[str],
    contents: list[bytes],
    *,
    plant: str,
    heat_maps: bool,
    signatures: bool,
) -> Reply:
    """Answer uploaded photos: together if `plant` names the one plant that they show, and else each alone."""
    predictions = list(model.predictions(lambda views: GivenPhotos(contents, views), range(len(contents))))
    if all(problems := [photo.problem for photo in predictions]):
        raise HTTPException(413 if TOO_LARGE in problems else 422, f"Cannot read {names[0]}: {problems[0]}.")
    together = plant and model.pool_photos != "none"
    answers = [model.answer(part) for part in ([predictions] if together else ([one] for one in predictions))]
    described = [
        _described(model, answer, photo, names[photo.row], contents[photo.row] if heat_maps else None, signatures)
        for answer in answers
        for photo in answer.photos
    ]
    layout = Layout(Collection.of(names, observations=[plant] * len(names)), model.rule, Detail(observations=True))
    write_stream(text := io.StringIO(), "csv", layout.header(), layout.rows(answers))
    return Reply(answers=described, model=model_id, note=model.rule.caveat, csv=text.getvalue())


def _described(
    model: Predictor[PageRule], answer: Answer, photo: PhotoPrediction, name: str, to_draw: bytes | None, to_sign: bool
) -> PhotoAnswer:
    if photo.problem or not (verdict := answer.verdict):
        return PhotoAnswer(file=name, status="unreadable", problem=photo.problem)
    own, is_cover = model.rule.json_fields(verdict), isinstance(model.rule, HasMaps)
    candidates = [Candidate(label=label, probability=chance) for label, chance in own.pop("candidates").items()]
    return PhotoAnswer(
        file=name,
        status=verdict.status,
        candidates=candidates,
        strangeness=verdict.strangeness,
        sure_rank=verdict.sure_rank or None,
        sure_name=verdict.sure_name or None,
        **candidates[0].model_dump() | own,
        **_of_cover(model, photo, verdict, to_draw) if is_cover else {},
        **_pictures(model, verdict, to_draw) if to_draw and not is_cover else {},
        **_signed(model, photo) if to_sign else {},
    )


def _signed(model: Predictor, photo: PhotoPrediction) -> dict[str, Any]:
    if not (signer := signer_of(model)):
        return {}
    outputs = signer(torch.from_numpy(photo.embedding[: model.members[0].encoder.width]).to(model.device))
    return {name: output.tolist() for name, output in zip(signer.OUTPUTS, outputs, strict=True)}


def _of_cover(model: Predictor, photo: PhotoPrediction, verdict: Verdict, to_draw: bytes | None) -> dict[str, Any]:
    """Its map takes the place of the heat map."""
    cells = model.rule.cells(photo, verdict, Detail())
    fields = {
        "cover": {name: cells.get(f"cover_{name}") for name in model.classes},
        "unmeasured": cells["unmeasured"],
        "colours": {name: colour_of(place) for place, name in enumerate(model.classes)},
    }
    if to_draw:
        seen = ImageOps.contain(decode(to_draw, _MAP_SIDE).convert("RGB"), (_MAP_SIDE, _MAP_SIDE))
        numbers, _ = model.rule.map(photo, verdict)
        drawn = map_picture(numbers).resize(seen.size, Image.Resampling.NEAREST).convert("RGB")
        fields |= {"picture": picture_uri(seen), "heat_map": picture_uri(Image.blend(seen, drawn, 0.7))}
    return fields


def _pictures(model: Predictor, verdict: Verdict, photo: bytes) -> dict[str, Any]:
    """The heat map shows the evidence for all that the label names, or else for the likeliest class."""
    given = {verdict.label, *names_of(verdict.label)}
    places = [place for place in verdict.candidates if model.classes[place] in given]
    contrast = np.sum([model.rule.contrast(place) for place in places or [int(verdict.probabilities.argmax())]], 0)
    pictures = draw_heat_map(model.members[0], photo, contrast, side=_PICTURE_SIDE)
    heat_map = pictures.heat_map()
    return {"picture": picture_uri(pictures.seen), "heat_map": picture_uri(heat_map) if heat_map else None}

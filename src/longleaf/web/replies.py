"""From uploaded photos to the API's reply."""

import io
from typing import Literal

from fastapi import HTTPException
from pydantic import BaseModel, Field

from longleaf.collection import Collection
from longleaf.collection.photos.decode import TOO_LARGE
from longleaf.collection.photos.given import GivenPhotos
from longleaf.inference import Answer, Model
from longleaf.inference.answers import PhotoPrediction
from longleaf.inference.heat_maps import draw_heat_map
from longleaf.inference.output import Layout, write_stream
from longleaf.report.page import picture_uri

_SHOWN = 320


class Candidate(BaseModel):
    label: str
    probability: float


class PhotoAnswer(BaseModel):
    file: str = Field(description="The name it was uploaded under.")
    status: Literal["ok", "unsure", "unknown", "unreadable"] = Field(description="ok, unsure, unknown or unreadable.")
    problem: str | None = Field(default=None, description="Why it is unreadable.")
    label: str | None = Field(default=None, description="The best guess.")
    probability: float | None = Field(default=None, description="That of the best guess, calibrated.")
    candidates: list[Candidate] = Field(default=[], description="Each with label and probability, the best first.")
    strangeness: float | None = Field(default=None, description="Above 1, the photo is unknown.")
    sure_rank: str | None = Field(default=None, description="species, genus or family: the lowest that is sure.")
    sure_name: str | None = Field(default=None, description="The name at that rank.")
    picture: str | None = Field(default=None, description="With heat_maps: what the model saw, as a data URI.")
    heat_map: str | None = Field(default=None, description="With heat_maps: where it found its evidence.")


class Reply(BaseModel):
    answers: list[PhotoAnswer] = Field(description="One for each photo, in order.")
    model: str = Field(description="The id of the model that answered, as in the notebook.")
    note: str = Field(description="Says so if too few photos were held out to support the candidates.")
    csv: str = Field(description="The same answers, in the first columns of the predict command.")


def reply(
    model: Model, model_id: str, names: list[str], contents: list[bytes], *, plant: str, heat_maps: bool
) -> Reply:
    predictions = list(model.predictions(lambda views: GivenPhotos(contents, views), range(len(contents))))
    if all(problems := [photo.problem for photo in predictions]):
        raise HTTPException(413 if TOO_LARGE in problems else 422, f"Cannot read {names[0]}: {problems[0]}.")
    together = plant and model.pool_photos != "none"
    answers = [model.answer(part) for part in ([predictions] if together else ([one] for one in predictions))]
    described = [
        _described(model, answer, photo, names[photo.row], contents[photo.row] if heat_maps else None)
        for answer in answers
        for photo in answer.photos
    ]
    layout = Layout(Collection.of(names, observations=[plant] * len(names)), model.conformal, observations=True)
    write_stream(text := io.StringIO(), "csv", layout.header(), layout.rows(answers))
    return Reply(answers=described, model=model_id, note=model.conformal.caveat, csv=text.getvalue())


def _described(model: Model, answer: Answer, photo: PhotoPrediction, name: str, to_draw: bytes | None) -> PhotoAnswer:
    if photo.problem or not (verdict := answer.verdict):
        return PhotoAnswer(file=name, status="unreadable", problem=photo.problem)
    candidates = [Candidate(label=model.classes[i], probability=verdict.probabilities[i]) for i in verdict.candidates]
    picture, heat_map = _pictures(model, to_draw, verdict.candidates[0]) if to_draw else (None, None)
    return PhotoAnswer(
        file=name,
        status=verdict.status,
        label=candidates[0].label,
        probability=candidates[0].probability,
        candidates=candidates,
        strangeness=verdict.strangeness,
        sure_rank=verdict.sure_rank or None,
        sure_name=verdict.sure_name or None,
        picture=picture,
        heat_map=heat_map,
    )


def _pictures(model: Model, data: bytes, target: int) -> tuple[str, str | None]:
    pictures = draw_heat_map(model, data, target, side=_SHOWN)
    heat_map = pictures.heat_map()
    return picture_uri(pictures.seen), picture_uri(heat_map) if heat_map else None

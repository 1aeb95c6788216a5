"""The marking page and the JSON API through which it shows photos and maps, and saves marks."""

import os
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from longleaf.apps.marking.map_checks import MapEstimate
from longleaf.apps.marking.mark_file import Spot
from longleaf.apps.marking.marked_pile import Marked
from longleaf.apps.marking.marking_session import MarkingSession
from longleaf.apps.review.saving_app import LONGEST_NAME, Changes, id_of_file, saving_app
from longleaf.apps.review.shared_table import FileUnavailable
from longleaf.apps.server import page_response
from longleaf.collection import UnreadablePhoto
from longleaf.collection.photos.decode import extent
from longleaf.report.page import jpeg_bytes
from longleaf.survey.maps import NO_CLASS, colour_of

MOST_MARKS = 100_000
_SIDES = {"small": 320, "large": 4096}  # in pixels, of the longer one
_MOST_LISTED = 500  # photos
Name = Annotated[str, Field(max_length=LONGEST_NAME, pattern=r"^[^\x00-\x08\x0e-\x1f]*$")]


class Change(BaseModel):
    id: str
    x: float
    y: float
    old: Name = ""  # as the page had it
    new: Name = ""
    check: bool = False


class Mark(BaseModel):
    id: str
    x: float
    y: float
    label: str = ""
    check: bool = False


class Photo(BaseModel):
    id: str
    name: str
    size: tuple[int, int]


class Progress(BaseModel):
    version: int  # with `waiting`, it changes when the map may have
    waiting: int
    is_ready: bool  # whether the model has started
    marks: int
    checks: int
    marked_photos: int
    classes: list[tuple[str, int]]  # with how many marks each has
    can_be_learned: bool  # whether the commands to run next would work
    estimate: MapEstimate | None
    vanished: int
    problems: list[str]

    @classmethod
    def of(cls, session: MarkingSession) -> "Progress":
        problems, pile = session.failures, session.pile
        try:
            session.refresh()
        except FileUnavailable as error:
            problems.append(str(error))
        if unreadable := pile.problems.copy():
            row, more = min(unreadable), f", as are {len(unreadable) - 1:,} more" * (len(unreadable) > 1)
            problems.append(f"{_name(pile.paths[row])} is left out ({unreadable[row]}){more}.")
        marked = session.marked()
        counts = np.bincount(marked.places, minlength=len(marked.classes)).tolist()
        return cls(
            version=marked.version,
            waiting=session.waiting,
            is_ready=session.starting.result is not None,
            marks=len(marked.rows),
            checks=marked.is_check.sum(),
            marked_photos=len(set(marked.rows)),
            classes=list(zip(marked.classes, counts, strict=True)),
            can_be_learned=marked.can_be_learned,
            estimate=session.estimates.result,
            vanished=len(session.file.history.vanished),
            problems=problems,
        )


class Map(BaseModel):
    """Row by row, a class's place and how many pixels have it. All but `marks` are empty if there is no map yet."""

    marks: list[Mark]
    classes: list[str] = []
    cover: list[float] = []  # each class's share
    size: tuple[int, int] = (0, 0)
    places: list[int] = []
    lengths: list[int] = []


class Saved(BaseModel):
    overtaken: int  # spots that had been named otherwise, in another tab or program
    progress: Progress


def create_marking_app(session: MarkingSession, commands: list[str], *, token: str | None = None) -> FastAPI:
    """The page shows `commands` as those to run next, when the person finishes."""
    app, pile = saving_app("marking", token), session.pile
    file_id = id_of_file(session.file.path)

    def row_of(photo: str) -> int:
        if photo not in pile.row_of_id:
            raise HTTPException(404, "That photo is not in this review. Reload the page.")
        return pile.row_of_id[photo]

    def listed(marked: Marked, among: np.ndarray) -> list[Mark]:
        marks = zip(marked.rows[among], marked.spots[among], marked.places[among], marked.is_check[among], strict=True)
        return [
            Mark(id=pile.ids[row], x=x, y=y, label=marked.classes[place], check=is_check)
            for row, (x, y), place, is_check in marks
        ]

    @lru_cache(16)
    def jpeg(row: int, side: int) -> bytes:
        image = pile.picture(row, side // 2)
        (left, top, width, height), scale = extent(image), min(1, side / max(image.size))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        return jpeg_bytes(image.resize(size, box=(left, top, left + width, top + height)), quality=90)

    @app.exception_handler(UnreadablePhoto)
    async def unreadable(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": f"That photo cannot be used: {error}."}, 404)

    @app.get("/")
    def page() -> HTMLResponse:
        fields = {"file_name": session.file.path.name, "longest_name": LONGEST_NAME, "commands": commands}
        colours = [colour_of(value) for value in range(NO_CLASS)]
        settings = {"file": file_id, "token": token, "of_run": pile.names_of_run, "colours": colours}
        return page_response("marking", "index.html", token, settings=settings, **fields)

    @app.get("/photos/{photo}")
    def picture(photo: str, size: Literal["small", "large"] = "small") -> Response:
        return Response(jpeg(row_of(photo), _SIDES[size]), media_type="image/jpeg")

    @app.get("/api/photo")
    def photo(id: str) -> Photo:
        return Photo(id=id, name=_name(pile.paths[row := row_of(id)]), size=pile.size(row))

    @app.get("/api/photos")
    def photos() -> list[tuple[str, str, int]]:
        """Each one's id, name and number of marks. Those that the person has worked on come first."""
        marked = session.marked()
        counts = np.bincount(marked.rows, minlength=len(pile))
        rows = dict.fromkeys([*marked.rows[~marked.is_check][::-1].tolist(), *session.readable()[:_MOST_LISTED]])
        return [(pile.ids[row], _name(pile.paths[row]), int(counts[row])) for row in rows]

    @app.post("/api/next")
    def next_photo(seen: list[str]) -> str:
        if (row := session.next_photo([pile.row_of_id[id] for id in seen if id in pile.row_of_id])) is None:
            raise HTTPException(404, "None of the photos can be read.")
        return pile.ids[row]

    @app.get("/api/map")
    def map_of(id: str) -> Map:
        with suppress(FileUnavailable):  # the progress tells of it
            session.refresh()
        marked, numbers = session.map(row := row_of(id))
        marks = listed(marked, marked.rows == row)
        if numbers is None:
            return Map(marks=marks)
        pixels = numbers.ravel()
        starts = np.flatnonzero(np.diff(pixels, prepend=-1))
        places, lengths = pixels[starts], np.diff(starts, append=len(pixels))
        return Map(
            marks=marks,
            classes=marked.classes,
            cover=(np.bincount(places, lengths, len(marked.classes)) / len(pixels)).tolist(),
            size=(numbers.shape[1], numbers.shape[0]),
            places=places.tolist(),
            lengths=lengths.tolist(),
        )

    @app.get("/api/marks")
    def marks(label: str) -> list[Mark]:
        marked = session.marked()
        return listed(marked, np.array(marked.classes, object)[marked.places] == label)

    @app.get("/api/checks")
    def checks(count: Annotated[int, Query(ge=1, le=100)]) -> list[Mark]:
        return [Mark(id=pile.ids[row], x=x, y=y, check=True) for row, x, y in session.spot_checks(count)]

    @app.get("/api/progress")
    def progress() -> Progress:
        return Progress.of(session)

    @app.post("/api/decisions")
    def decide(sent: Changes[Change]) -> Saved:
        sent.check_file(file_id)
        spots = {}
        for change in sent.changes:
            width, height = pile.size(row := row_of(change.id))
            if not (0 <= change.x <= width and 0 <= change.y <= height):
                raise HTTPException(422, f"That spot lies outside the photo, which is {width} × {height} pixels.")
            spots[Spot(pile.paths[row], change.x, change.y)] = change
        if len(session.file.decisions) + sum(not change.old for change in sent.changes) > MOST_MARKS:
            raise HTTPException(422, f"This page takes at most {MOST_MARKS:,} marks.")
        changes = {spot: (change.old, change.new) for spot, change in spots.items()}
        overtaken = session.decide(changes, {spot for spot, change in spots.items() if change.check})
        return Saved(overtaken=len(overtaken), progress=Progress.of(session))

    @app.post("/api/vanished")
    def vanished(restoring: bool) -> Progress:
        session.settle_vanished(restoring=restoring)
        return Progress.of(session)

    return app


def _name(path: str) -> str:
    """A file's name may hold bytes that are no text, and so cannot be sent."""
    return os.path.basename(path).encode(errors="replace").decode()

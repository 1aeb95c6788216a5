"""The review page and the JSON API through which it shows photos and saves decisions."""

import os
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Literal

from fastapi import FastAPI, HTTPException
from fastapi.responses import HTMLResponse, Response
from pydantic import BaseModel, Field

from longleaf.apps.review.label_changes import UNDECIDED, Aside, Decision
from longleaf.apps.review.saving_app import LONGEST_NAME, Changes, id_of_file, saving_app
from longleaf.apps.review.screens import ScreenKind
from longleaf.apps.review.session import Proposal, Session
from longleaf.apps.review.shared_table import FileUnavailable
from longleaf.apps.review.spot_checks import Estimate
from longleaf.apps.server import page_response
from longleaf.collection.photos.decode import UnreadablePhoto, open_photo
from longleaf.report.page import jpeg_bytes

_LONGEST_LABEL = 10_000  # which may list many names
_SMALL = 480  # pixels on the longer side
_LARGE = 2000


class Choice(BaseModel):
    label: Annotated[str, Field(max_length=_LONGEST_LABEL, pattern=r"^[^\x00-\x08\x0e-\x1f]*$")] = ""
    aside: Aside = ""


class Change(BaseModel):
    id: str
    old: Decision  # as the page had it
    new: Choice
    offered: bool = False  # the page proposed or listed that name, perhaps before it was changed in the file
    exact: bool = False  # it renames a class, perhaps only in its capitals


class Photo(BaseModel):
    id: str
    name: str
    proposed: str
    likeliest: list[str]
    saved: Decision

    @classmethod
    def of(cls, session: Session, row: int, proposal: Proposal) -> "Photo":
        return cls(
            id=session.pile.ids[row],
            name=os.path.basename(session.pile.paths[row]),
            proposed=proposal.label,
            likeliest=proposal.likeliest,
            saved=session.decision(row),
        )


class Progress(BaseModel):
    named: int
    skipped: int
    unusable: int
    unreadable: int
    open: int
    waiting: int  # to be embedded
    classes: dict[str, int]  # with how many photos each has
    can_be_learned: bool  # whether the commands to run next would work
    estimate: Estimate | None
    vanished: int
    problems: list[str]

    @classmethod
    def of(cls, session: Session) -> "Progress":
        problems = session.failures
        try:
            session.refresh()
        except FileUnavailable as error:
            problems.append(str(error))
        names = session.names()
        return cls(
            named=(names.places >= 0).sum(),
            skipped=names.skipped.sum(),
            unusable=names.unusable.sum(),
            unreadable=session.pile.unreadable.sum(),
            open=names.open.sum(),
            waiting=session.pile.waiting,
            classes=names.classes,
            can_be_learned=names.can_be_learned,
            estimate=session.estimate,
            vanished=session.vanished(),
            problems=problems,
        )


class Shown(BaseModel):
    kind: ScreenKind
    photos: list[Photo]
    progress: Progress


class DecidedPhoto(BaseModel):
    id: str
    name: str
    saved: Decision
    label: str  # with each name spelled one way


class Decided(BaseModel):
    photos: list[DecidedPhoto]  # in the order of the file
    unreadable: list[tuple[str, str]]  # each file, and why

    @classmethod
    def of(cls, session: Session) -> "Decided":
        pile, decisions = session.pile, session.file.decisions
        spelled = session.names().spelled({decision.label for decision in decisions.values()})
        photos = [
            DecidedPhoto(id=pile.ids[row], name=os.path.basename(path), saved=saved, label=spelled[saved.label])
            for path, saved in decisions.items()
            if saved != UNDECIDED and (row := pile.row_of_path.get(path)) is not None
        ]
        # A file's name may hold bytes that are no text, and so cannot be sent.
        files = ((pile.paths[row].encode(errors="replace").decode(), why) for row, why in pile.problems.copy().items())
        return cls(photos=photos, unreadable=sorted(files))


class Saved(BaseModel):
    saved: dict[str, Decision]  # what the file now says of each photo that was sent
    overtaken: list[str]  # those that had been decided otherwise, in another tab or program
    outdated: list[str]  # those that were given an offered name which is no longer in use
    progress: Progress


def create_review_app(session: Session, commands: list[str], *, token: str | None = None) -> FastAPI:
    """The page shows `commands` as those to run next, when the person finishes."""
    app, pile, labelling = saving_app("review", token), session.pile, session.file.labelling
    file_id = id_of_file(session.file.path)
    is_blind = session.file.drawn is not None
    small_picture = lru_cache(512)(lambda row: _picture(pile.paths[row], _SMALL))

    def row_of(photo: str) -> int:
        if photo not in pile.row_of_id:
            raise HTTPException(404, "That photo is not in this review. Reload the page.")
        return pile.row_of_id[photo]

    @app.get("/")
    def page() -> HTMLResponse:
        fields = {"file_name": session.file.path.name, "longest_name": LONGEST_NAME, "commands": commands}
        settings = {"file": file_id, "token": token, "of_run": pile.names_of_run, **vars(labelling)}
        return page_response("review", "index.html", token, settings=settings | {"is_blind": is_blind}, **fields)

    @app.get("/photos/{photo}")
    def picture(photo: str, size: Literal["small", "large"] = "small") -> Response:
        row = row_of(photo)
        try:
            content = small_picture(row) if size == "small" else _picture(pile.paths[row], _LARGE)
        except UnreadablePhoto as problem:
            raise HTTPException(404, str(problem)) from None
        return Response(content, media_type="image/jpeg")

    @app.get("/api/screen")
    def screen(skipped: bool = False, after: str = "") -> Shown:
        with suppress(FileUnavailable):  # the progress tells of it
            session.refresh()
        shown = session.skipped(row_of(after) if after else None) if skipped else session.screen()
        photos = [Photo.of(session, *one) for one in zip(shown.rows, session.proposed(shown.rows), strict=True)]
        return Shown(kind=shown.kind, photos=photos, progress=Progress.of(session))

    @app.get("/api/progress")
    def progress() -> Progress:
        return Progress.of(session)

    @app.get("/api/examples")
    def examples(label: str, like: str) -> list[str]:
        return [pile.ids[row] for row in session.examples(label, row_of(like))]

    @app.get("/api/decided")
    def decided() -> Decided:
        with suppress(FileUnavailable):
            session.refresh()
        return Decided.of(session)

    @app.get("/api/mistakes")
    def mistakes() -> list[tuple[str, str]]:
        return [(pile.ids[row], label) for row, label in session.mistakes().items()]

    @app.post("/api/decisions")
    def decide(sent: Changes[Change]) -> Saved:
        sent.check_file(file_id)
        changes = {row_of(change.id): (change.old, Decision(**dict(change.new))) for change in sent.changes}
        if any(row >= len(pile.photos) for row in changes):
            raise HTTPException(422, "That photo is one of the run's own.")
        if max(map(len, labelling.names(*(new.label for _, new in changes.values()))), default=0) > LONGEST_NAME:
            raise HTTPException(422, f"A name has at most {LONGEST_NAME} characters.")
        offered = {row_of(change.id) for change in sent.changes if change.offered}
        exact = {row_of(change.id) for change in sent.changes if change.exact}
        overtaken, outdated = session.decide(changes, offered, exact)
        return Saved(
            saved={pile.ids[row]: session.decision(row) for row in changes},
            overtaken=[pile.ids[row] for row in overtaken],
            outdated=[pile.ids[row] for row in outdated],
            progress=Progress.of(session),
        )

    @app.post("/api/vanished")
    def vanished(restoring: bool) -> Progress:
        session.settle_vanished(restoring=restoring)
        return Progress.of(session)

    return app


def _picture(path: str, side: int) -> bytes:
    image = open_photo(path, side // 2)
    image.thumbnail((side, side))
    return jpeg_bytes(image, quality=85)

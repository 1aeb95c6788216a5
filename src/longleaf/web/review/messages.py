"""What the page and the server tell each other."""

import os
from typing import Annotated

from pydantic import BaseModel, Field

from longleaf.reviewing.decisions import Aside, Decision
from longleaf.reviewing.estimate import Estimate
from longleaf.reviewing.label_file import FileUnavailable
from longleaf.reviewing.screens import Kind
from longleaf.reviewing.session import Session

LONGEST_NAME = 200


class Choice(BaseModel):
    label: Annotated[str, Field(max_length=LONGEST_NAME, pattern=r"^[^\x00-\x08\x0e-\x1f]*$")] = ""
    aside: Aside = ""

    def decision(self) -> Decision:
        return Decision(self.label, self.aside)


class Change(BaseModel):
    id: str
    old: Decision  # as the page had it
    new: Choice
    offered: bool = False  # the page proposed or listed that name, perhaps before it was changed in the file


class Changes(BaseModel):
    file: str  # the page may have outlived its server, and another may have taken the port
    changes: Annotated[list[Change], Field(max_length=1000)]


class Photo(BaseModel):
    id: str
    name: str
    proposed: str
    likeliest: list[str]
    saved: Decision

    @classmethod
    def of(cls, session: Session, row: int) -> "Photo":
        proposals, names = session.proposals.result, session.names()
        likeliest = [names.now_called(name) for name in proposals.names(row)] if proposals else []
        return cls(
            id=session.pile.ids[row],
            name=os.path.basename(session.pile.paths[row]),
            proposed=likeliest[0] if proposals and likeliest and not proposals.strange[row] else "",
            likeliest=[name for name in likeliest if name],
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
            classes=dict(zip(names.classes, names.counts.tolist(), strict=True)),
            estimate=session.estimate.result,
            vanished=session.vanished(),
            problems=problems,
        )


class Shown(BaseModel):
    kind: Kind
    photos: list[Photo]
    progress: Progress


class Saved(BaseModel):
    saved: dict[str, Decision]  # what the file now says of each photo that was sent
    overtaken: list[str]  # those that had been decided otherwise, in another tab or program
    outdated: list[str]  # those that were given an offered name which is no longer in use
    progress: Progress

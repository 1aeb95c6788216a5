"""What a run tells a tracker as it goes."""

from collections.abc import Callable
from typing import Literal, NotRequired, TypedDict

from longleaf.encoding import ranks


class Event(TypedDict):
    """Flat, so that a tracker can log it as it is. A score that was not measured is left out."""

    stage: Literal["tuning", "embedding", "scored"]
    photos_seen: int  # so far in this stage
    loss: NotRequired[float]
    macro_f1: NotRequired[float]
    accuracy: NotRequired[float]


Callback = Callable[[Event], object]


def tell(callback: Callback | None, event: Event, scores: dict[str, float | None] | None = None) -> None:
    if callback and ranks.rank() == 0:
        measured = {name: value for name, value in (scores or {}).items() if value is not None}
        callback(event | measured)  # type: ignore[arg-type]

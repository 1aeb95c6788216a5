"""Saving the progress of an unfinished run, and refusing to resume it with other photos or settings."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from longleaf.collection import Collection
from longleaf.encoding import ranks
from longleaf.errors import DivergedError, InputError, listed
from longleaf.recipes import Recipe
from longleaf.storage.files import atomic, write_text

CHECKPOINT_FOLDER = ".checkpoint"
IDENTITY_FILE = f"{CHECKPOINT_FOLDER}/run.json"
_FORMAT = 3  # rises when a named recipe changes
EVERY_SECONDS = 25.0
_MOST_SHARE_OF_TIME = 0.03  # that saving may take


class Checkpoint:
    """Opens the checkpoint in a run folder, which must be of the same photos and settings, or else starts one."""

    def __init__(self, run: Path, recipe: Recipe, collection: Collection, digests: np.ndarray) -> None:
        self.run, self.folder = run, run / CHECKPOINT_FOLDER
        self.earlier_seconds = 0.0
        self._started = time.perf_counter()
        self._next = self._started + EVERY_SECONDS
        settings = recipe.result_settings() | {"the number of processes": ranks.count()}
        rows = zip(collection.paths, collection.labels, digests, collection.splits, strict=True)
        photos = [
            [path, label, digest.tobytes().hex(), split] for path, label, digest, split in rows if split != "dropped"
        ]
        # Kept as text, which takes a fraction of the memory.
        self._identity = json.dumps({"format": _FORMAT, "settings": settings, "photos": photos})
        self.spares_photos = True
        if is_unfinished(run):
            saved = _identity_of(run)
            if change := _change(saved, json.loads(self._identity)):
                raise InputError(f"Cannot resume {run}: {change}. Undo that, or train into another folder.")
            self.spares_photos = "format" in saved  # 0.2.0 began tuning on every training photo

    @property
    def seconds(self) -> float:
        """Spent on this run, in this sitting and earlier ones."""
        return self.earlier_seconds + time.perf_counter() - self._started

    def due(self) -> bool:
        return time.perf_counter() >= self._next

    def mark_unfinished(self) -> None:
        """Make the folder one to resume, even if no progress has been saved."""
        if ranks.rank() == 0 and not is_unfinished(self.run):
            write_text(self.run / IDENTITY_FILE, self._identity)

    def save(self, name: str, state: dict[str, Any]) -> None:
        began = time.perf_counter()
        if ranks.rank() == 0:
            self.mark_unfinished()
            with atomic(self.folder / f"{name}.pt") as partial, partial.open("wb") as file:
                try:
                    torch.save(state | {"seconds": self.seconds}, file)
                except RuntimeError as error:  # PyTorch hides a full disk behind an error of its own
                    raise error.__context__ or error from None
        ended = time.perf_counter()
        self._next = ended + max(EVERY_SECONDS, (ended - began) / _MOST_SHARE_OF_TIME)

    def load(self, name: str) -> dict[str, Any] | None:
        if not (file := self.folder / f"{name}.pt").exists():
            return None
        state = torch.load(file, map_location="cpu", weights_only=True)
        self.earlier_seconds = max(self.earlier_seconds, state.pop("seconds"))
        return state


def is_unfinished(run: Path) -> bool:
    return os.path.exists(run / IDENTITY_FILE)


def as_begun(run: Path, recipe: Recipe) -> Recipe:
    """The recipe to resume with. A run begun by an earlier release keeps that release's defaults."""
    if not is_unfinished(run) or (identity := _identity_of(run)).get("format") == _FORMAT:
        return recipe
    unchosen = Recipe.model_fields.keys() - recipe.chosen
    return recipe.inheriting(**{name: value for name, value in identity["settings"].items() if name in unchosen})


def remove_checkpoint(run: Path) -> None:
    if ranks.rank() == 0 and is_unfinished(run):
        folder = run / CHECKPOINT_FOLDER
        for file in [*folder.glob("*.pt"), *folder.glob(".*.partial"), run / IDENTITY_FILE]:
            file.unlink()
        folder.rmdir()


@contextmanager
def checkpointed(run: Path, recipe: Recipe, collection: Collection, digests: np.ndarray) -> Iterator[Checkpoint]:
    """Yield a checkpoint, and remove it once the block has finished or training has diverged."""
    checkpoint = Checkpoint(run, recipe, collection, digests)
    try:
        yield checkpoint
    except DivergedError:
        remove_checkpoint(run)
        raise
    remove_checkpoint(run)


def _identity_of(run: Path) -> dict[str, Any]:
    return json.loads((run / IDENTITY_FILE).read_bytes())


def _change(saved: dict[str, Any], now: dict[str, Any]) -> str:
    """The first difference between the identities of two runs, in words, or nothing."""
    for name, value in now["settings"].items():
        if saved["settings"].get(name, value) != value:
            return f"{name} was {saved['settings'].get(name)} and is now {value}"
    before, after = ({path: facts for path, *facts in identity["photos"]} for identity in (saved, now))
    changes = {
        "new photos": [path for path in after if path not in before],
        "photos that are gone or unusable": [path for path in before if path not in after],
    }
    both = [path for path in after if path in before]
    for place, fact in enumerate(("label", "content", "split")):
        changes[f"photos with another {fact}"] = [path for path in both if before[path][place] != after[path][place]]
    named = (f"there are {what}: {listed(paths, 3)}" for what, paths in changes.items() if paths)
    return next(named, "" if saved["photos"] == now["photos"] else "the photos are listed in another order")

"""Photos that are looked at once, from files or from memory."""

import io
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import pandas as pd
from PIL import Image

from longleaf.collection.photos.decode import UnreadablePhoto, content_digest, decode, photo_bytes, upright
from longleaf.collection.photos.views import OpenPhoto, Views
from longleaf.errors import InputError
from longleaf.files import PathLike

HeldPhoto: TypeAlias = Image.Image | np.ndarray | bytes | bytearray | memoryview
Photo: TypeAlias = PathLike | HeldPhoto


class GivenPhotos:
    """`problems` has, for each photo, the reason why it is already known to be unreadable, or an empty text."""

    def __init__(self, photos: Sequence[Photo], views: Views, problems: Sequence[str] | None = None) -> None:
        self._photos, self._views, self._problems = photos, views, problems
        self._image_lock = threading.Lock()  # a list may hold one image twice, and Pillow loads it on first use

    @contextmanager
    def opened(self, row: int) -> Iterator[OpenPhoto]:
        if self._problems is not None and self._problems[row]:
            raise UnreadablePhoto(self._problems[row])
        photo = self._photos[row]
        if isinstance(photo, str | os.PathLike):
            with photo_bytes(os.fspath(photo)) as data:
                yield OpenPhoto(content_digest(data), lambda: self._views.of(decode(data, self._views.size)))
        else:
            yield OpenPhoto(b"", lambda: self._views.of(self._decoded(photo)))

    def _decoded(self, photo: HeldPhoto) -> Image.Image:
        if isinstance(photo, np.ndarray):
            photo = Image.fromarray(photo)
        if isinstance(photo, Image.Image):
            with self._image_lock:
                return upright(photo, self._views.size)
        if not len(photo):
            raise UnreadablePhoto("empty file")
        return decode(bytes(photo), self._views.size)


def held_photos(given: object) -> list[Photo] | None:
    """A list of photos, if `given` is or lists any that are in memory. None if it only names files."""
    is_batch = isinstance(given, np.ndarray) and (given.ndim == 4 or given.dtype.kind in "OU")
    items = list(given) if is_batch or isinstance(given, list | tuple) else [given]  # type: ignore[call-overload]
    if all(isinstance(item, str | os.PathLike | pd.DataFrame) for item in items):
        return None
    return [_checked(item.read() if isinstance(item, io.IOBase) else item) for item in items]


def _checked(photo: object) -> Photo:
    if not isinstance(photo, str | os.PathLike | HeldPhoto):
        raise InputError(f"A photo is a path, a PIL image, an array or bytes, not {type(photo).__name__}.")
    if isinstance(photo, np.ndarray):
        has_pixels = photo.size and (photo.ndim == 2 or (photo.ndim == 3 and photo.shape[2] in (3, 4)))
        if photo.dtype != np.uint8 or not has_pixels:
            raise InputError(
                f"A photo's array is uint8, height by width by 3 (RGB). This one is {photo.dtype}, {photo.shape}."
            )
    return photo

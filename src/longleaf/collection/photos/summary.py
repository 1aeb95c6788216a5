"""What the scan keeps of each photo: enough to find its relatives, and never where it was taken."""

import hashlib
from datetime import UTC

import numpy as np
from PIL import Image

from longleaf.collection.copies.cutouts import find_silhouette
from longleaf.collection.copies.keypoints import find_keypoints
from longleaf.collection.copies.likeness import SIDE, grey_and_tint, thumbnail
from longleaf.collection.copies.thumbnails import KEYPOINT_BYTES, KEYPOINTS, SILHOUETTE_BYTES
from longleaf.collection.photos.capture import read_capture
from longleaf.collection.photos.decode import UnreadablePhoto, full_size

BLANK = "blank"
SUMMARY = np.dtype(
    [
        ("short_side", "<u4"),
        ("aspect", "<f4"),  # width over height
        ("camera", "<i8"),  # a hash of its name
        ("time", "<f8"),  # seconds on the camera's clock, or NaN
        ("tint", "u1", (2,)),
        ("grey", "u1", (SIDE, SIDE)),
        ("keypoints", "u1", (KEYPOINTS, KEYPOINT_BYTES)),
        ("silhouette", "u1", (SILHOUETTE_BYTES,)),
    ]
)


def summarise(data: bytes, image: Image.Image) -> np.ndarray:
    """A `SUMMARY` record of a file, given what `decode` made of it. A blank photo is unreadable."""
    small = thumbnail(image)
    grey, tint = grey_and_tint(small)
    # The thumbnail rules out nearly every photo, far faster than a look at all its pixels.
    if np.ptp(grey) <= 4 and all(high - low <= 2 for low, high in image.getextrema()):  # type: ignore[misc]
        raise UnreadablePhoto(BLANK)
    capture = read_capture(data)
    camera = int.from_bytes(hashlib.sha256(capture.camera.encode()).digest()[:8], signed=True)
    time = capture.taken_at.replace(tzinfo=UTC).timestamp() if capture.taken_at else np.nan
    width, height = full_size(image)
    looks = tint, grey, find_keypoints(image), find_silhouette(small, grey)
    return np.array((min(width, height), width / height, camera, time, *looks), SUMMARY)

"""From a file's own kind of pixel to 8-bit sRGB."""

import io
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_WHITES = (1, 255, 4095, 65535)
_SAMPLE_COLOURS = np.indices((6, 6, 6), np.uint8).reshape(3, 1, -1).T * np.uint8(51)


def white_level(mode: str, parts: Iterable[Image.Image]) -> float | None:
    """The value of white in a deep grey picture. Cameras store 8 to 16 bits in those, so take the range that fits."""
    if not mode.startswith(("I", "F")):
        return None
    peak = max(_values(part).max() for part in parts)
    return next((white for white in _WHITES if peak <= white), peak)


def flat_mode(image: Image.Image) -> str:
    """The mode that `flattened` gives: one of the three that a colour profile can describe."""
    if image.has_transparency_data:
        return "RGB"
    if image.mode.startswith(("I", "F")):
        return "L"
    return image.mode if image.mode in ("L", "CMYK") else "RGB"


def flattened(image: Image.Image, mode: str, white: float | None) -> Image.Image:
    """Eight bits a channel, with white behind what is transparent."""
    if white is not None:  # Pillow would clip deep greys
        image = Image.fromarray((_values(image).clip(0) * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == mode else image.convert(mode)


def srgb_transform(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    """What takes the flattened image to sRGB. None if its profile is missing, broken, or sRGB already."""
    profile = image.info.get("icc_profile")
    return _transform(profile, flat_mode(image)) if profile and isinstance(profile, bytes) else None


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    # Without its cache of the last pixel, a transform can serve several threads.
    flags = ImageCms.Flags.NOCACHE
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    except (OSError, ImageCms.PyCMSError):
        return None
    sample = Image.fromarray(_SAMPLE_COLOURS).convert(mode)
    change = np.abs(_values(transform.apply(sample)) - _values(sample.convert("RGB"))).max()
    return transform if change > 2 else None


def _values(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image, np.float32))

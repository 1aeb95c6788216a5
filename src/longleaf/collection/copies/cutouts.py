"""Matching a cut-out with its photo by where each is green, which a change of background leaves as it was.

That finds the smooth leaves and small seedlings that have too few keypoints. Model files hold these silhouettes, so a
change to how they are made is a change of the file format.
"""

import cv2
import numpy as np
from PIL import Image

from longleaf.collection.copies import similarity
from longleaf.collection.copies.neighbours import likely_pairs

_FAINT_GREEN = 12  # soil and paper stay below this
_LEAST_BACKGROUND = 0.15  # of a cut-out's frame
_MOST_DIFFERING_BITS = 45  # of 256; different leaves differ in 55 or more


def find_silhouette(thumbnail: Image.Image, grey: np.ndarray) -> np.ndarray:
    """The sign bits of the photo's greenness, and a last byte that says whether it is a cut-out."""
    greenness = np.maximum(0, np.asarray(thumbnail) @ np.array([-1, 2, -1], np.float32) - _FAINT_GREEN)
    bits = similarity.sign_bits(similarity.details(greenness[None]))
    return np.append(bits, np.uint8(background(grey).mean() >= _LEAST_BACKGROUND))


def background(grey: np.ndarray) -> np.ndarray:
    """1 where a thumbnail is filled with black or white. What was transparent is white."""
    filled = ((grey <= 6) | (grey >= 250)).astype(np.uint8)
    return cv2.morphologyEx(filled, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))


def is_cut_out(silhouettes: np.ndarray) -> np.ndarray:
    return silhouettes[:, -1] > 0


def cut_out_pairs(silhouettes: np.ndarray, sets: np.ndarray, searching: np.ndarray) -> np.ndarray:
    """Pair the `searching` photos with those of other `sets` that have their silhouette, where either is a cut-out."""
    codes = silhouettes[:, :-1].copy().view("<u8")
    pairs = likely_pairs(codes, sets, searching)
    differing = np.bitwise_count(codes[pairs[:, 0]] ^ codes[pairs[:, 1]]).sum(1)
    return pairs[(differing <= _MOST_DIFFERING_BITS) & is_cut_out(silhouettes)[pairs].any(1)]

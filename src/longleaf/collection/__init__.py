"""A collection is one table of photos: read it, decode it, find its copies, split it. No PyTorch."""

from longleaf.collection.cache import PixelCache
from longleaf.collection.columns import Columns
from longleaf.collection.lists import read_counts
from longleaf.collection.photos import UnreadablePhoto, open_photo, square_pixels
from longleaf.collection.read import Data, read_collection, read_photos
from longleaf.collection.split import assign_splits, class_sizes
from longleaf.collection.table import drop, usable

__all__ = [
    "Columns",
    "Data",
    "PixelCache",
    "UnreadablePhoto",
    "assign_splits",
    "class_sizes",
    "drop",
    "open_photo",
    "read_collection",
    "read_counts",
    "read_photos",
    "square_pixels",
    "usable",
]

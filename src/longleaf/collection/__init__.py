"""A collection is one table of photos: read it, decode it, find its copies, split it. No PyTorch."""

from longleaf.collection.photos.cache import PixelCache
from longleaf.collection.photos.decode import UnreadablePhoto, open_photo, square_pixels
from longleaf.collection.splits.split import assign_splits, class_sizes
from longleaf.collection.table import drop, usable
from longleaf.collection.tables.columns import Columns
from longleaf.collection.tables.lists import read_counts
from longleaf.collection.tables.read import Data, read_collection, read_photos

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

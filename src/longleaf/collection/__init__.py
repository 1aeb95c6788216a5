"""A collection is one typed table of photos: read it, decode it, find its copies, split it. No PyTorch."""

from longleaf.collection.photos.decode import UnreadablePhoto, open_photo
from longleaf.collection.photos.pixel_cache import PixelCache
from longleaf.collection.readers.class_lists import read_counts
from longleaf.collection.readers.columns import Columns
from longleaf.collection.readers.read import Data, read_collection, read_photos
from longleaf.collection.splits.folds import deal_folds
from longleaf.collection.splits.relatives import Links, related_sets
from longleaf.collection.splits.split import Split, split_collection
from longleaf.collection.table import Collection

__all__ = [
    "Collection",
    "Columns",
    "Data",
    "Links",
    "PixelCache",
    "Split",
    "UnreadablePhoto",
    "deal_folds",
    "open_photo",
    "read_collection",
    "read_counts",
    "read_photos",
    "related_sets",
    "split_collection",
]

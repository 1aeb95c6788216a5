"""A model of cover at work: from photos to maps."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from longleaf.collection import UnreadablePhoto
from longleaf.collection.photos.decode import full_size
from longleaf.collection.photos.views import OpenPhoto
from longleaf.estimators.decoder import PIXELS_A_PATCH
from longleaf.kinds.cover.cover_fit import sharp_pixels, whole_picture
from longleaf.kinds.cover.cover_mapper import cover_mapper
from longleaf.kinds.cover.cover_onnx import cover_graph
from longleaf.kinds.cover.cover_rule import CoverRule, MappedPhoto
from longleaf.kinds.cover.features import Features
from longleaf.kinds.cover.scale import side_of, zoom_of
from longleaf.kinds.cover.segmenter import CoverMap, Segmenter
from longleaf.model.answers import PhotoPrediction
from longleaf.model.mappers import PARTLY_UNKNOWN, Mapper
from longleaf.model.model_file import SavedModel
from longleaf.model.onnx_graph import Graph
from longleaf.model.predictor import Predictor, Sources
from longleaf.storage.rasters import Raster

MOST_PATCHES_A_PHOTO = 250_000
_SAME_SIZE = 1.25  # times the side of the training photos, or as much less
_CLEARLY = 0.1  # in doublings: how much better another scale must fit than that of training


class CoverPredictor(Predictor[CoverRule]):
    """Each photo is measured on its own, whatever observation it belongs to."""

    def __init__(self, members: Sequence[SavedModel], rule: CoverRule, **running: Any) -> None:
        super().__init__(members, rule, **running)
        self.pool_photos = "none"
        self.segmenter = Segmenter.of(members[0].network)
        self.segmenter.decoder.to(self.device)
        self.width = len(self.segmenter.projection.weights) + 2

    def leaving_out(self, names: Sequence[str]) -> "CoverPredictor":
        other = copy.copy(self)
        other.rule = self.rule.leaving_out(names)
        return other

    def map(self, picture: Image.Image, span: float, *, keep: bool = True) -> CoverMap:
        """Of an RGB picture, in patches of `span` pixels. With `keep`, the encoder's work is stored in the cache."""
        return self.segmenter.map(picture, span, self.engines[0], keep=keep)

    def mapper(self, raster: Raster, footprint: float | None) -> Mapper:
        return cover_mapper(self.members[0], raster, footprint)

    def onnx_graph(self) -> Graph:
        return cover_graph(self.members[0].encoder, self.segmenter, self.rule.calibration.span)

    def predictions(self, sources: Sources, rows: Sequence[int]) -> Iterator[PhotoPrediction]:
        photos = sources(self.members[0].encoder.spec.views)
        for row in rows:
            try:
                with photos.opened(row) as photo:
                    prediction: PhotoPrediction = self._mapped(row, photo)
            except UnreadablePhoto as problem:
                prediction = PhotoPrediction(row, str(problem))
            yield prediction

    def _mapped(self, row: int, photo: OpenPhoto) -> MappedPhoto:
        usual, keep = self.rule.calibration, bool(photo.digest)
        image = photo.picture(round(usual.side / usual.span * PIXELS_A_PATCH))
        size = full_size(image)
        spans = self._spans(size)
        if image.size != size and len(spans) > 1:
            image = photo.picture(sharp_pixels(size, min(spans)))
        picture = whole_picture(image)
        spans = [span * side_of(picture.size) / side_of(size) for span in spans]
        network = self.engines[0], self.segmenter.projection
        if len(spans) > 1:
            stretched, kept = (abs(zoom_of(picture, span, *network, usual.zoom)) for span in spans)
            spans = spans if stretched + _CLEARLY < kept else spans[1:]
        features = Features.of(picture, spans[0], *network, keep=keep)
        cover_map = self.segmenter.map_of(features)
        numbers, doubt = cover_map.numbers(size), cover_map.doubt
        shares = np.array([np.count_nonzero(numbers == place) for place in range(len(self.classes))]) / numbers.size
        strangeness = float(np.quantile(cover_map.strangeness, 1 - PARTLY_UNKNOWN))
        embedding = np.array([*features.patches.float().mean((0, 1)).tolist(), doubt, strangeness], np.float32)
        return MappedPhoto(row, "", shares, strangeness, embedding, numbers=numbers, doubt=doubt)

    def _spans(self, size: tuple[int, int]) -> list[float]:
        """A photo of another size may show the same ground in other detail, or other ground in the same detail."""
        usual = self.rule.calibration
        ratio = side_of(size) / usual.side
        is_too_fine = (side_of(size) / usual.span) ** 2 > MOST_PATCHES_A_PHOTO
        return [usual.span * ratio] + [usual.span] * (max(ratio, 1 / ratio) > _SAME_SIZE and not is_too_fine)

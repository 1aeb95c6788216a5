"""The arithmetic under a map: tiles, strips, the working scale, and classes' shares from points."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

from longleaf.encoding.patches import embed_patches
from longleaf.estimators.decoder import Decoder
from longleaf.estimators.guided_filter import guided
from longleaf.estimators.patch_space import Projection
from longleaf.estimators.point_classifier import COLOURS, PointClassifier
from longleaf.kinds.cover import segmenter
from longleaf.kinds.cover.features import Features
from longleaf.kinds.cover.scale import choose_span
from longleaf.storage.store import Store


def test_tiles_that_disagree_are_blended_without_a_seam():
    offsets = iter(range(100))

    def of_one_view(_, view):
        """Each patch's colour, and a number that differs from tile to tile."""
        colours = functional.avg_pool2d(torch.tensor(view).permute(0, 3, 1, 2).float(), 2)[0].flatten(1).T
        return functional.pad(colours, (0, 1), value=next(offsets)).numpy()

    encoder = SimpleNamespace(spec=SimpleNamespace(views=SimpleNamespace(patch=2)))
    engine = SimpleNamespace(encoder=encoder, store=Store(budget_gb=0), fingerprint="", of_one_view=of_one_view)
    engine.in_parallel = lambda work, items, _: map(work, items)
    colours = np.random.default_rng(0).integers(0, 255, (20, 88, 3), np.uint8)
    patches = embed_patches(engine, Image.fromarray(colours.repeat(2, 0).repeat(2, 1)), 2).numpy()
    assert patches[..., :3] == pytest.approx(colours, abs=1e-3)
    assert patches[0, -1, 3] == pytest.approx(2) and np.diff(patches[..., 3]).max() < 0.26


def test_strips_give_the_map_of_one_piece():
    network = segmenter.Segmenter(Projection(), Decoder(8, 3).eval())
    features = Features(torch.randn(40, 3, 9).half(), torch.randint(255, (640, 48, 3), dtype=torch.uint8))
    whole = network.map_of(features).probabilities
    assert network.map_of(features, at_once=1).probabilities == pytest.approx(whole, abs=1e-6)


def test_thin_things_in_a_large_photo_get_a_finer_scale():
    def span(thickness):
        mask = np.zeros((2000, 3000), np.uint8)
        mask[500 : 500 + thickness, 500:2500] = 1
        return choose_span([(3000, 2000)] * 5, [mask])

    assert span(8) == 14 < span(40) < span(800) == pytest.approx(2449.5 / 46, abs=0.01)


def test_a_rare_class_is_not_painted_too_large_and_one_without_points_not_at_all():
    def pixels(count, centre):
        return functional.pad(torch.randn(count, 2) + centre, (0, COLOURS))

    unmarked = torch.cat([pixels(2940, 0), pixels(60, 2)])
    head = PointClassifier().fit(torch.cat([pixels(40, 0), pixels(40, 2)]), torch.arange(80) // 40 * 2, unmarked, 3)
    shares = (unmarked @ head.weight.T + head.bias).argmax(1).bincount() / len(unmarked)
    assert shares[1] == 0 and 0.01 < shares[2] < 0.05  # an even prior would give 0.1


def test_a_blunt_map_takes_the_edges_of_its_photo_and_loses_the_specks_that_the_photo_lacks():
    leaf = torch.zeros(1, 48, 64)
    leaf[:, 10:30, 21:43] = 1
    blunt = functional.avg_pool2d(leaf.roll(1, 2), 5, 1, 2)
    blunt[:, 42:45, 4:7] = 1
    found = guided(torch.cat([1 - blunt, blunt]), leaf.expand(3, -1, -1))
    assert ((blunt > 0.5) != leaf).sum() > 40
    assert torch.equal(found.argmax(0), leaf[0].long())
    assert found.sum(0) == pytest.approx(torch.ones(48, 64), abs=1e-4)


def test_a_photo_of_one_colour_leaves_an_even_map_as_it_is():
    even = torch.full((2, 16, 16), 0.5)
    assert guided(even, torch.full((3, 16, 16), 4.0)) == pytest.approx(even)

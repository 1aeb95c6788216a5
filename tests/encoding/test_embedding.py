"""The door from photos to embeddings."""

import shutil

import numpy as np
import pytest
import torch
from conftest import SIZES, TINY, draw
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import longleaf
from longleaf.collection.photos.views import Views
from longleaf.encoding import EmbeddingEngine


@pytest.fixture
def embedded(monkeypatch, tmp_path):
    """How many photos have gone through a network, from an empty store."""
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path / "cache"))
    real, counts = EmbeddingEngine.of_views, []
    monkeypatch.setattr(
        EmbeddingEngine, "of_views", lambda self, photos: counts.append(len(photos)) or real(self, photos)
    )
    return lambda: sum(counts)


def test_each_photo_is_embedded_once_by_all_commands(photos, new_photos, tmp_path, embedded):
    longleaf.audit(photos, tmp_path / "audit", **TINY)
    runs = [longleaf.train(photos, tmp_path / name, recipe="fast", **TINY) for name in "ab"]
    assert embedded() == 51
    first = longleaf.load(runs[0]).predict(new_photos)
    moved = shutil.copytree(new_photos, tmp_path / "moved")
    longleaf.evaluate(runs, moved)
    assert longleaf.load(runs[1]).predict(moved)["probability"].tolist() == first["probability"].tolist()
    assert embedded() == 51 + 18
    draw(999).save(moved / "red/1000.jpg")
    longleaf.load(runs[0]).predict(moved)
    assert embedded() == 51 + 18 + 1


@pytest.mark.parametrize("change", [{"seed": 1}, {"image_size": 48}, {"features": "pooled"}])
def test_another_encoder_is_never_given_stored_embeddings(photos, tmp_path, embedded, change):
    for name, settings in (("a", TINY), ("b", TINY | change)):
        longleaf.train(photos, tmp_path / name, recipe="fast", **settings)
    assert embedded() == 2 * 51


def test_nothing_is_stored_of_photos_in_memory_or_without_a_budget(run, new_photos, tmp_path, embedded):
    longleaf.load(run).predict([path.read_bytes() for path in new_photos.glob("*/*")])
    longleaf.evaluate(run, new_photos, cache_gb=0)
    assert embedded() == 2 * 18
    assert not (tmp_path / "cache").exists()


def test_embedding_leaves_the_number_of_threads_as_it_was(run, photos, embedded):
    before = torch.get_num_threads()
    longleaf.load(run).embed([photos, photos])
    assert torch.get_num_threads() == before


@given(st.integers(1, 300), st.integers(1, 3000), st.booleans())
def test_the_views_of_a_long_photo_leave_no_gap(short, long, tall):
    ramp = np.tile(np.linspace(0, 255, long).round().astype(np.uint8), (short, 1))
    views = Views(64).of(Image.fromarray(ramp.T if tall else ramp).convert("RGB")).astype(int)
    assert (len(views) == 1) == (10 * max(short, long) <= 18 * min(short, long))
    if long > max(2 * short, 100):
        assert views[0].min() < 8 and views[-1].max() > 247
        assert (views.min((1, 2, 3))[1:] - views.max((1, 2, 3))[:-1] < 8).all()


@pytest.mark.parametrize("length", [2, 3, 5])
def test_a_plant_at_one_end_of_a_long_photo_is_seen(run, length):
    photos, rng = [], np.random.default_rng(0)
    for number in range(18):
        long = Image.fromarray(rng.normal(150, 6, (96 * length, 96, 1)).repeat(3, 2).astype(np.uint8))
        long.paste(draw(1000 + number, number % 3), (0, 96 * (length - 1) * (number % 2)))
        photos.append(long if number % 4 < 2 else long.transpose(Image.Transpose.TRANSPOSE))
    assert (longleaf.load(run).predict(photos)["label"] == list(SIZES) * 6).mean() > 0.9

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import draw

import longleaf
from longleaf.collection import PixelCache, open_photo
from longleaf.collection.copies.thumbnails import SUMMARY
from longleaf.collection.photos import pixel_cache
from longleaf.collection.photos.views import Views
from longleaf.storage import store
from longleaf.storage.store import Store

ENTRY_GB = (32 * 32 * 3 + SUMMARY.itemsize + 4) / 2**30


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def paths(photos, tmp_path):
    return sorted(map(str, shutil.copytree(photos / "green", tmp_path / "green").iterdir()))


@pytest.fixture
def decoded(monkeypatch):
    real, calls = pixel_cache.decode, []
    monkeypatch.setattr(pixel_cache, "decode", lambda *arguments: calls.append(1) or real(*arguments))
    return calls


def read_twice(paths, budget_gb=1):
    photos = PixelCache(paths, Views(32), Store(budget_gb=budget_gb))
    expected = [Views(32).of(open_photo(path, 32))[0] for path in paths]
    for _ in range(2):
        assert np.array_equal([photos.pixels(row)[0] for row in range(len(paths))], expected)
    return photos


def test_a_photo_is_decoded_once_until_it_or_its_entry_changes(folder, paths, decoded):
    read_twice(paths)
    read_twice(paths[::-1])
    assert len(decoded) == 15
    entry = next(folder.rglob("*.pixels"))
    entry.write_bytes(entry.read_bytes()[:-9] + bytes(9))
    read_twice(paths)
    draw(999).save(paths[0])
    read_twice(paths)
    assert len(decoded) == 17


def test_past_the_budget_it_streams_and_later_runs_make_room(folder, paths, decoded):
    read_twice(paths[:10], 6 * ENTRY_GB)  # of which a quarter is left for embeddings
    assert (len(decoded), len(list(folder.rglob("*.pixels")))) == (10 + 6, 4)
    read_twice(paths[11:], 6 * ENTRY_GB)
    assert (len(decoded), len(list(folder.rglob("*.pixels")))) == (16 + 4, 4)


def test_runs_share_a_cache_that_they_evict_each_other_from(folder, paths):
    with ThreadPoolExecutor(4) as runs:
        assert len(list(runs.map(lambda i: read_twice(paths[i % 9 :], 5 * ENTRY_GB), range(24)))) == 24


def test_a_cache_that_cannot_be_written_or_is_off_only_costs_time(folder, paths, decoded):
    read_twice(paths, 0)
    assert not folder.exists()
    folder.touch()
    read_twice(paths)
    assert len(decoded) == 4 * 15


def test_a_streamed_photo_that_changes_stops_the_run(paths):
    photos = read_twice(paths, 0)
    draw(999).save(paths[3])
    with pytest.raises(longleaf.TrainingError, match="changed while"):
        photos.pixels(3)


def test_a_large_cache_is_listed_only_once_room_may_be_short_and_keeps_its_budget(folder, monkeypatch):
    def fill(numbers, budget):
        entries = Store(budget_gb=budget * 104 / 2**30)
        for number in numbers:
            entries.put(f"{number % 256:02x}{number}", bytes(100))
        return len(list(folder.rglob("*.pixels")))

    assert fill(range(4096), 10_000) == 4096
    real, listed = store._entries, []
    monkeypatch.setattr(store, "_entries", lambda top: listed.append(top) or real(top))
    assert (fill(range(5000, 5010), 10_000), len(listed)) == (4106, 4)
    assert fill(range(6000, 6010), 4000) == pytest.approx(4000, abs=1)

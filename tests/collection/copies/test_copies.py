from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from conftest import draw
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from longleaf.collection import read_collection, read_photos, related_sets
from longleaf.collection.copies.augmented import named_sets
from longleaf.collection.copies.bursts import burst_sets
from longleaf.collection.copies.fingerprints import TrainingFingerprints, recognise
from longleaf.collection.copies.neighbours import likely_pairs
from longleaf.collection.copies.similarity import copy_sets
from longleaf.collection.photos.views import Views
from longleaf.collection.scan import scan
from longleaf.storage.store import Store
from longleaf.workflows.demo import SPECIES, draw_leaf

EDITS = {
    "recompressed": lambda image: image,
    "third": lambda image: image.resize((image.width // 3, image.height // 3)),
    "flipped": ImageOps.flip,
    "turned": lambda image: image.rotate(90, expand=True),
    "turned back": lambda image: image.rotate(270, expand=True),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "cropped": lambda image: image.crop((7, 0, image.width - 3, image.height - 8)),
}


def format_1(known):
    return TrainingFingerprints.from_arrays(known.digests, known.fingerprints)


def test_edited_copies_are_found_in_a_collection_and_from_fingerprints(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        leaf = draw_leaf(SPECIES["Oval leaf"], rng).resize((240, 180))
        leaf.save(tmp_path / f"a{number}.png")
        if number < 2 * len(EDITS):
            list(EDITS.values())[number // 2](leaf).save(tmp_path / f"b{number}.jpg", quality=50)
    scanned = scan(read_photos(tmp_path))
    copies = scanned.links.copies
    assert len(set(copies[:40])) == 40
    assert copies[40:].tolist() == copies[:14].tolist()
    assert len(set(scanned.links.versions)) == 54  # mere copies are not reported a second time
    known = TrainingFingerprints.of(scanned.thumbnails, np.arange(20))
    for fingerprints in (known, format_1(known)):
        matches = recognise(scanned.thumbnails, np.arange(19, 54), fingerprints)
        assert matches.same_files.tolist() == [[19, 19]]
        assert matches.copies.tolist() == [[40 + number, number] for number in range(14)]


def test_different_leaves_on_one_background_are_not_copies(tmp_path):
    """As in a laboratory, each lies in the middle of one card. `python -m benchmarks copies` checks real ones."""
    rng = np.random.default_rng(0)
    for number in range(60):
        pixels = np.array(draw_leaf(SPECIES["Oval leaf"], rng))
        pixels[pixels[..., 1] < pixels[..., 0]] = (170, 160, 175)  # the soil is redder than any leaf
        Image.fromarray(pixels).save(tmp_path / f"{number}.jpg", quality=90)
    assert len(set(scan(read_photos(tmp_path)).links.copies)) >= 58  # two drawn ovals can all but coincide


def test_one_shape_in_another_colour_is_no_copy(tmp_path):
    for name in ("green", "red"):
        image = Image.new("RGB", (96, 96), "white")
        image.paste(name, (20, 30, 70, 60))
        image.save(tmp_path / f"{name}.png")
    table = read_photos(tmp_path)
    copies = pd.Series(scan(table).links.copies)
    assert copies.nunique() == 2


def sheared(image):
    return image.transform(image.size, Image.Transform.AFFINE, (1, 0.2, -0.1 * image.height, 0, 1, 0), 2)


def speckled(image):
    pixels, chance = np.array(image), np.random.default_rng(0).random(image.size[::-1])
    pixels[chance < 0.025], pixels[chance > 0.975] = 0, 255
    return Image.fromarray(pixels)


AUGMENTATIONS = [
    lambda image: image.rotate(7, 2),
    lambda image: image.rotate(-30, 2, fillcolor="white"),
    lambda image: image.rotate(24, 2, expand=True),
    sheared,
    lambda image: speckled(ImageOps.mirror(image).rotate(15, 2)),
    lambda image: sheared(ImageOps.flip(image).rotate(-10, 2)),
]
ORIGINALS = 12


@pytest.fixture(scope="module")
def augmented(tmp_path_factory):
    """The scan of some leaves followed by their versions, and the original of each row."""
    folder, rng = tmp_path_factory.mktemp("augmented"), np.random.default_rng(1)
    for number in range(ORIGINALS):
        leaf = draw_leaf(SPECIES["Oval leaf"], rng).resize([(192, 192), (240, 180), (160, 240)][number % 3])
        leaf.save(folder / f"a{number:02}.jpg")
        for kind, edit in enumerate(AUGMENTATIONS):
            edit(leaf).save(folder / f"b{kind}-{number:02}.jpg")
    return scan(read_photos(folder)), np.tile(np.arange(ORIGINALS), 1 + len(AUGMENTATIONS))


def groups(numbers):
    return pd.factorize(numbers)[0].tolist()


def related(scanned):
    return groups(related_sets(scanned.collection, scanned.links))


def test_augmented_versions_are_relatives_but_not_copies(augmented):
    scanned, originals = augmented
    assert related(scanned) == originals.tolist()
    assert not np.isin(scanned.links.copies[2 * ORIGINALS : 4 * ORIGINALS], scanned.links.copies[:ORIGINALS]).any()


def test_versions_find_each_other_without_their_original(augmented):
    scanned, originals = augmented
    assert related(scan(scanned.collection.take(np.arange(ORIGINALS, len(originals))))) == groups(originals[ORIGINALS:])


@pytest.mark.parametrize("first_known", [0, 3 * ORIGINALS], ids=["originals", "enlarged canvases"])
def test_versions_are_recognised_from_fingerprints(augmented, first_known):
    scanned, originals = augmented
    known, rows = first_known + np.arange(8), np.arange(len(originals))
    pairs = recognise(scanned.thumbnails, rows, TrainingFingerprints.of(scanned.thumbnails, known)).pairs()
    assert (originals[pairs[:, 0]] == pairs[:, 1]).all()
    assert len(pairs) >= 0.95 * (originals < 8).sum()


@pytest.mark.parametrize("slant", [(1, 0.12, 0, 0, 1, 0), (1, 0, 0, -0.15, 1, 0)])
def test_a_shear_about_an_edge_is_found(tmp_path, slant):
    rng = np.random.default_rng(2)
    for number in range(6):
        leaf = draw_leaf(SPECIES["Oval leaf"], rng)
        leaf.save(tmp_path / f"a{number}.jpg")
        leaf.transform(leaf.size, Image.Transform.AFFINE, slant, 2).save(tmp_path / f"b{number}.jpg")
    assert related(scan(read_photos(tmp_path))) == [*range(6)] * 2


def cropped(image, left, top, side):
    return image.crop(tuple(np.array([left, top, left + side, top + side]) * [*image.size, *image.size]))


def cut_out(image, fill):
    red, green, _ = np.array(image, int).transpose(2, 0, 1)
    return Image.composite(image.convert("RGBA"), Image.new("RGBA", image.size, fill), Image.fromarray(green > red))


def tiles(image, side, starts):
    return [cropped(image, left, top, side) for left in starts for top in starts]


PARTS = {
    "three crops": lambda image: [cropped(image, *corner, 0.7) for corner in ((0, 0), (0.3, 0.1), (0.15, 0.3))],
    "a flipped crop": lambda image: [image, ImageOps.mirror(cropped(image, 0.3, 0.2, 0.65)).resize((250, 200))],
    "five crops": lambda image: [cropped(image, 0.2, 0.2, 0.6), *tiles(image, 0.6, (0, 0.4))],
    "tiles": lambda image: tiles(image, 0.55, (0, 0.45)),
    "grey": lambda image: [image, image.convert("L")],
    "crops in colour and grey": lambda image: [
        crop.convert(mode) for crop in PARTS["three crops"](image) for mode in ("RGB", "L")
    ],
    "on black": lambda image: [image, cut_out(image, "black")],
    "on white": lambda image: [image, cut_out(image, "white")],
    "on nothing": lambda image: [image, cut_out(image, (0, 0, 0, 0))],
}


def scan_pictures(folder, pictures):
    for number, picture in enumerate(pictures):
        picture.save(folder / f"{number:03}.{'png' if picture.mode == 'RGBA' else 'jpg'}", quality=90)
    return scan(read_photos(folder))


def scan_parts(folder, kind):
    """The scan of the parts of eight leaves, and the leaf of each row."""
    rng = np.random.default_rng(3)
    families = [PARTS[kind](draw_leaf(SPECIES["Spotted leaf"], rng).resize((280, 220))) for _ in range(8)]
    scanned = scan_pictures(folder, [picture for family in families for picture in family])
    return scanned, np.repeat(np.arange(8), len(families[0]))


@pytest.mark.parametrize("kind", PARTS)
def test_the_parts_of_a_photo_are_versions_but_not_copies(tmp_path, kind):
    scanned, leaves = scan_parts(tmp_path, kind)
    assert groups(scanned.links.versions) == leaves.tolist()
    assert len(set(scanned.links.copies)) == len(leaves)


@pytest.mark.parametrize("kind", [kind for kind in PARTS if kind != "tiles"])
def test_a_part_is_recognised_from_the_fingerprints_of_the_others(tmp_path, kind):
    scanned, leaves = scan_parts(tmp_path, kind)
    new = np.unique(leaves, return_index=True)[1]
    known = np.setdiff1d(np.flatnonzero(leaves < 6), new)
    matches = recognise(scanned.thumbnails, new, TrainingFingerprints.of(scanned.thumbnails, known))
    rows, items = matches.versions.T
    assert (leaves[rows] == leaves[known[items]]).all()
    assert len(set(rows)) >= 5  # of 6; a fingerprint keeps only some of the keypoints
    assert not len(matches.copies)


@pytest.mark.parametrize("arrays", [2, 6], ids=["0.2.0", "0.4.0"])
def test_older_fingerprints_recognise_grey_versions_and_join_new_ones(tmp_path, arrays):
    thumbnails = scan_parts(tmp_path, "grey")[0].thumbnails
    kept = vars(TrainingFingerprints.of(thumbnails, np.array([0])))
    old = TrainingFingerprints.from_arrays(**dict(list(kept.items())[:arrays]))
    both = TrainingFingerprints.concatenate([old, TrainingFingerprints.of(thumbnails, np.array([2]))])
    assert recognise(thumbnails, np.array([1, 5]), old).versions.tolist() == [[1, 0]]
    assert recognise(thumbnails, np.array([1, 3, 5]), both).versions.tolist() == [[1, 0], [3, 1]]


def test_a_label_that_photos_share_links_none(tmp_path):
    rng = np.random.default_rng(4)
    leaves = [draw_leaf(SPECIES["Oval leaf"], rng) for _ in range(15)]
    for leaf in leaves:
        leaf.paste(draw(0, side=64), (0, 0))
        ImageDraw.Draw(leaf).text((70, 165), "Plot 17", "white", font_size=24)
    assert related(scan_pictures(tmp_path, leaves)) == list(range(15))


@pytest.mark.parametrize("fill", ["black", "lightgrey"])
def test_leaves_of_one_shape_on_a_plain_background_are_not_chained(tmp_path, fill):
    rng = np.random.default_rng(4)  # drawn leaves differ by little more than a turn and a stretch, so some do match
    scanned = scan_pictures(tmp_path, [cut_out(draw_leaf(SPECIES["Oval leaf"], rng), fill) for _ in range(40)])
    assert np.bincount(related(scanned)).max() <= 5


def test_photos_of_any_shape_are_searched(tmp_path):
    sizes = [(1, 2), (2, 2), (3, 5000), (30000, 1), (9, 9), (400, 40)]
    rng = np.random.default_rng(5)
    scanned = scan_pictures(tmp_path, [Image.fromarray(rng.integers(0, 256, (*size, 3), np.uint8)) for size in sizes])
    known = TrainingFingerprints.of(scanned.thumbnails, np.array([2, 3, 5]))
    assert scanned.collection.usable.all()
    assert related(scanned) == list(range(len(sizes)))
    assert not len(recognise(scanned.thumbnails, np.array([0, 1, 4]), known).pairs())


def test_near_codes_pair_photos_of_different_sets():
    rng = np.random.default_rng(6)
    codes = rng.integers(1, 2**64, (3000, 32), np.uint64)
    codes[:, 20:] = 0
    codes[2000:, :3] = codes[:1000, 5:8] ^ np.bitwise_or.reduce(1 << rng.integers(0, 64, (4, 1000, 3), np.uint64))
    sets = np.r_[:2500, 500:1000]
    pairs = likely_pairs(codes, sets, np.arange(2000, 3000))
    assert {(2000 + photo, photo) for photo in range(500)} <= set(map(tuple, pairs))
    assert (sets[pairs[:, 0]] != sets[pairs[:, 1]]).all()


def test_the_search_runs_once_for_the_same_photos_in_any_order(augmented, tmp_path, monkeypatch):
    def scan_rows(rows):
        collection = augmented[0].collection.take(rows)
        return related(scan(collection, Views(192), Store(budget_gb=1)))

    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path))
    rows, searches = np.array([0, 1, ORIGINALS, ORIGINALS + 1]), []
    monkeypatch.setattr("longleaf.collection.scan.copy_sets", lambda *given: searches.append(1) or copy_sets(*given))
    assert scan_rows(rows) == [0, 1, 0, 1]
    assert (scan_rows(rows[[2, 0, 1, 3]]), len(searches)) == ([0, 0, 1, 1], 1)
    assert (scan_rows(rows[1:]), len(searches)) == ([0, 1, 0], 2)


def test_fingerprints_of_both_formats_are_joined_and_taken(augmented):
    thumbnails = augmented[0].thumbnails
    new, old = (TrainingFingerprints.of(thumbnails, np.array(rows)) for rows in ([0, 1], [2]))
    parts = [format_1(old), new, TrainingFingerprints.of(thumbnails, [])]
    both = TrainingFingerprints.concatenate(parts).take(np.array([2, 0]))
    assert {len(values) for values in vars(both).values()} == {2}
    turned = 2 * ORIGINALS + 1
    assert recognise(thumbnails, np.array([0, 2, turned]), both).pairs().tolist() == [[2, 1], [turned, 0]]
    assert len(recognise(thumbnails, np.array([0]), both.take(np.zeros(0, int))).pairs()) == 0


def roboflow_groups(stems, by_content, labels=None):
    paths = [f"{stem}_jpg.rf.{number:032x}.jpg" for number, stem in enumerate(stems)]
    return groups(named_sets(paths, labels or ["oak"] * len(stems), np.array(by_content)))


def test_a_distinctive_roboflow_stem_joins_its_files_within_a_class():
    stems = ["train/IMG_4711", "test/IMG_4711", "train/IMG_4711", "train/IMG_4712"]
    assert roboflow_groups(stems, [0, 1, 2, 3], ["oak", "oak", "elm", "oak"]) == [0, 0, 1, 2]


def test_a_common_roboflow_stem_counts_only_where_content_bears_the_names_out():
    assert roboflow_groups(["1", "1", "image", "image"], [0, 1, 2, 3]) == [0, 1, 2, 3]
    stems = ["a/1", "a/1", "a/2", "a/2", "b/2", "a/image", "a/image", "a/image"]
    assert roboflow_groups(stems, [0, 0, 1, 2, 3, 4, 5, 6]) == [0, 0, 1, 1, 2, 3, 4, 5]


def bursts(times, cameras=None):
    return groups(burst_sets(np.array(cameras or [0] * len(times)), np.array(times, float)))


def test_a_burst_is_one_cameras_frames_between_two_pauses():
    assert bursts([304, 0, 2, 4, 300, 300.1, np.nan, np.nan]) == [0, 1, 1, 1, 0, 0, 2, 3]
    assert bursts([0, 1, 2, 3], cameras=[5, 6, 5, 6]) == [0, 1, 0, 1]
    assert bursts([5, 5, 5, 90, 90]) == [0, 0, 0, 1, 1]
    three_frames_of_each_plant = [10 * plant + 2 * frame for plant in range(30) for frame in range(3)]
    assert bursts(three_frames_of_each_plant) == np.repeat(np.arange(30), 3).tolist()


def test_a_walk_and_a_stopped_clock_are_no_bursts():
    for times in (range(0, 400, 4), [7] * 5, [7] * 100 + [8] * 100, [0, 0, 86400, 86400]):
        assert bursts(times) == list(range(len(times)))


@given(st.lists(st.integers(0, 12), min_size=1, max_size=200))
def test_no_burst_lasts_over_twenty_seconds_whatever_the_order(gaps):
    times = pd.Series(np.cumsum(gaps))
    assert times.groupby(np.array(bursts(times))).agg(np.ptp).max() <= 20
    assert groups(np.array(bursts(times[::-1])[::-1])) == bursts(times)


def test_bursts_are_read_from_exif_and_recognised_from_fingerprints(tmp_path):
    shots = [("oak", 0), ("oak", 2), ("oak", 4), ("oak", 300), ("oak", 600), ("yew", 602)]
    for number, (label, second) in enumerate(shots):
        tags = Image.Exif()
        tags[0x0110] = "Camera"
        tags.get_ifd(0x8769)[0x9003] = f"{datetime(2024, 6, 1) + timedelta(seconds=second):%Y:%m:%d %H:%M:%S}"
        (tmp_path / label).mkdir(exist_ok=True)
        draw(number).save(tmp_path / label / f"{number}.jpg", exif=tags)
    scanned = scan(read_collection(tmp_path))
    assert related(scanned) == [0, 0, 0, 1, 2, 3]
    known = TrainingFingerprints.of(scanned.thumbnails, np.array([4, 0]))
    assert recognise(scanned.thumbnails, np.array([1, 2, 3]), known).burst_mates.tolist() == [[1, 1], [2, 1]]

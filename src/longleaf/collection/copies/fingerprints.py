"""What a model keeps of its training photos, and recognising them and their relatives by it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from longleaf.collection.copies import affine_views, cutouts, discs, keypoints, rings, similarity
from longleaf.collection.copies.augmented import FITS_AT_ONCE, MOST_STRETCH, RingIndex, is_anchored, series_of
from longleaf.collection.copies.bursts import burst_sets
from longleaf.collection.copies.neighbours import likely_pairs, nearest_in
from longleaf.collection.copies.similarity import KEYPOINT_BYTES, SILHOUETTE_BYTES, Thumbnails, chunks, digest_keys

# A training photo may itself have an enlarged canvas, so its middle is kept at a second, closer zoom.
_KEPT_VIEWS = affine_views.zoomed(1, 1.4)
_DISC_BITS = 1024
_KEPT_KEYPOINTS = 48
# A fingerprint only estimates a correlation, and here a miss inflates a score while a false match merely leaves a photo
# out. So these are more lenient than the tests within a collection.
_COPY, _LIKE_RINGS, _MOST_LOSS, _SLACK = 0.9, 0.7, 0.48, 4
_MOST_DIFFERING_BITS = 0.1  # a share, between the fingerprints of two copies
_FEWEST_MATCHES = 4
_LEAST_MATCHED = 0.2  # of the keypoints in the overlap; a label or a ruler that two photos share gives fewer


@dataclass(frozen=True)
class TrainingFingerprints:
    """One row for each photo that a model learned from or was chosen on. It shows no picture and no place."""

    digests: np.ndarray
    fingerprints: np.ndarray  # sign bits of the outline and the detail, and the tint
    # Format 1 lacks the rest. Its rows get zeros, and NaN for the time.
    rings: np.ndarray = None  # type: ignore[assignment]
    discs: np.ndarray = None  # type: ignore[assignment]
    cameras: np.ndarray = None  # type: ignore[assignment]
    times: np.ndarray = None  # type: ignore[assignment]
    # Files up to 0.4.0 lack these. Their rows get blanks, which match nothing.
    keypoints: np.ndarray = None  # type: ignore[assignment]
    silhouettes: np.ndarray = None  # type: ignore[assignment]
    aspects: np.ndarray = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.rings is None:
            vars(self).update(
                rings=np.zeros((len(self), len(_KEPT_VIEWS), rings.WIDTH), np.int8),
                discs=np.zeros((len(self), len(_KEPT_VIEWS), _DISC_BITS // 8), np.uint8),
                cameras=np.zeros(len(self), np.int64),
                times=np.full(len(self), np.nan),
            )
        if self.keypoints is None:
            vars(self).update(
                keypoints=np.zeros((len(self), _KEPT_KEYPOINTS, KEYPOINT_BYTES), np.uint8),
                silhouettes=np.zeros((len(self), SILHOUETTE_BYTES), np.uint8),
                aspects=np.ones(len(self), np.float32),
            )

    def __len__(self) -> int:
        return len(self.digests)

    @classmethod
    def of(cls, thumbnails: Thumbnails, rows: np.ndarray) -> "TrainingFingerprints":
        if not len(rows):
            return cls(thumbnails.digests[:0], np.zeros((0, similarity.FINGERPRINT_BYTES), np.uint8))
        # Filled in place: small results that are kept between large temporaries leave memory that is never reused.
        whole = cls._of_few(thumbnails, rows[:1]).take(np.zeros(len(rows), int))
        for places in chunks(np.arange(len(rows)), FITS_AT_ONCE):
            for name, values in vars(cls._of_few(thumbnails, rows[places])).items():
                vars(whole)[name][places] = values
        return whole

    @classmethod
    def _of_few(cls, thumbnails: Thumbnails, rows: np.ndarray) -> "TrainingFingerprints":
        greys, series = thumbnails.greys[rows], series_of(thumbnails, rows, _KEPT_VIEWS)
        textures = [discs.Discs(greys, thumbnails.aspects[rows], view).textures() for view in _KEPT_VIEWS]
        return cls(
            digests=thumbnails.digests[rows],
            fingerprints=similarity.fingerprints(greys, thumbnails.tints[rows]),
            rings=(127 * series).round().astype(np.int8),
            discs=np.stack([similarity.sign_bits(texture, _DISC_BITS) for texture in textures], 1),
            cameras=thumbnails.cameras[rows],
            times=thumbnails.times[rows],
            keypoints=thumbnails.keypoints[rows, :_KEPT_KEYPOINTS],
            silhouettes=thumbnails.silhouettes[rows],
            aspects=thumbnails.aspects[rows],
        )

    @classmethod
    def concatenate(cls, parts: Sequence["TrainingFingerprints"]) -> "TrainingFingerprints":
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def take(self, rows: np.ndarray) -> "TrainingFingerprints":
        return TrainingFingerprints(**{name: values[rows] for name, values in vars(self).items()})

    @property
    def tints(self) -> np.ndarray:
        return self.fingerprints[:, -2:]


@dataclass(frozen=True)
class Matches:
    """Each is an array of pairs, n by 2: a row of the collection, and a row of the fingerprints.

    A row of the collection may have several pairs, and may stand under several kinds unless it is the same file.
    """

    same_files: np.ndarray
    copies: np.ndarray
    versions: np.ndarray  # turned, cropped, grey or cut out
    burst_mates: np.ndarray

    def pairs(self) -> np.ndarray:
        return np.unique(np.concatenate(list(vars(self).values())), axis=0)


def recognise(photos: Thumbnails | TrainingFingerprints, rows: np.ndarray, known: TrainingFingerprints) -> Matches:
    """Which of the `known` photos each of `rows` is, or is a relative of.

    Where `photos` are only fingerprints too, there are no pixels to align, so turned versions are not found.
    """
    same_files = _sharing(rows, digest_keys(photos.digests[rows]), digest_keys(known.digests))
    new = np.setdiff1d(rows, same_files[:, 0])
    if not (len(new) and len(known)):
        return Matches(same_files, same_files[:0], same_files[:0], same_files[:0])
    bursts = burst_sets(np.append(photos.cameras[new], known.cameras), np.append(photos.times[new], known.times))
    whole = _whole_pictures(photos, new, known)
    is_copy = similarity.same_tint(photos.tints[whole[:, 0]], known.tints[whole[:, 1]])
    versions = [whole[~is_copy], _parts(photos, new, known)]
    if isinstance(photos, Thumbnails):
        versions.append(_augmented(photos, new, known))
    return Matches(
        same_files,
        copies=whole[is_copy],
        versions=np.unique(np.concatenate(versions), axis=0),
        burst_mates=_sharing(new, bursts[: len(new)], bursts[len(new) :]),
    )


def _sharing(rows: np.ndarray, keys: np.ndarray, known_keys: np.ndarray) -> np.ndarray:
    """Pair each row with the first known photo that has its key, and each such known photo with the first row."""
    numbers = np.unique(np.concatenate([keys, known_keys]), return_inverse=True)[1]
    ours = pd.DataFrame({"key": numbers[: len(rows)], "row": rows})
    theirs = pd.DataFrame({"key": numbers[len(rows) :], "known": np.arange(len(known_keys))})
    pairs = pd.concat([ours.merge(theirs.drop_duplicates("key")), ours.drop_duplicates("key").merge(theirs)])
    return np.unique(pairs[["row", "known"]].to_numpy(int), axis=0)


def _whole_pictures(
    photos: Thumbnails | TrainingFingerprints, rows: np.ndarray, known: TrainingFingerprints
) -> np.ndarray:
    prints, pairs = known.fingerprints, []
    outlines = np.concatenate([similarity.guess_outlines(part) for part in chunks(prints)])
    for part in chunks(rows):
        if isinstance(photos, Thumbnails):
            query, item, orientation = nearest_in(similarity.outlines(photos.greys[part]), outlines, count=8)
            details = similarity.guess_details(prints[item])
            aligned = similarity.aligned_details(photos.greys[part[query]], orientation, details)
            alike = similarity.fingerprint_agreement(aligned, prints[item]) >= _COPY
        else:
            query, item, _ = nearest_in(similarity.guess_outlines(photos.fingerprints[part]), outlines, count=8)
            differing = np.unpackbits(photos.fingerprints[part[query], :-2] ^ prints[item, :-2], axis=1).mean(1)
            alike = differing <= _MOST_DIFFERING_BITS
        alike &= similarity.same_tint_or_grey(photos.tints[part[query]], known.tints[item])
        pairs.append(np.column_stack([part[query], item])[alike])
    return np.unique(np.concatenate(pairs), axis=0)


def _augmented(thumbnails: Thumbnails, rows: np.ndarray, known: TrainingFingerprints) -> np.ndarray:
    with_rings = np.flatnonzero(known.rings.any((1, 2)))
    if not len(with_rings):
        return np.zeros((0, 2), int)
    series = known.rings[with_rings].reshape(-1, rings.WIDTH) / np.float16(127)
    found = RingIndex(series).candidates(thumbnails, rows, through=affine_views.ONE_WAY, above=_LIKE_RINGS)
    place, view = np.divmod(found.items, len(_KEPT_VIEWS))
    photos, items = rows[found.photos], with_rings[place]
    alike = similarity.same_tint_or_grey(thumbnails.tints[photos], known.tints[items])
    for part in chunks(np.flatnonzero(alike), FITS_AT_ONCE):
        bits = known.discs[items[part], view[part]]
        fitted = discs.Discs(thumbnails.greys[photos[part]], thumbnails.aspects[photos[part]], found.maps[part])
        fitted.fit(similarity.guess_vectors(bits, discs.WIDTH), steps=5)
        textures = fitted.textures()
        agrees = 1 - similarity.agreement(textures, bits) <= _MOST_LOSS * discs.roughness(textures) ** 2
        alike[part] = agrees & is_anchored(fitted, slack=_SLACK) & (fitted.stretches() <= MOST_STRETCH)
    return np.column_stack([photos, items])[alike]


def _parts(photos: Thumbnails | TrainingFingerprints, rows: np.ndarray, known: TrainingFingerprints) -> np.ndarray:
    """Crops and cut-outs. With no thumbnail to check an overlap on, more of the keypoints must match."""
    new = np.arange(len(rows))
    sides = np.repeat([0, 1], [len(rows), len(known)])
    silhouettes = np.concatenate([photos.silhouettes[rows], known.silhouettes])
    is_cut_out = cutouts.is_cut_out(silhouettes)
    pairs = cutouts.cut_out_pairs(silhouettes, sides, new).tolist()
    our_codes = keypoints.codes_of(photos.keypoints)[rows, :_KEPT_KEYPOINTS]
    for ours, theirs in likely_pairs(np.concatenate([our_codes, keypoints.codes_of(known.keypoints)]), sides, new):
        row, item = rows[ours], theirs - len(rows)
        found = keypoints.align(photos.keypoints[row], known.keypoints[item], photos.aspects[row], known.aspects[item])
        share = _LEAST_MATCHED if is_cut_out[ours] == is_cut_out[theirs] else 0  # its outline has keypoints of its own
        if found and found.matches >= max(_FEWEST_MATCHES, share * found.possible):
            pairs.append([ours, theirs])
    first, second = np.array(pairs, int).reshape(-1, 2).T
    return np.column_stack([rows[first], second - len(rows)])

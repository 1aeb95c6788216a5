"""A run's photos as embeddings: all that it takes to learn from them again once the files are gone."""

import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from longleaf.collection import Collection, Links
from longleaf.collection.copies.fingerprints import TrainingFingerprints
from longleaf.errors import InputError

EMBEDDINGS_FILE = "embeddings.npz"
_COLUMNS = (
    *("paths", "labels", "observations", "groups", "sites", "splits", "held_by_longleaf", "reasons"),
    *("genus", "family", "source_numbers"),
)


@dataclass(frozen=True, kw_only=True)
class EmbeddedPhotos:
    """Every array has a row for each of the collection's. A dropped photo's embedding may be zeros."""

    encoder: str  # the fingerprint of the one that made them
    collection: Collection
    links: Links
    embeddings: np.ndarray
    fingerprints: TrainingFingerprints
    tuned_on: np.ndarray  # a mask of the photos that the encoder learned from

    def take(self, rows: np.ndarray) -> "EmbeddedPhotos":
        return EmbeddedPhotos(
            encoder=self.encoder,
            collection=self.collection.take(rows),
            links=self.links.take(rows),
            embeddings=self.embeddings[rows],
            fingerprints=self.fingerprints.take(rows),
            tuned_on=self.tuned_on[rows],
        )


def save_embedded(photos: EmbeddedPhotos, path: Path) -> None:
    """No place or column of the user's own is kept."""
    table = {name: getattr(photos.collection, name).tolist() for name in _COLUMNS}
    text = json.dumps({"encoder": photos.encoder, "site_column": photos.collection.site_column, "table": table})
    arrays = {"embeddings": photos.embeddings, "tuned_on": photos.tuned_on, "json": np.frombuffer(text.encode(), "u1")}
    arrays |= {f"links.{name}": values for name, values in vars(photos.links).items()}
    arrays |= {f"training.{name}": values for name, values in vars(photos.fingerprints).items()}
    with path.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def load_embedded(path: Path, *, encoder: str) -> EmbeddedPhotos:
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        facts = json.loads(arrays["json"].tobytes())
        links, fingerprints = (
            {name.removeprefix(part): values for name, values in arrays.items() if name.startswith(part)}
            for part in ("links.", "training.")
        )
        photos = EmbeddedPhotos(
            encoder=facts["encoder"],
            collection=replace(Collection.of(**facts["table"]), site_column=facts["site_column"]),
            links=Links(**links),
            embeddings=arrays["embeddings"],
            fingerprints=TrainingFingerprints(**fingerprints),
            tuned_on=arrays["tuned_on"],
        )
    except (OSError, EOFError, KeyError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged. Copy it again, or remove it to work from the run's photos.") from error
    if photos.encoder != encoder:
        raise InputError(f"{path} belongs to another model. Remove it to work from the run's photos.")
    return photos

"""`longleaf.Classifier` and `longleaf.Embedder`: Longleaf as scikit-learn estimators."""

import hashlib
import io
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from longleaf.collection import Collection, PixelCache, UnreadablePhoto
from longleaf.collection.photos.decode import upright
from longleaf.collection.photos.views import GivenPhotos, HeldPhoto, Photo, held_photos
from longleaf.collection.readers.cells import as_ids
from longleaf.collection.scan import scan
from longleaf.collection.splits.split import clean_as, split_as
from longleaf.encoding import EmbeddingEngine, Encoder
from longleaf.encoding.device import choose_device
from longleaf.errors import InputError
from longleaf.kinds.registry import KINDS
from longleaf.model.answers import PhotoPrediction
from longleaf.model.model_file import save_model
from longleaf.progress import bar, remark
from longleaf.recipes import Recipe, RecipeSource, load_recipe
from longleaf.storage.files import PathLike
from longleaf.storage.outputs import writing_to
from longleaf.storage.store import Store
from longleaf.training.checkpoint import checkpointed
from longleaf.training.fit import fit, start_encoder
from longleaf.training.tuning.tune import tune


class _OnPhotos(BaseEstimator):
    """An estimator whose `X` is photos, and whose parameters include every setting of a recipe."""

    encoder_: Encoder

    def __init__(self, recipe: RecipeSource = "default", *, device: str = "auto", **settings: Any) -> None:
        self.recipe, self.device, self._settings = recipe, device, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"recipe": self.recipe, "device": self.device, **self._settings}

    def set_params(self, **params: Any) -> Self:
        _OnPhotos.__init__(self, **self.get_params() | params)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_engines": {}}  # which are made again when they are needed

    def _start(self) -> Recipe:
        recipe, self.encoder_ = start_encoder(load_recipe(self.recipe, **self._settings))
        self._cache_gb = recipe.cache_gb
        self._engines: dict[Path | None, EmbeddingEngine] = {}
        return recipe

    @contextmanager
    def _as_files(self, X: Iterable[Photo]) -> Iterator[tuple[list[str], Path | None]]:
        """The path of each photo, and the folder for their cache if it is not to be the usual one.

        Pictures in memory become temporary files. Their cache lasts only as long as this process.
        """
        photos = _photos_of(X)
        if (held := held_photos(photos)) is None:
            yield [os.path.abspath(os.path.expanduser(photo)) for photo in photos], None
            return
        with tempfile.TemporaryDirectory(prefix="longleaf-") as folder:
            size = self.encoder_.spec.views.size
            yield [_as_file(photo, Path(folder), size) for photo in held], Path(_process_cache().name)

    def _embed(self, X: Iterable[Photo]) -> np.ndarray:
        check_is_fitted(self)
        with self._as_files(X) as (paths, folder), bar("Embedding", len(paths)) as advance:
            if folder not in self._engines:
                store = Store(budget_gb=self._cache_gb, folder=folder)
                self._engines[folder] = EmbeddingEngine(self.encoder_, choose_device(self.device), store)
            embeddings = np.empty((len(paths), self.encoder_.width), np.float32)
            photos = GivenPhotos(paths, self.encoder_.spec.views)
            for row, result in enumerate(self._engines[folder].each(photos, range(len(paths)))):
                if isinstance(result, str):
                    raise InputError(
                        f"Cannot read {f'the photo at position {row}' if folder else paths[row]}: {result}."
                    )
                embeddings[row] = result
                advance(1)
        return embeddings


class Embedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OnPhotos):
    """A scikit-learn transformer from photos to the embeddings of a recipe's pretrained encoder.

    `X` is a sequence of paths, PIL images, arrays of `uint8` (height by width by 3) or the bytes of files. Each photo
    is embedded once, however many folds and clones ask for it.

    Args:
        recipe: The name of a recipe, a file or a `Recipe`.
        device: `auto`, `cpu`, `cuda`, `cuda:1` or `mps`.
        **settings (Any): Changes to the recipe, such as `image_size=224`. A grid search can set these too.
    """

    def fit(self, X: Iterable[Photo], y: object = None) -> Self:
        """Load the encoder. Nothing is learned from `X` or `y`."""
        self._start()
        self._n_features_out = self.encoder_.width
        return self

    def transform(self, X: Iterable[Photo]) -> np.ndarray:
        """The embeddings: `float32`, photos by columns. An unreadable photo raises `InputError`."""
        return self._embed(X)


class Classifier(ClassifierMixin, _OnPhotos):
    """A scikit-learn classifier that learns as `longleaf.train` does, without a run folder.

    It takes `X` and the parameters of `Embedder`. Unless the recipe tunes, each photo is embedded once over all folds.

    Attributes:
        classes_ (np.ndarray): The labels of `y`, in sorted order.
        metrics_ (dict): The scores that `train` reports, from photos that were held out with their relatives.
    """

    def fit(self, X: Iterable[Photo], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        """Learn from labelled photos. Unreadable ones are left out.

        Args:
            X: The photos.
            y: A label for each, of any type that can be a dictionary's key.
            groups: For each, the plant or plot that it belongs to. A group stays on one side of every inner split.
        """
        codes, classes = _encoded(y)
        names, recipe = [str(label) for label in classes], self._start()
        with self._as_files(X) as (paths, folder), tempfile.TemporaryDirectory(prefix="longleaf-") as scratch:
            ids = [""] * len(paths) if groups is None else as_ids([str(group) for group in groups])
            if not len(paths) == len(codes) == len(ids):
                raise InputError(f"X has {len(paths):,} photos, so y and any groups need as many values.")
            store = Store(budget_gb=recipe.cache_gb, folder=folder)
            collection = Collection.of(paths, labels=[names[code] for code in codes], groups=ids)
            collection, graph = scan(collection, self.encoder_.spec.views, store).without_thumbnails()
            split = split_as(recipe, clean_as(recipe, collection, graph.links), graph.links)
            if why := split.collection.why_dropped():
                remark(f"Not used: {why}.")
            pixels = PixelCache(paths, self.encoder_.spec.views, store, graph.fingerprints.digests)
            with checkpointed(Path(scratch), recipe, split.collection, pixels.digests) as checkpoint:
                device = choose_device(self.device)
                tuned = tune(self.encoder_, split, pixels, recipe, device, checkpoint)
                fitted = fit(graph, split, pixels, recipe, self.encoder_, device, checkpoint, tuned)
        self.classes_, self.metrics_, self._model = classes, fitted.metrics, fitted.model
        self._columns = pd.Index(names).get_indexer(list(fitted.model.train_counts))
        return self

    def predict_proba(self, X: Iterable[Photo]) -> np.ndarray:
        """Calibrated probabilities, photos by `classes_`, which take every class as equally common."""
        embeddings = torch.from_numpy(self._embed(X)).to(choose_device(self.device))
        rule = KINDS[self._model.kind].answer_rule([self._model])
        with torch.no_grad():
            scores = rule.scorer.to(embeddings.device)([embeddings])[0].cpu().numpy()
        probabilities = np.zeros((len(scores), len(self.classes_)))
        for row, of_photo in enumerate(scores):
            probabilities[row, self._columns] = rule.verdict([PhotoPrediction(row, scores=of_photo)]).probabilities
        return probabilities

    def predict(self, X: Iterable[Photo]) -> np.ndarray:
        """The likeliest of `classes_` for each photo."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write a model file, such as `model.safetensors`, for `longleaf.load` and the commands. Labels become text.

        Args:
            path: The file.
            overwrite: Replace a file there that an earlier `save` did not write.

        Returns:
            The file that was written.
        """
        check_is_fitted(self)
        target = Path(path).expanduser()
        with (
            writing_to(target.parent, [target.name], command="save", overwrite=overwrite) as outputs,
            outputs.writing(target.name) as file,
        ):
            save_model(self._model, file)
        return Path(outputs.kept_as.get(target.name, target))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model") and self._model.encoder is self.encoder_  # not after a `fit` that failed


def _photos_of(X: Any) -> list[Any]:
    """Also from a table of one column, as a `ColumnTransformer` passes it."""
    if isinstance(X, str | os.PathLike | Image.Image | bytes) or not isinstance(X, Iterable):
        raise InputError("X is a sequence of photos. For one photo give a list, and for a folder use longleaf.train.")
    if isinstance(X, pd.DataFrame | np.ndarray) and X.ndim == 2:
        if X.shape[1] != 1:
            raise InputError(f"X needs one column, of paths or pictures, and has {X.shape[1]:,}.")
        return list(np.asarray(X)[:, 0])
    return list(X)


def _encoded(y: Iterable[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Each label's position among the classes, and those, sorted as scikit-learn's scorers expect."""
    labels = pd.Series(np.ravel(y) if isinstance(y, np.ndarray | pd.DataFrame) else list(y))
    if labels.isna().any():
        raise InputError(f"y has no label at position {labels.isna().argmax()}.")
    try:
        classes = sorted(labels.unique())
    except TypeError:  # they have no order
        classes = sorted(labels.unique(), key=str)
    if len({str(label).strip() for label in classes} - {""}) < len(classes):
        raise InputError("The labels in y must differ as text too, and none may be empty.")
    position = {label: number for number, label in enumerate(classes)}
    return np.array([position[label] for label in labels], int), pd.Series(classes).to_numpy()


def _as_file(photo: Photo, folder: Path, size: int) -> str:
    if not isinstance(photo, HeldPhoto):
        return os.path.abspath(os.path.expanduser(photo))
    content = io.BytesIO()
    if isinstance(photo, np.ndarray | Image.Image):
        with suppress(UnreadablePhoto):  # the empty file then is unreadable in its turn
            upright(Image.fromarray(photo) if isinstance(photo, np.ndarray) else photo, size).save(content, "BMP")
    else:
        content.write(photo)
    file = folder / hashlib.sha256(content.getbuffer()).hexdigest()
    file.write_bytes(content.getbuffer())
    return str(file)


@cache
def _process_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="longleaf-", ignore_cleanup_errors=True)

"""`longleaf update`."""

import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from longleaf.collection import Collection, Columns, Data, PixelCache, read_collection
from longleaf.collection.copies.sets import among
from longleaf.collection.names import as_known_names, known_class
from longleaf.collection.scan import scan
from longleaf.collection.tables.read import as_sources
from longleaf.encoding import Embedder
from longleaf.encoding.device import choose_device
from longleaf.errors import InputError, counted, listed, unknown_name
from longleaf.files import PathLike
from longleaf.jobs.keywords import TableOptions, columns_and_settings
from longleaf.jobs.runs import RUN_FILES, Run, check_run_folder, write_run
from longleaf.jobs.splits import clean_as, split_as
from longleaf.models.file import load_model, model_path
from longleaf.outputs import Outputs, locked
from longleaf.recipes import Recipe
from longleaf.store import Store
from longleaf.training import Callback, learn
from longleaf.training.unnamed import embed_unnamed, read_unnamed
from longleaf.updating.classes import Renames, read_renames, without_classes
from longleaf.updating.merge import Merged, merge
from longleaf.updating.stored import stored_photos, stored_recipe

_PILE_FORGOTTEN = "The earlier run also learned from unlabelled photos. To do so again, give them with --unlabelled."


def update(
    run: PathLike,
    data: Data | Iterable[Data] = (),
    out: PathLike | None = None,
    *,
    rename: Renames = (),
    drop: Iterable[str] | str = (),
    unlabelled: Data | Iterable[Data] = (),
    closed_list: bool | None = None,
    device: str = "auto",
    overwrite: bool = False,
    callback: Callback | None = None,
    **options: Unpack[TableOptions],
) -> Run:
    """Add photos and classes to a run, or correct its labels, and write the result as a new run in `out`.

    Nothing is tuned, and the run's own photos need not be on disk. `rename` is `{"old": "new"}` or texts `old=new`;
    onto a class that exists, it merges the two. It and `drop` apply to the run's photos and to `data` alike.
    `unlabelled` are photos without names, from which the model learns too. A run does not keep them.
    """
    began, sources = time.perf_counter(), as_sources(data)
    columns, unknown = columns_and_settings(options)
    for name in unknown:
        raise unknown_name("option", name, sorted(TableOptions.__optional_keys__))
    if out is None:
        raise InputError("Give out, the folder for the new run.")
    origin, folder, hardware = model_path(run).parent, Path(out).expanduser(), choose_device(device)
    if folder.resolve() == origin.resolve():
        raise InputError(f"update leaves {origin} as it is. Choose another --out.")
    with locked(folder):
        check_run_folder(folder, resume=False, overwrite=overwrite)
        model = load_model(run)
        recipe, classes = stored_recipe(model).inheriting(closed_list=closed_list), list(model.train_counts)
        new = _read_new(sources, columns, recipe, classes)
        pile = read_unnamed(unlabelled, columns)
        names = list(dict.fromkeys([*classes, *(new.class_sizes() if new else ())]))
        renames = read_renames(rename, names)
        dropped = [known_class(name, names) for name in ([drop] if isinstance(drop, str) else drop)]
        outputs = Outputs(folder, "update", overwrite=overwrite)
        outputs.reserve(RUN_FILES, inputs=[*sources, *(new.sources if new else ())])

        store = Store(budget_gb=recipe.cache_gb)
        embedder = Embedder(model.encoder, hardware, store)
        old = stored_photos(origin, model, embedder)
        merged = Merged(replace(old, collection=without_classes(old.collection, dropped).relabelled(renames)), 0, 0)
        if new:
            cache = PixelCache(new.paths.tolist(), model.encoder.spec.views, store)
            scanned = scan(without_classes(new, dropped).relabelled(renames), cache)
            merged = merge(merged.photos, scanned, cache, embedder)
        photos = merged.photos
        collection = clean_as(recipe, photos.collection, photos.links)
        collection = collection.with_remarks([_what_changed(origin, merged, collection, classes, renames)])
        if not pile and not among(model.fingerprints.digests, old.fingerprints.digests).all():
            collection = collection.with_remarks([_PILE_FORGOTTEN])
        split = split_as(recipe, collection, photos.links)
        unnamed = embed_unnamed(pile, photos, split, embedder)
        seconds = time.perf_counter() - began
        fitted = learn(
            photos, split, recipe, model.encoder, hardware, unnamed=unnamed, seconds=seconds, callback=callback
        )
        fitted.metrics["seconds"]["total"] = time.perf_counter() - began
        return write_run(outputs, fitted, title=folder.resolve().name)


def _read_new(sources: list[Data], columns: Columns, recipe: Recipe, classes: list[str]) -> Collection | None:
    if not sources:
        return None
    new = read_collection(sources, columns, merge_names=recipe.merge_names)
    return new.relabelled(as_known_names(set(new.labels), classes)) if recipe.merge_names else new


def _what_changed(
    origin: Path, merged: Merged, collection: Collection, before: list[str], renames: dict[str, str]
) -> str:
    now, kept = collection.class_sizes(), {renames.get(name, name) for name in before}
    changes = [f"{counted(merged.added, 'photo')} added", f"{counted(merged.corrected, 'label')} corrected"]
    lists = {
        "new": [name for name in now if name not in kept],
        "renamed": list(renames),
        "gone": sorted(kept - now.keys()),
    }
    changes += [f"{word}: {listed(names)}" for word, names in lists.items() if names]
    return f"Updated from {origin.resolve().name}: {'; '.join(changes)}."

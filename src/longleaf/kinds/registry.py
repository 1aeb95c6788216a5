"""The kinds that there are, and finding the one for a collection or a model file."""

from collections.abc import Sequence
from typing import Any

from longleaf.collection import Collection
from longleaf.errors import InputError, listed
from longleaf.kinds.kind import Kind
from longleaf.kinds.one_name import OneName
from longleaf.model.model_file import SavedModel, read_model
from longleaf.model.predictor import Predictor
from longleaf.recipes import Recipe
from longleaf.storage.files import PathLike

KINDS: dict[str, Kind] = {kind.name: kind for kind in [OneName()]}


def kind_for(collection: Collection, recipe: Recipe) -> Kind:
    """The last that takes it. One name a photo takes any."""
    return next(kind for kind in reversed(KINDS.values()) if kind.takes(collection, recipe))


def load_model(source: PathLike) -> SavedModel:
    """From a model file or its run folder."""
    return read_model(source, {name: kind.calibration_type for name, kind in KINDS.items()})


def predictor_of(members: Sequence[SavedModel], **options: Any) -> Predictor:
    """`options` are those of `longleaf.load`."""
    if len(kinds := {member.kind for member in members}) > 1:
        raise InputError(f"The models of an ensemble must be of one kind, not {listed(sorted(kinds))}.")
    running = {name: options.pop(name) for name in ("device", "pool_photos", "cache_gb") if name in options}
    return Predictor(members, KINDS[members[0].kind].answer_rule(members, **options), **running)

"""How likely each class is before the photo is seen: `--prior` and `--only`."""

import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from longleaf.collection.names import as_known_names
from longleaf.collection.tables.lists import read_names, read_shares
from longleaf.errors import InputError, counted, listed
from longleaf.files import PathLike
from longleaf.progress import remark

Prior: TypeAlias = PathLike | Mapping[str, float] | None
Only: TypeAlias = PathLike | Iterable[str] | None


def read_prior(prior: Prior, only: Only, train_counts: Mapping[str, int]) -> tuple[np.ndarray | None, np.ndarray]:
    """The log-prior, or None for the model's own; and which classes may be answered."""
    classes, allowed = list(train_counts), np.ones(len(train_counts), bool)
    if only is not None:
        names = read_names(only, classes) if isinstance(only, str | os.PathLike) else only
        allowed = _by_class(dict.fromkeys(names, 1), classes, "--only") > 0
    if prior is None:
        return None, allowed
    if isinstance(prior, str) and (word := prior.strip().lower()) in ("even", "train"):
        prior = train_counts if word == "train" else dict.fromkeys(classes, 1)
    counts = _by_class(prior if isinstance(prior, Mapping) else read_shares(prior), classes, "--prior")
    if missing := [classes[i] for i in np.flatnonzero(np.isnan(counts) & allowed)]:
        raise InputError(f"--prior has no count for {listed(missing)}. Give each class one; 0 rules a class out.")
    allowed &= counts > 0
    if not allowed.any():
        raise InputError("--prior leaves no class to answer with: every count that matters is 0.")
    return np.log(np.where(allowed, counts, 1)), allowed


def _by_class(values: Mapping[str, float], classes: list[str], option: str) -> np.ndarray:
    """A value for each class, and NaN for those not named."""
    if not all(0 <= value < np.inf for value in values.values()):
        raise InputError(f"The counts of {option} must be numbers of 0 or more.")
    spelled, known = as_known_names(map(str, values), classes), set(classes)
    matched = {spelled[str(name)]: value for name, value in values.items()}
    strangers = [name for name in matched if name not in known]
    if len(strangers) == len(matched):
        raise InputError(f"{option} names none of the model's classes, which are {listed(classes)}.")
    if strangers:
        remark(f"The model does not know {counted(len(strangers), 'name')} in {option}: {listed(strangers)}.")
    return np.array([matched.get(name, np.nan) for name in classes], float)

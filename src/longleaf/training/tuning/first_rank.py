"""Tuning on genus or family first, so that a rare species gains from the photos of its whole taxon."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from longleaf.collection import Collection
from longleaf.errors import InputError
from longleaf.estimators.losses import Loss

SHARE_OF_STEPS = 1 / 3


def taxon_numbers(collection: Collection, classes: Iterable[str], rank: str) -> np.ndarray | None:
    """For each class, the number of its genus or family. A class without one stands alone."""
    if rank == "none":
        return None
    names = collection.taxonomy().get(rank)
    if not names:
        raise InputError(f'first_rank = "{rank}" needs a table that names each photo\'s {rank} in a column {rank}.')
    taxa = [f"taxon {names[label]}" if label in names else f"class {label}" for label in classes]
    numbers = np.unique(taxa, return_inverse=True)[1]
    if not numbers.any():
        raise InputError(f'first_rank = "{rank}" cannot apply: all classes are of one {rank}.')
    return numbers


def check_first_rank(collection: Collection, rank: str) -> None:
    taxon_numbers(collection, collection.class_sizes(), rank)


def by_taxon(loss: Loss, taxa: Tensor) -> Loss:
    """The same loss, but to mistake a class for another of its taxon costs nothing."""
    count = int(taxa.max()) + 1

    def summed(shares: Tensor) -> Tensor:
        return shares.new_zeros(*shares.shape[:-1], count).index_add(-1, taxa, shares)

    def coarse(logits: Tensor, targets: Tensor, prior: Tensor) -> Tensor:
        tiniest = torch.finfo(logits.dtype).tiny
        return loss(summed(logits.softmax(1)).clamp_min(tiniest).log(), taxa[targets], summed(prior))

    return coarse

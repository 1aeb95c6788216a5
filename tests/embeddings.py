"""Made-up embeddings, for tests on arrays alone."""

import numpy as np

from longleaf.collection import deal_folds
from longleaf.estimators import Scaling
from longleaf.estimators.cross_validation import Folds, Refit


def long_tail(sizes, seed=0, width=300, apart=0.3):
    """Training embeddings and targets, and 200 new photos of each class. A few directions hold most of the noise."""
    rng = np.random.default_rng(seed)
    means, nuisance = apart * rng.normal(size=(len(sizes), width)), 0.7 * rng.normal(size=(20, width))

    def photos(counts):
        targets = np.repeat(np.arange(len(counts)), counts)
        noise = rng.normal(size=(len(targets), width)) + rng.normal(size=(len(targets), 20)) @ nuisance
        return (means[targets] + noise).astype(np.float32), targets

    return *photos(sizes), *photos([200] * len(sizes))


def dealt(embeddings, targets, groups=None):
    numbers = deal_folds(targets, np.arange(len(targets)) if groups is None else groups, 10)
    folds = Folds(embeddings=embeddings, targets=targets, weights=np.ones(len(targets)), numbers=numbers)
    return Refit(scaling=Scaling.of(embeddings, targets)), folds

"""How well `--must-find` did on labelled photos."""

import numpy as np

from longleaf.evaluation.metrics import wilson
from longleaf.evaluation.results import Found, MustFindScores
from longleaf.inference.must_find import MustFind


def must_find_scores(must_find: MustFind, targets: np.ndarray, flagged: np.ndarray) -> MustFindScores:
    """From the true class of each photo or observation, and a mask of those that were flagged."""
    wanted, places = must_find.wanted[targets], np.flatnonzero(must_find.wanted)
    return MustFindScores(
        wanted_recall=must_find.recall,
        **_found(flagged[wanted]),
        per_class={
            name: _found(flagged[targets == place]) for name, place in zip(must_find.classes, places, strict=True)
        },
        flagged=_share(flagged),
        cleared=_share(~flagged[~wanted]),
        note=must_find.caveat,
    )


def _found(flagged: np.ndarray) -> Found:
    count, hits = len(flagged), int(flagged.sum())
    return Found(
        support=count,
        missed=count - hits,
        found=_share(flagged),
        found_interval=wilson(hits / count, count) if count else None,
    )


def _share(mask: np.ndarray) -> float | None:
    return float(mask.mean()) if len(mask) else None

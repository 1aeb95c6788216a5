"""How far probabilities, statuses and candidate lists can be trusted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from longleaf.evaluation.metrics import band_masks
from longleaf.evaluation.results import Trust
from longleaf.kinds.one_name.verdicts import CLASS_RANK, ConformalPredictor
from longleaf.model.answers import Verdict

_BINS, _STEPS = 10, 20


class CheckedVerdict(NamedTuple):
    """One verdict, set against the truth."""

    target: int
    probability: float
    right: bool
    status: str
    covered: bool
    length: int
    sure_rank: str
    right_at_rank: bool


def check_verdict(target: int, verdict: Verdict, conformal: ConformalPredictor) -> CheckedVerdict:
    answer, label = verdict.candidates[0], conformal.classes[target]
    true_name = label if verdict.sure_rank == CLASS_RANK else conformal.taxonomy.get(verdict.sure_rank, {}).get(label)
    return CheckedVerdict(
        target,
        float(verdict.probabilities[answer]),
        answer == target,
        verdict.status,
        target in verdict.candidates,
        len(verdict.candidates),
        verdict.sure_rank,
        verdict.sure_name == true_name,
    )


def trust_scores(
    outcomes: Sequence[CheckedVerdict],
    train_counts: Mapping[str, int],
    conformal: ConformalPredictor,
    *,
    even: bool = False,
) -> Trust | None:
    """With `even`, every class counts the same, as the default probabilities assume. Else every photo does."""
    if not outcomes:
        return None
    rows = pd.DataFrame(outcomes)
    weights = 1 / np.bincount(rows["target"])[rows["target"]] if even else np.ones(len(rows))
    rows = rows.assign(weight=weights / weights.sum(), known=rows["status"] != "unknown")
    reliability = [
        _means(part, probability="probability", accuracy="right")
        for _, part in rows.groupby((rows["probability"] * _BINS).astype(int).clip(upper=_BINS - 1))
    ]
    lists = {"coverage": "covered", "list_length": "length", "not_unknown": "known"}
    overall = _means(rows, **lists)
    bands = band_masks(np.array(list(train_counts.values())))
    return {
        "classes_even": even,
        "wanted_coverage": conformal.coverage,
        "note": conformal.caveat,
        "support": len(rows),
        "coverage": overall["coverage"],
        "list_length": overall["list_length"],
        "not_unknown": overall["not_unknown"],
        "calibration_error": sum(part["share"] * abs(part["probability"] - part["accuracy"]) for part in reliability),
        "reliability": reliability,
        "answered": _answered(rows),
        "statuses": {
            status: _means(part, accuracy="right", coverage="covered") for status, part in rows.groupby("status")
        },
        "bands": {
            band: _means(part, **lists) for band, mask in bands.items() if len(part := rows[mask[rows["target"]]])
        },
        "sure_ranks": {
            rank: _means(part, accuracy="right_at_rank") for rank, part in rows.groupby("sure_rank") if rank
        },
    }


def _means(rows: pd.DataFrame, **columns: str) -> dict[str, float]:
    means = {name: float(np.average(rows[column], weights=rows["weight"])) for name, column in columns.items()}
    return {"support": len(rows), "share": float(rows["weight"].sum()), **means}


def _answered(rows: pd.DataFrame) -> list[dict[str, float]]:
    """Accuracy against the share answered, if the known photos with the highest probability are answered first."""
    ordered = rows.sort_values(["known", "probability"], ascending=False)
    ends = np.unique(np.linspace(0, len(rows), _STEPS + 1).round().astype(int).clip(1))
    return [_means(ordered[:end], accuracy="right") for end in ends]

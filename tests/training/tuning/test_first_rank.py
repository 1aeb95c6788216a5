import numpy as np
import pandas as pd
import pytest
import torch
from conftest import TINY

import longleaf
from longleaf.estimators.losses import cross_entropy
from longleaf.training.tuning.first_rank import by_taxon


def table(photos, **genus):
    paths = sorted(photos.glob("*/*.jpg"))
    labels = [path.parent.name for path in paths]
    return pd.DataFrame({"path": map(str, paths), "label": labels, "genus": [genus.get(name, "") for name in labels]})


def test_a_mistake_within_the_taxon_costs_nothing():
    loss, prior = by_taxon(cross_entropy, torch.tensor([0, 0, 1])), torch.ones(3) / 3
    logits = torch.tensor([[0.1, 0.7, 0.2]]).log()
    costs = [loss(logits, torch.tensor([target]), prior).item() for target in range(3)]
    assert costs == pytest.approx(-np.log([0.8, 0.8, 0.2]))
    assert loss(1000 * logits, torch.tensor([2]), prior).isfinite()


def test_the_first_third_of_tuning_asks_for_the_genus(photos, tmp_path):
    asked = []

    def noting(logits, targets, prior):
        asked.append((logits.shape[1], len(prior), round(prior.sum().item(), 4)))
        return cross_entropy(logits, targets, prior)

    data = table(photos, red="Warm", green="warm")  # blue has none, and stands alone
    run = longleaf.train(data, tmp_path, first_rank="genus", loss=noting, epochs=3, **TINY)
    third = run.metrics["steps"] // 3
    assert asked == [(2, 2, 1)] * third + [(3, 3, 1)] * 2 * third


@pytest.mark.parametrize(
    ("rank", "genus", "message"),
    [
        ("family", {"red": "Warm"}, "in a column family"),
        ("genus", dict.fromkeys(["red", "green", "blue"], "Colour"), "all classes are of one genus"),
    ],
)
def test_a_rank_that_cannot_help_is_refused(photos, tmp_path, rank, genus, message):
    with pytest.raises(longleaf.InputError, match=message):
        longleaf.train(table(photos, **genus), tmp_path, first_rank=rank, **TINY)
    with pytest.raises(longleaf.InputError, match=message):
        longleaf.compare(table(photos, **genus), tmp_path, arms=[f"first_rank={rank}"], **TINY)
    assert not (tmp_path / "runs").exists()  # before the first arm's hours are spent

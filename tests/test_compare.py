import numpy as np
import pandas as pd
import pytest
from conftest import TINY

import longleaf
from longleaf.comparison import make_arms

QUICK = {"epochs": 3, "classifier_retraining": "none", **TINY}


def splits(folder):
    results = pd.read_csv(folder / "results.csv")
    return results, {(row.arm, row.trial): pd.read_csv(folder / row.run / "split.csv") for row in results.itertuples()}


def test_folds_are_shared_and_test_each_photo_once(photos, tmp_path):
    summary = longleaf.compare(photos, tmp_path, strategies=["natural", "ymuft"], folds=2, equal_steps=True, **QUICK)
    results, tables = splits(tmp_path)
    assert all(tables["natural", trial].equals(tables["ymuft", trial]) for trial in summary["trials"])
    tested = pd.concat(tables["ymuft", trial].query("split == 'test'") for trial in summary["trials"])
    assert len(tested) == tested["path"].nunique() == 51
    assert (results.groupby("trial")["steps"].nunique() == 1).all()
    means = results.groupby("arm")["macro_f1"].mean()
    assert summary["arms"]["ymuft"]["against_first"]["macro_f1"]["difference"] == pytest.approx(
        means["ymuft"] - means["natural"]
    )
    assert "Paired differences" in (tmp_path / "report.html").read_text()


def test_finished_runs_are_reused_but_not_after_a_change(photos, new_photos, tmp_path):
    def compare(keep):
        def own(labels, epochs, seed):
            return [np.flatnonzero(labels >= keep)]

        longleaf.compare(photos, tmp_path, strategies=["natural", own], test=new_photos, seeds=1, **QUICK)
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/model.safetensors")}

    first = compare(0)
    assert all(
        table.query("split == 'test'")["path"].str.startswith(str(new_photos)).all()
        for table in splits(tmp_path)[1].values()
    )
    next(tmp_path.glob("runs/own*/answers.json")).unlink()  # as after an interruption
    second = compare(0)
    assert [path.parent.name[:3] for path in first if first[path] != second[path]] == ["own"]
    third = compare(1)
    assert len(third) == 3 and second.items() <= third.items()


def test_a_test_collection_of_training_photos_is_refused(photos, tmp_path):
    with pytest.raises(longleaf.InputError, match="copy of a training photo"):
        longleaf.compare(photos, tmp_path, strategies=["natural", "balanced"], test=photos, **QUICK)


def test_arms():
    arms = make_arms([], ["natural", "ymuft"], ["focal"], ["loss=logit-adjusted,tau=0.5"], {"epochs": 7})
    assert [arm.name for arm in arms] == ["natural", "ymuft", "loss=logit-adjusted, tau=0.5"]
    assert [(arm.recipe.loss, arm.recipe.epochs) for arm in arms] == [("focal", 7), ("focal", 7), ("logit-adjusted", 7)]
    assert {arm.recipe.epochs for arm in make_arms(["plantclef-paper", "ymuft-paper"], [], [], [], {})} == {30}
    with pytest.raises(longleaf.InputError, match="two arms"):
        make_arms(["fast"], [], [], [], {})

import numpy as np
import pandas as pd
import pytest
from conftest import TINY

import longleaf
from longleaf.evaluation.paired import Outcome, paired_differences
from longleaf.recipes.arms import made_fair, make_arms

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


def test_an_arm_with_another_backbone_is_set_against_photos_of_its_size():
    arms = make_arms([], [], [], ["backbone=resnet18"], {})
    assert [arm.recipe.image_size for arm in arms] == [224, 224]
    arms = make_arms([], [], [], ["backbone=resnet18,image_size=96"], {})
    assert [arm.recipe.image_size for arm in arms] == [280, 96]


HEAD_OFF = {"even_prior": False, "classifier_retraining": "none", "discriminant_share": 0}


@pytest.mark.parametrize(
    ("recipes", "strategies", "losses", "settings", "turned_off"),
    [
        ([], ["natural", "ymuft"], [], {}, HEAD_OFF | {"loss": "cross-entropy"}),
        ([], ["natural", "ymuft"], ["focal"], {}, HEAD_OFF),
        ([], [], ["focal", "cross-entropy"], {}, HEAD_OFF),
        (
            ["fast"],
            [],
            ["focal", "cross-entropy"],
            {"even_prior": True},
            {"classifier_retraining": "none", "discriminant_share": 0},
        ),
        ([], [], ["focal", "cross-entropy"], {"classifier_retraining": "balanced", "discriminant_share": 1}, None),
        (["fast", "default"], ["natural", "ymuft"], [], {}, None),
    ],
)
def test_what_would_hide_a_strategy_or_loss_is_off_unless_chosen(recipes, strategies, losses, settings, turned_off):
    arms, changed = made_fair(make_arms(recipes, strategies, losses, [], settings))
    assert changed == (turned_off or {"even_prior": False})
    assert all((changed | settings).items() <= arm.recipe.settings().items() for arm in arms)


def test_a_setting_in_the_users_recipe_file_stands(tmp_path):
    (tmp_path / "own.toml").write_text('even_prior = true\nclassifier_retraining = "logit-adjusted"')
    arms, changed = made_fair(make_arms([tmp_path / "own.toml"], [], ["focal", "cross-entropy"], [], {}))
    assert changed == {"discriminant_share": 0}
    assert all(arm.recipe.even_prior for arm in arms)


def test_photos_that_all_agree_leave_an_interval_as_wide_as_they_are_few():
    def margins(truth, units):
        runs = [Outcome(np.arange(len(truth)), truth, truth)] * 3
        return {
            name: gap["interval"][1] for name, gap in paired_differences(runs, runs, np.array([99, 5]), units).items()
        }

    assert margins(np.repeat([0, 1], 3), np.arange(6)) == pytest.approx(
        {"macro_f1": 0.39, "accuracy": 0.39, "few_f1": 0.56}, abs=0.01
    )
    assert margins(np.repeat([0, 1], 300), np.arange(600))["macro_f1"] < 0.01
    assert margins(np.repeat([0, 1], 300), np.arange(600) // 100)["accuracy"] == pytest.approx(0.39, abs=0.01)
    assert margins(np.repeat([0, 1], [598, 2]), np.arange(600))["macro_f1"] > 0.3

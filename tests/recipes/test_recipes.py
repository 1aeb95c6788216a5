from dataclasses import fields

import pytest

from longleaf import InputError, load_recipe
from longleaf.collection import Columns
from longleaf.recipes import RECIPES, Recipe
from longleaf.recipes.loading import settings_toml
from longleaf.recipes.resolve import Backbone, resolve
from longleaf.recipes.settings import Settings
from longleaf.workflows.arguments import TableOptions


@pytest.mark.parametrize("name", RECIPES)
def test_a_written_recipe_reads_back(name, tmp_path):
    recipe = resolve(load_recipe(name, seed=3), Backbone())
    (tmp_path / "r.toml").write_text(settings_toml(recipe.settings()))
    assert resolve(load_recipe(tmp_path / "r.toml"), Backbone()).settings() == recipe.settings()


def test_flags_override_a_file_which_overrides_its_base(tmp_path):
    text = 'base = "Fast"\nImage-Size = 64\nepochs = 9\nstrategy = "Min_Threshold"\nweights = "w.pth"\n'
    (tmp_path / "r.toml").write_text(text, encoding="utf-8-sig")
    recipe = load_recipe(tmp_path / "r.toml", epochs=2)
    assert (recipe.optimiser, recipe.image_size, recipe.epochs, recipe.strategy) == ("lbfgs", 64, 2, "min-threshold")
    assert recipe.weights == str(tmp_path / "w.pth")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epohcs = 3", "'epohcs'. Did you mean 'epochs'"),
        ("", "no setting"),
        ("epochs = 0", "epochs = 0"),
        ("epochs = true", "epochs cannot be true"),
        ("epochs = 2.5", "epochs = 2.5"),
        ("learning_rate = nan", "learning_rate"),
        ('loss = "focl"', "Did you mean 'focal'"),
        ("loss = 3", "loss = 3"),
        ("epochs: 3", "line 1"),
        ('base = "quick"', "Unknown recipe 'quick'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "r.toml")


@pytest.mark.parametrize(
    ("name", "settings", "backbone", "message"),
    [
        ("fast", {"learning_rate": 0.1}, Backbone(), "learning_rate = 0.1 cannot apply: this recipe does not tune"),
        ("fast", {"epochs": 9}, Backbone(), "epochs = 9 cannot apply"),
        ("default", {"gamma": 0.1}, Backbone(), "for the strategy smoothed"),
        ("default", {"weights": "random", "tuned_share": 0.5}, Backbone(), "trained whole"),
        ("accurate", {"tuning_scale": 0.6}, Backbone(False, False), "not a plain vision transformer"),
        ("plantclef-paper", {"learn_held_out": True}, Backbone(False, False), "needs classifier_retraining"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(name, settings, backbone, message):
    with pytest.raises(InputError, match=message):
        resolve(load_recipe(name, **settings), backbone)


def test_the_default_tunes_once_something_asks_for_it():
    for settings in ({"epochs": 4}, {"strategy": "ymuft"}, {"backbone": "resnet18"}, {"optimiser": "adamw"}):
        assert resolve(load_recipe(**settings), Backbone()).tunes


def test_a_usual_value_or_one_that_turns_something_off_changes_nothing():
    usual = resolve(load_recipe(), Backbone()).settings()
    for name, value in [*Recipe().settings().items(), *usual.items()]:
        assert resolve(load_recipe(**{name: value}), Backbone()).settings() == usual


@pytest.mark.parametrize(
    ("name", "settings", "size"),
    [
        ("default", {"strategy": "ymuft"}, 280),
        ("default", {"backbone": "swin_tiny_patch4_window7_224"}, 224),
        ("default", {"backbone": "resnet18", "image_size": 280}, 280),
        ("ymuft-paper", {"backbone": "resnet18"}, 128),
    ],
)
def test_another_backbone_does_not_inherit_the_defaults_large_photos(name, settings, size):
    assert load_recipe(name, **settings).image_size == size


def test_every_setting_is_a_typed_keyword():
    assert Settings.__optional_keys__ == Recipe.model_fields.keys()
    assert TableOptions.__optional_keys__ == {field.name for field in fields(Columns)}

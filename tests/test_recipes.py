import pytest

from longleaf import InputError, load_recipe
from longleaf.recipes import RECIPES, recipe_toml


@pytest.mark.parametrize("name", RECIPES)
def test_a_written_recipe_reads_back(name, tmp_path):
    (tmp_path / "r.toml").write_text(recipe_toml(load_recipe(name, seed=3)))
    assert load_recipe(tmp_path / "r.toml") == load_recipe(name, seed=3)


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
        ('optimiser = "lbfgs"', "tuned_share = 0"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "r.toml")

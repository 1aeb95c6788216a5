import errno
import itertools
import json
import shutil
import time
from functools import partial

import pytest
from conftest import CNN, TINY, TINY_FLAGS, command, draw, same_weights
from forking import Forked
from safetensors.torch import save_file

import longleaf
from longleaf.cli import main
from longleaf.encoding.backbones.build import create_backbone
from longleaf.training import checkpoint, embed
from longleaf.training.tuning import tune


@pytest.fixture
def stop_at(monkeypatch):
    """Save at every chance, and have the disk fill up at a given save."""
    monkeypatch.setattr(checkpoint.Checkpoint, "due", lambda self: True)
    real, names = checkpoint.Checkpoint.save, []

    def stop_at(number):
        def save(self, name, state):
            names.append(name)
            if len(names) == number:
                raise OSError(errno.ENOSPC, "No space left on device")
            real(self, name, state)

        monkeypatch.setattr(checkpoint.Checkpoint, "save", save)
        return names

    return stop_at


@pytest.mark.parametrize(("kind", "save"), [("vit", 1), ("vit", 5), ("vit", 10), ("best", 4), ("fast", 3)])
def test_a_resumed_run_ends_with_the_model_of_an_unbroken_one(photos, tmp_path, stop_at, kind, save, monkeypatch):
    monkeypatch.setattr(embed, "_PHOTOS_A_STEP", 8)
    save_file(create_backbone("test_vit", 32).state_dict(), tmp_path / "w.safetensors")
    settings = {
        "vit": TINY | {"weights": tmp_path / "w.safetensors", "epochs": 2},
        "best": CNN
        | {"epochs": 2, "keep": "best", "strategy": "ymuft", "optimiser": "sgd", "classifier_retraining": "none"},
        "fast": TINY | {"recipe": "fast"},
    }[kind] | {"device": "cpu"}
    saves = stop_at(save)
    with pytest.raises(OSError, match="No space"):
        longleaf.train(photos, tmp_path / "broken", **settings)
    resumed = longleaf.train(photos, tmp_path / "broken", resume=True, **settings)
    both = len(saves)
    unbroken = longleaf.train(photos, tmp_path / "unbroken", **settings)
    assert both == len(saves) - both + 1  # only the work of the failed save was done twice
    assert same_weights(resumed, unbroken)
    assert resumed.metrics["curve"] == unbroken.metrics["curve"]
    assert [path.name for path in resumed.folder.glob(".*")] == [".longleaf-outputs"]


def test_changes_are_refused_by_name(photos, tmp_path, stop_at):
    data, run = shutil.copytree(photos, tmp_path / "data"), tmp_path / "run"
    stop_at(2)
    with pytest.raises(OSError, match="No space"):
        longleaf.train(data, run, **TINY)
    with pytest.raises(longleaf.InputError, match="--resume"):
        longleaf.train(data, run, **TINY)
    with pytest.raises(longleaf.InputError, match="epochs was 3 and is now 9"):
        longleaf.train(data, run, resume=True, epochs=9, **TINY)
    draw(999).save(data / "red/3.jpg")
    with pytest.raises(longleaf.InputError, match=r"another content: '.*3\.jpg'"):
        longleaf.train(data, run, resume=True, **TINY)
    (data / "red/3.jpg").unlink()
    with pytest.raises(longleaf.InputError, match=r"gone or unusable: '.*3\.jpg'"):
        longleaf.train(data, run, resume=True, **TINY)


def test_an_upgrade_or_a_change_of_speed_does_not_stop_a_resume(photos, tmp_path, stop_at):
    stop_at(2)
    with pytest.raises(OSError, match="No space"):
        longleaf.train(photos, tmp_path / "run", device="cpu", **TINY)
    identity = json.loads((file := tmp_path / "run" / checkpoint.IDENTITY_FILE).read_text())
    identity["settings"]["Longleaf's version"] = "0.1.0"  # as that release wrote it
    file.write_text(json.dumps(identity))
    resumed = longleaf.train(photos, tmp_path / "run", resume=True, device="cpu", cache_gb=0, **TINY)
    assert same_weights(resumed, longleaf.train(photos, tmp_path / "unbroken", device="cpu", **TINY))


def test_a_run_that_0_2_began_keeps_the_settings_of_its_time(photos, tmp_path, stop_at, monkeypatch):
    stop_at(2)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(tune, "spared_from_tuning", lambda split, recipe: split.collection.in_split("dropped"))
        longleaf.train(photos, tmp_path, discriminant_share=0.6, batch_size=8, **TINY)
    identity = json.loads((file := tmp_path / checkpoint.IDENTITY_FILE).read_text())
    del identity["format"], identity["settings"]["closed_list"]
    file.write_text(json.dumps(identity))
    metrics = longleaf.train(photos, tmp_path, resume=True, **TINY).metrics
    assert (metrics["recipe"]["discriminant_share"], metrics["steps"], metrics["photos_seen"]) == (0.6, 15, 120)


def test_a_run_that_0_3_began_keeps_the_recipe_of_its_time(photos, tmp_path, stop_at):
    stop_at(2)
    with pytest.raises(OSError, match="No space"):
        longleaf.train(photos, tmp_path, recipe="accurate", epochs=4, learning_rate=2e-4, **TINY)
    identity = json.loads((file := tmp_path / checkpoint.IDENTITY_FILE).read_text())
    del identity["settings"]["first_rank"], identity["settings"]["channel_block"]
    file.write_text(json.dumps(identity | {"format": 2}))
    recipe = longleaf.train(photos, tmp_path, recipe="accurate", resume=True).metrics["recipe"]
    assert (recipe["backbone"], recipe["epochs"], recipe["learning_rate"]) == ("test_vit", 4, 2e-4)


@pytest.mark.parametrize("recipe", ["fast", "accurate"])  # the one fails on its model, the other on its checkpoint
def test_a_disk_that_refuses_a_large_file_is_named_and_the_run_resumes(photos, tmp_path, recipe):
    resource = pytest.importorskip("resource")
    arguments = ["train", photos, "--out", tmp_path, "--recipe", recipe, *TINY_FLAGS]
    limited = command(*arguments, status=1, before=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (10**6,) * 2))
    assert "File too large" in limited.stderr
    assert not [path for path in tmp_path.rglob("*") if path.stat().st_size >= 10**6]
    command(*arguments, "--resume")
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "recipe.toml").stat().st_mode


def test_resuming_after_a_kill(photos, tmp_path):
    arguments = ["train", photos, "--out", tmp_path / "run", "--device", "cpu", *TINY_FLAGS]
    with Forked(__file__, *arguments) as process:
        process.until((tmp_path / "run/.checkpoint/tuning.pt").exists)
        process.kill()
    command(*arguments, "--resume")
    assert same_weights(tmp_path / "run", longleaf.train(photos, tmp_path / "unbroken", device="cpu", **TINY))


if __name__ == "__main__":  # the command, which saves after each of its first steps and then waits to be killed
    steps = itertools.count(1)
    checkpoint.Checkpoint.due = lambda _: next(steps) < 4 or time.sleep(300)
    main()

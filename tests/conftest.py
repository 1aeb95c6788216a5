"""Test photos are drawn here: a coloured patch, whose colour is the class, on a random grey background."""

import gc
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from forking import Forked
from hypothesis import settings
from PIL import Image
from safetensors.numpy import load_file

import longleaf

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime themselves
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in two processes
gc.set_threshold(100_000)  # at the usual 700, a tenth of the time goes into searching for garbage
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
FORMATS = ROOT / "tests" / "formats"
FORMAT_1 = FORMATS / "format-1.safetensors"
COLOURS = [(220, 30, 30), (30, 200, 30), (40, 60, 230), (230, 220, 30), (200, 40, 200)]
TINY = {"backbone": "test_vit", "weights": "random", "image_size": 32}
TINY_FLAGS = ["--backbone", "test_vit", "--weights", "random", "--image-size", "32"]
CNN = {"backbone": "test_resnet", "weights": "random", "image_size": 32}
SMALL = longleaf.load_recipe("fast").backbone
SIZES = {"red": 30, "green": 15, "blue": 6}


def draw(seed, colour=0, *, corner=None, side=96):
    rng = np.random.default_rng([seed, colour])
    grey = Image.fromarray(rng.integers(60, 200, (14, 14), np.uint8)).resize((side, side), Image.Resampling.BICUBIC)
    pixels, patch = np.array(grey.convert("RGB")), side * 3 // 8
    top, left = corner or rng.integers(0, side - patch, 2)
    pixels[top : top + patch, left : left + patch] = COLOURS[colour]
    return Image.fromarray(pixels)


def draw_folders(root, sizes, *, start=0):
    for colour, (name, count) in enumerate(sizes.items()):
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(start, start + count):
            draw(number, colour).save(root / name / f"{number}.jpg", quality=95)
    return root


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def pairs(table):
    return [(os.path.basename(path), label) for path, label in table.to_frame().itertuples(index=False)]


def put(path, *lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def command(*arguments, status=0, afresh=False, **options):
    """Run the real command, which must end with `status` and without a traceback. `afresh`, it imports all itself."""
    words = ["-m", "longleaf", *map(str, arguments)]
    if afresh:
        done = subprocess.run([sys.executable, *words], capture_output=True, encoding="utf-8", **options)
    else:
        with Forked(*words, **options) as process:
            done = subprocess.CompletedProcess(words, process.wait(), process.stdout, process.stderr)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def command_json(*arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


def torchrun(*arguments, afresh=False):
    """Start two processes on loopback as torchrun does, or `afresh` by torchrun itself. Gives what they print."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    if afresh:
        launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port", port]
        words = [sys.executable, *launch, *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, env=env, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout
    env |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    with (
        Forked(*arguments, env=env | {"RANK": "0", "LOCAL_RANK": "0"}) as first,
        Forked(*arguments, env=env | {"RANK": "1", "LOCAL_RANK": "1"}) as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0), first.stderr + second.stderr
        return first.stdout + second.stdout


def same_weights(first, second):
    one, other = (load_file(Path(run) / "model.safetensors") for run in (first, second))
    return all(np.array_equal(one[name], other[name], equal_nan=True) for name in one)


def lacking(what):
    """Skip for want of something that .ci/run provides. There it fails instead, so that no test drops out unseen."""
    (pytest.fail if os.environ.get("LONGLEAF_CI") else pytest.skip)(what)


def pretrained(name, size):
    from longleaf.encoding.backbones.build import create_backbone

    try:
        return create_backbone(name, size, "pretrained")
    except longleaf.InputError as error:
        lacking(str(error))


def pytest_collection_finish():
    gc.freeze()  # the imports have made a million objects that last


def pytest_collection_modifyitems(items):
    """The quick files come last, so that neither process waits long for the other at the end."""
    items.sort(key=lambda item: item.nodeid.startswith(("tests/collection", "tests/estimators", "tests/storage")))


@pytest.fixture(scope="session", autouse=True)
def own_pixel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LONGLEAF_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def seeded_weights():
    """Else a network with random weights would depend on which tests ran before."""
    import torch  # only once the variables above are set

    torch.manual_seed(0)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return draw_folders(tmp_path_factory.mktemp("photos"), SIZES)


@pytest.fixture(scope="session")
def new_photos(tmp_path_factory):
    return draw_folders(tmp_path_factory.mktemp("new"), dict.fromkeys(SIZES, 6), start=1000)


@pytest.fixture(scope="session")
def run(photos, tmp_path_factory):
    return longleaf.train(photos, tmp_path_factory.mktemp("run"), recipe="fast", **TINY)


@pytest.fixture(scope="module")
def sure_model(run):
    """It calls nothing unknown, so that the colour alone decides each answer."""
    from longleaf.workflows.loaded import as_predictor

    loaded = longleaf.load(run, closed_list=True, coverage=0.5)
    as_predictor(loaded).rule.conformal.knows_unknown, as_predictor(loaded).rule.conformal.ok_up_to = False, 99
    return loaded

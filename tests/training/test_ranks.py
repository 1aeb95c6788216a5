"""Two CPU processes on loopback. This file is also the script that torchrun starts."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY, TINY_FLAGS, torchrun

import longleaf
from longleaf.balance import STRATEGIES
from longleaf.training.tuning.loop import Tuner

# Without batch norm or augmentation, two processes must do just what one does.
PLAIN = TINY | {
    "head": "linear",
    "augmentation": "none",
    "optimiser": "sgd",
    "batch_size": 5,
    "epochs": 2,
    "device": "cpu",
}


def with_a_pass_of_one(labels, epochs, seed):
    return [np.arange(len(labels)), [3]]


CASES = {**{name: name for name in STRATEGIES}, "own": with_a_pass_of_one}


def test_the_command_runs_under_torchrun_and_one_process_writes(photos, tmp_path):
    printed = torchrun("-m", "longleaf", "train", photos, "--out", tmp_path, "--device", "cpu", "--json", *TINY_FLAGS)
    assert json.loads(printed)["macro_f1"] > 0.8
    assert len(list(tmp_path.iterdir())) == 8  # the run and the record of its files


def test_processes_share_each_pass_without_overlap(photos, tmp_path):
    torchrun(__file__, photos, tmp_path, afresh=True)
    for name, strategy in CASES.items():
        alone = longleaf.train(photos, tmp_path / f"{name}-alone", strategy=strategy, **PLAIN)
        shared = json.loads((tmp_path / name / "metrics.json").read_text())
        assert [point["loss"] for point in shared["curve"]] == pytest.approx(
            [point["loss"] for point in alone.metrics["curve"]], rel=0.01
        )
        assert sum(int((tmp_path / f"{name}-{rank}").read_text()) for rank in "01") == shared["photos_seen"] + (
            name == "own"
        )


if __name__ == "__main__":
    real_step, shown = Tuner._step, []
    Tuner._step = lambda self, replica, batch, pixels: (
        shown.append(len(pixels)),
        real_step(self, replica, batch, pixels),
    )
    for name, strategy in CASES.items():
        longleaf.train(sys.argv[1], Path(sys.argv[2]) / name, strategy=strategy, **PLAIN)
        Path(sys.argv[2], f"{name}-{os.environ['RANK']}").write_text(str(sum(shown)))
        shown.clear()

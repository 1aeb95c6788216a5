"""Cards, Macs, clusters and notebooks, each played by a mock."""

import os
import shutil
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from conftest import TINY

import longleaf
from longleaf import parallel, progress
from longleaf.encoding import device

CUDA, MPS = torch.device("cuda"), torch.device("mps")


@pytest.fixture
def cards(monkeypatch):
    """Two cards. PyTorch has no kernels for those in the returned set."""
    unsupported = set()

    def ones(_, device):
        if device.index in unsupported:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nmore")
        return torch.tensor(1)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(device, "_best_device", device._best_device.__wrapped__)
    return unsupported


def test_auto_passes_over_a_card_that_pytorch_cannot_run_on(cards, capsys):
    assert str(device.choose_device()) == "cuda:0"
    cards.add(0)
    assert str(device.choose_device()) == "cuda:1"
    cards.add(1)
    assert str(device.choose_device()) == "cpu"
    assert "no kernel image" in capsys.readouterr().err
    with pytest.raises(longleaf.InputError, match=r"cannot run on cuda:0.*no kernel image"):
        device.choose_device("cuda")


@pytest.mark.parametrize(
    ("built_with_cuda", "driver", "pointed_out"),
    [(False, "nvidia-smi.exe", True), (False, None, False), (True, "nvidia-smi.exe", False)],
)
def test_a_pytorch_without_cuda_beside_a_card_is_pointed_out(
    cards, monkeypatch, capsys, built_with_cuda, driver, pointed_out
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built_with_cuda)
    monkeypatch.setattr(shutil, "which", lambda _: driver)
    assert str(device.choose_device()) == "cpu"
    assert ("built without CUDA" in capsys.readouterr().err) == pointed_out


def test_under_torchrun_a_process_tries_only_its_own_card(cards, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert str(device.choose_device()) == str(device.choose_device("cuda")) == "cuda:1"


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16)])
def test_a_card_computes_in_its_own_half_precision(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert device.compute_dtype(CUDA) == dtype
    assert device.gradient_scaler(CUDA).is_enabled() == (dtype == torch.float16)


def test_tuning_in_float16_learns_and_skips_a_step_that_overflows(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(device, "compute_dtype", lambda _: torch.float16)
    monkeypatch.setattr(device, "_FIRST_LOSS_SCALE", 2.0**20)
    scales, update = [], torch.amp.GradScaler.update
    monkeypatch.setattr(torch.amp.GradScaler, "update", lambda self: (update(self), scales.append(self.get_scale())))
    run = longleaf.train(photos, tmp_path, device="cpu", epochs=6, **TINY)
    assert 1 < scales[-1] < 2.0**20
    assert run.metrics["curve"][-1]["loss"] < run.metrics["curve"][0]["loss"]


def test_mps_gets_plain_memory_and_full_precision(monkeypatch):
    monkeypatch.setattr(device, "copy_to", lambda values, _: torch.from_numpy(values))
    pixels = np.zeros((2, 8, 8, 3), np.uint8)
    assert device.to_device(pixels, MPS).is_contiguous()
    assert device.to_device(pixels, CUDA).is_contiguous(memory_format=torch.channels_last)
    assert device.compute_dtype(MPS) == torch.float32
    assert not device.gradient_scaler(MPS).is_enabled()


def test_with_plain_memory_no_batch_norm_sees_channels_last(photos, tmp_path, monkeypatch):
    layouts, batch_norm = set(), torch.batch_norm
    monkeypatch.setattr(torch, "channels_last", torch.contiguous_format)  # what `memory_format` gives on MPS
    monkeypatch.setattr(torch, "batch_norm", lambda x, *more: layouts.add(x.is_contiguous()) or batch_norm(x, *more))
    longleaf.train(photos, tmp_path, device="cpu", epochs=1, **TINY | {"backbone": "test_resnet"})
    assert layouts == {True}


def test_a_copy_to_a_card_does_not_wait(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin := MagicMock())
    device.copy_to(np.arange(3), CUDA)
    pin.return_value.to.assert_called_once_with(CUDA, non_blocking=True)


def test_the_private_questions_about_the_cpu_still_have_answers():
    assert {torch.cpu._is_avx512_bf16_supported(), torch.cpu._is_amx_tile_supported()} <= {True, False}


def test_threads_follow_the_cpus_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {4, 5, 6}, raising=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", set_threads := MagicMock())
    assert parallel.usable_cpus() == 3
    device.choose_device("cpu")
    set_threads.assert_called_once_with(3)


def test_a_notebook_gets_a_bar_of_plain_text(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_IN_NOTEBOOK", True)
    with progress.bar("Training", 10, done=2) as advance:
        advance(8)
    shown = capsys.readouterr().err
    assert "2/10" in shown and "10/10" in shown
    assert "\r" in shown and "\x1b" not in shown

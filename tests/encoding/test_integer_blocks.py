"""A transformer's blocks in ONNX Runtime, and the cache of their graphs."""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import get_ident
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from conftest import SMALL, draw, pretrained
from timm.models import VisionTransformer
from torch.nn import functional

import longleaf
from longleaf.encoding import EmbeddingEngine, device, integer_blocks, memory, new_encoder, precision
from longleaf.encoding.backbones.build import create_backbone
from longleaf.encoding.integer_blocks import IntegerBlock
from longleaf.encoding.precision import Runner, precision_of, quick_trunk
from longleaf.storage.store import Store

CPU = torch.device("cpu")
VIEWS = np.array([draw(number, number % 3, side=56) for number in range(6)])
PIXELS = device.to_device(VIEWS, CPU)


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    """An empty cache, on a CPU that computes in integers."""
    monkeypatch.setenv("LONGLEAF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(precision, "has_matrix_unit", lambda: False)
    return tmp_path / "cache"


def encoder_of(backbone, weights="pretrained"):
    return new_encoder(longleaf.load_recipe("fast", image_size=56, weights=weights), backbone).requires_grad_(False)


def random_encoder(**options):
    torch.manual_seed(0)
    shape = {"img_size": 56, "patch_size": 14, "embed_dim": 384, "depth": 2, "num_heads": 6}
    backbone = VisionTransformer(num_classes=0, dynamic_img_size=True, **shape | options)
    backbone.spec = create_backbone("test_vit", 32).spec
    for name, parameter in backbone.named_parameters():
        if name.endswith(("bias", "gamma")) or "norm" in name:  # or they would all be 0 or 1
            parameter.data += 0.1 * torch.randn_like(parameter)
    return encoder_of(backbone, "random")


def runner_of(encoder, budget_gb=0):
    return Runner(encoder, CPU, Store(budget_gb=budget_gb), encoder.fingerprint())


def in_integers(encoder):
    return sum(type(module) is IntegerBlock for module in encoder.modules())


def agreement(embeddings, exact):
    return functional.cosine_similarity(embeddings - exact.mean(0), exact - exact.mean(0)).min()


@pytest.mark.parametrize("largest", [63, 127])
def test_integers_keep_the_embeddings_of_dinov2_and_leave_the_encoder_as_it_is(monkeypatch, largest):
    largest = min(largest, integer_blocks._largest_weight(Store(budget_gb=0)))
    monkeypatch.setattr(integer_blocks, "_largest_weight", lambda _: largest)
    encoder = encoder_of(pretrained(SMALL, 56))
    before, runner = encoder.fingerprint(), runner_of(encoder)
    assert in_integers(runner._encoder) == 12
    assert agreement(runner(PIXELS), encoder(PIXELS)) > 0.9
    assert encoder.fingerprint() == before


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init_values": 0.5, "reg_tokens": 4, "no_embed_class": True},
        {"act_layer": "quick_gelu", "pre_norm": True},
        {"qkv_bias": False, "proj_bias": False, "class_token": False, "global_pool": "avg"},
    ],
)
def test_the_usual_kinds_of_transformer_run_in_integers_on_any_grid(options):
    encoder = random_encoder(**options)
    encoder.keep_frozen(copy.deepcopy(encoder.backbone.blocks[-1:]))
    encoder.frozen_blocks[0].mlp.fc2.weight *= 2
    runner = runner_of(encoder)
    assert in_integers(runner._encoder) == 3
    for pixels in (PIXELS, PIXELS[:, :, :28], PIXELS.repeat(1, 1, 1, 3)):
        assert agreement(runner(pixels), encoder(pixels)) > 0.99


@pytest.mark.parametrize(
    "options", [{"qk_norm": True}, {"scale_mlp_norm": True}, {"act_layer": "silu"}, {"embed_dim": 192}]
)
def test_other_transformers_stay_in_pytorch(options):
    encoder = random_encoder(**options)
    assert precision_of(encoder, CPU) == device.compute_dtype(CPU)
    assert agreement(runner_of(encoder)(PIXELS), encoder(PIXELS)) > 0.99


def test_integers_are_not_for_old_models_other_devices_or_a_matrix_unit(monkeypatch):
    encoder = random_encoder()
    assert precision_of(encoder, CPU) == torch.int8
    assert precision_of(encoder, torch.device("mps")) == torch.float32
    monkeypatch.setattr(device, "has_bf16", lambda _: True)
    with monkeypatch.context() as patch:
        patch.setattr(precision, "has_matrix_unit", lambda: True)
        assert precision_of(encoder, CPU) == torch.bfloat16
    encoder.spec = replace(encoder.spec, integers=False)
    assert precision_of(encoder, CPU) == torch.bfloat16


@pytest.mark.parametrize(
    ("capability", "bf16", "expected"),
    [
        ("AVX2", False, (torch.int8, torch.int8)),
        ("AVX512", True, (torch.bfloat16, torch.int8)),
        ("DEFAULT", False, (torch.float32, torch.float32)),
    ],
)
def test_a_stored_model_keeps_the_precision_that_it_was_fitted_in(monkeypatch, capability, bf16, expected):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(device, "has_bf16", lambda _: bf16)
    encoder = random_encoder()
    assert precision_of(encoder, CPU) == torch.int8
    before = encoder.fingerprint()
    encoder.spec = replace(encoder.spec, on_any_cpu=False)
    assert encoder.fingerprint() == before
    for encoder.backbone.embed_dim, dtype in zip((384, 768), expected, strict=True):
        assert precision_of(encoder, CPU) == dtype


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad])
@pytest.mark.parametrize("is_disk_full", [False, True])
def test_sparing_memory_changes_no_weight_and_no_answer(monkeypatch, mode, is_disk_full):
    if is_disk_full:
        monkeypatch.setattr(memory.tempfile, "TemporaryFile", Mock(side_effect=OSError("No space left on device")))
    with mode():
        engine = EmbeddingEngine(encoder := random_encoder(), CPU, Store(budget_gb=0))
        weight = encoder.backbone.blocks[0].mlp.fc1.weight
        before, exact, address = engine.of_views(VIEWS[:, None]), encoder(PIXELS), weight.data_ptr()
        engine.spare_memory()
        assert (weight.data_ptr() == address) == is_disk_full
        assert encoder.fingerprint() == engine.encoder_fingerprint
        assert torch.equal(encoder(PIXELS), exact)
        assert np.array_equal(engine.of_views(VIEWS[:, None]), before)


def test_a_block_that_integers_would_ruin_stays_in_pytorch():
    encoder = random_encoder()
    mlp = encoder.backbone.blocks[1].mlp
    mlp.fc1.bias[0], mlp.fc2.weight[:, 0] = 1e4, 0  # a huge value in every token, which nothing reads
    for _ in ("prepared", "from the cache"):
        runner = runner_of(encoder, 1)
        assert in_integers(runner._encoder) == 1
        assert agreement(runner(PIXELS), encoder(PIXELS)) > 0.99


def test_pytorch_answers_where_onnx_runtime_cannot_be_loaded(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    encoder = random_encoder()
    torch.testing.assert_close(runner_of(encoder)(PIXELS), encoder(PIXELS), atol=1e-4, rtol=1e-4)
    assert "so PyTorch does" in capsys.readouterr().err


def test_an_embedding_depends_neither_on_other_photos_nor_on_threads():
    encoder, threads = random_encoder(), torch.get_num_threads()
    with device.one_thread():
        engine = EmbeddingEngine(encoder, CPU, Store(budget_gb=0))
        alone = np.concatenate([engine.of_views([view[None]]) for view in VIEWS])
    torch.set_num_threads(3)
    try:
        together = EmbeddingEngine(encoder, CPU, Store(budget_gb=0)).of_views(list(VIEWS[:, None]))
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize(("cores", "at_once", "each"), [(2, 4, 1), (6, 4, 2), (16, 4, 4), (16, None, 1)])
def test_many_cores_share_the_items_that_may_be_under_way(cores, at_once, each):
    engine, threads = EmbeddingEngine(random_encoder(), CPU, Store(budget_gb=0)), torch.get_num_threads()
    torch.set_num_threads(cores)
    try:
        seen = set(engine.in_parallel(lambda _: (get_ident(), torch.get_num_threads()), range(200), at_once))
        assert torch.get_num_threads() == cores
    finally:
        torch.set_num_threads(threads)
    assert len(seen) <= (at_once or cores)
    assert {count for _, count in seen} == {each}


def test_graphs_are_prepared_once_and_again_if_damaged_or_changed(cache, monkeypatch):
    encoder, made, write = random_encoder(), [], integer_blocks._block_graph
    monkeypatch.setattr(integer_blocks, "_block_graph", lambda *given: made.append(1) or write(*given))
    first = runner_of(encoder)(PIXELS)
    assert not cache.exists()
    for _ in ("prepared", "from the cache"):
        assert torch.equal(runner_of(encoder, 1)(PIXELS), first)
        assert len(made) == 4
    entry = max(cache.rglob("*.pixels"), key=lambda path: path.stat().st_size)
    entry.write_bytes(entry.read_bytes()[:-9] + bytes(9))
    assert torch.equal(runner_of(encoder, 1)(PIXELS), first)
    assert len(made) == 5
    encoder.backbone.blocks[1].mlp.fc2.weight *= 2
    assert agreement(runner_of(encoder, 1)(PIXELS), encoder(PIXELS)) > 0.99


def test_graphs_of_a_cpu_with_vnni_are_not_used_on_one_without(monkeypatch):
    encoder, answers = random_encoder(), []
    for largest in (127, 63):
        monkeypatch.setattr(integer_blocks, "_largest_weight", lambda _, largest=largest: largest)
        answers.append(runner_of(encoder, 1)(PIXELS))
    assert not torch.equal(*answers)


def test_two_commands_can_prepare_one_network_at_once():
    encoders = [random_encoder() for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda encoder: runner_of(encoder, 1)(PIXELS), encoders)
    assert torch.equal(first, second)
    assert torch.equal(runner_of(encoders[0], 1)(PIXELS), first)


def test_a_trunk_in_integers_passes_gradients_to_the_encoders_own_weights():
    encoder = encoder_of(pretrained(SMALL, 56))
    tuned = list(encoder.backbone.blocks[-3:].requires_grad_().parameters())
    before = copy.deepcopy(encoder.state_dict())

    def gradient():
        return torch.nn.utils.parameters_to_vector(torch.autograd.grad(encoder(PIXELS)[:, -100:].sum(), tuned))

    with quick_trunk(encoder, CPU):
        assert in_integers(encoder) == 9
        rounded = gradient()
    assert functional.cosine_similarity(rounded, gradient(), dim=0) > 0.9
    torch.testing.assert_close(encoder.state_dict(), before, atol=1e-7, rtol=1e-3)

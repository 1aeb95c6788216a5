import copy
from collections import Counter

import numpy as np
import pytest
import torch
from conftest import SMALL, TINY, draw, pretrained, same_weights
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import longleaf
from longleaf.encoding import cpu_kernels, device, new_encoder, precision
from longleaf.encoding.backbones.build import create_backbone
from longleaf.encoding.cpu_kernels import CpuKernels, IntegerLinear
from longleaf.encoding.precision import Runner, quick_trunk

CPU = torch.device("cpu")
needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs PyTorch with oneDNN")


@given(st.integers(1, 3), st.integers(1, 5), st.integers(1, 12), st.integers(1, 12))
def test_attention_in_parts_is_attention(photos, heads, queries, keys):
    torch.manual_seed(0)
    parts = [torch.randn(photos, heads, tokens, 8, requires_grad=True) for tokens in (queries, keys, keys)]
    plain = functional.scaled_dot_product_attention(*parts)
    with pytest.MonkeyPatch.context() as patch, CpuKernels():
        patch.setattr(cpu_kernels, "_SCORES_AT_ONCE", 100)
        ours = functional.scaled_dot_product_attention(*parts, attn_mask=None, dropout_p=0.0)
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(mixed.square().sum(), parts) for mixed in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("options", [{"attn_mask": torch.eye(4).bool()}, {"is_causal": True}, {"scale": 2.0}])
def test_attention_keeps_its_options(options):
    parts = torch.randn(3, 2, 2, 4, 8)
    plain = functional.scaled_dot_product_attention(*parts, **options)
    with CpuKernels():
        assert torch.equal(functional.scaled_dot_product_attention(*parts, **options), plain)


@needs_onednn
def test_a_partly_frozen_transformer_keeps_its_outputs_and_gradients():
    torch.manual_seed(0)
    network, pixels = create_backbone("test_vit", 32).eval().requires_grad_(False), torch.randn(3, 3, 32, 32)
    tuned = list(network.blocks[-2].requires_grad_().parameters())
    plain = network(pixels)
    with CpuKernels():
        ours = network(pixels)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(output[:, 0].sum(), tuned) for output in (ours, plain)))


def test_the_compiler_is_not_given_the_operator_that_it_fails_on():
    graphs, layer = [], torch.nn.Linear(4, 4).requires_grad_(False)
    with CpuKernels():
        torch.compile(layer, backend=lambda graph, _: graphs.append(graph.code) or graph)(torch.ones(2, 4))
    assert "linear" in graphs[0]
    assert "mkldnn" not in graphs[0]


@needs_onednn
def test_packed_layers_give_the_encoders_embeddings_and_leave_it_as_it_is():
    encoder = new_encoder(longleaf.load_recipe("fast", **TINY), create_backbone("test_vit", 32))
    pixels, before = torch.rand(3, 3, 32, 32) * 255, encoder.fingerprint()
    with torch.inference_mode():
        torch.testing.assert_close(Runner(encoder, CPU)(pixels), encoder(pixels), atol=0.05, rtol=0.02)
    assert encoder.fingerprint() == before


@pytest.mark.skipif(not cpu_kernels.can_pack(CPU), reason="needs an x86 CPU with AVX2")
@pytest.mark.parametrize("has_outliers", [False, True])
def test_integers_keep_the_embeddings_and_spare_a_layer_that_they_would_ruin(monkeypatch, has_outliers):
    monkeypatch.setattr(device, "has_bf16", lambda _: False)
    encoder = new_encoder(longleaf.load_recipe("fast", image_size=56), pretrained(SMALL, 56)).requires_grad_(False)
    pixels = torch.tensor(np.array([draw(n, n % 3, side=56) for n in range(6)])).permute(0, 3, 1, 2).float()
    if has_outliers:  # the same function, with one input of a layer a thousand times as large
        block = encoder.backbone.blocks[5]
        block.norm2.weight[0] *= 1000
        block.norm2.bias[0] *= 1000
        block.mlp.fc1.weight[:, 0] /= 1000
    runner, exact = Runner(encoder, CPU), encoder(pixels)
    kinds = Counter(type(layer) for layer in runner._encoder.modules())
    assert (kinds[IntegerLinear], kinds[cpu_kernels.PackedLinear]) == (48 - has_outliers, has_outliers)
    assert functional.cosine_similarity(runner(pixels) - exact.mean(0), exact - exact.mean(0)).min() > 0.9


@pytest.mark.skipif(not cpu_kernels.can_pack(CPU), reason="needs an x86 CPU with AVX2")
def test_a_trunk_in_integers_passes_gradients_to_the_encoders_own_weights(monkeypatch):
    monkeypatch.setattr(device, "has_bf16", lambda _: False)
    encoder = new_encoder(longleaf.load_recipe("fast", image_size=56), pretrained(SMALL, 56)).requires_grad_(False)
    tuned = list(encoder.backbone.blocks[-3:].requires_grad_().parameters())
    pixels = torch.tensor(np.array([draw(n, n % 3, side=56) for n in range(6)])).permute(0, 3, 1, 2).float()
    before = copy.deepcopy(encoder.state_dict())

    def gradient():
        return torch.nn.utils.parameters_to_vector(torch.autograd.grad(encoder(pixels)[:, -100:].sum(), tuned))

    with quick_trunk(encoder, CPU):
        assert sum(type(layer) is IntegerLinear for layer in encoder.modules()) == 4 * 9
        in_integers = gradient()
    assert functional.cosine_similarity(in_integers, gradient(), dim=0) > 0.9
    torch.testing.assert_close(encoder.state_dict(), before, atol=1e-7, rtol=1e-3)


@pytest.mark.parametrize(
    ("bf16", "amx", "expected"),
    [
        (False, False, (torch.float32, torch.int8, torch.int8)),
        (True, False, (torch.bfloat16, torch.bfloat16, torch.int8)),
        (True, True, (torch.bfloat16,) * 3),
    ],
)
def test_a_cpu_uses_integers_only_for_networks_that_they_speed_up(monkeypatch, bf16, amx, expected):
    monkeypatch.setattr(device, "has_bf16", lambda _: bf16)
    monkeypatch.setattr(precision, "has_matrix_unit", lambda: amx)
    monkeypatch.setattr(precision, "can_pack", lambda _: True)
    encoder = new_encoder(longleaf.load_recipe("fast", **TINY), create_backbone("test_vit", 32))
    for encoder.backbone.embed_dim, dtype in zip((192, 384, 768), expected, strict=True):
        assert precision.precision_of(encoder, CPU) == dtype


def test_compiling_trains_the_same_model(photos, tmp_path, monkeypatch):
    graphs, compile_with = [], torch.compile

    def backend(graph, _):  # the real one takes a minute
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda function: compile_with(function, backend=backend))
    runs = [longleaf.train(photos, tmp_path / str(on), compile=on, epochs=1, **TINY) for on in (False, True)]
    assert graphs
    assert same_weights(*runs)


def test_a_failure_to_compile_says_what_to_do(photos, tmp_path, monkeypatch):
    compile_with = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function: compile_with(function, backend=lambda *_: 1 / 0))
    with pytest.raises(longleaf.InputError, match="set compile = false"):
        longleaf.train(photos, tmp_path, compile=True, epochs=1, **TINY)

import pytest
import torch
from conftest import TINY, same_weights
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import longleaf
from longleaf.encoding import device
from longleaf.encoding.device import PlainAttention


@given(st.integers(1, 3), st.integers(1, 5), st.integers(1, 12), st.integers(1, 12))
def test_attention_in_parts_is_attention(photos, heads, queries, keys):
    torch.manual_seed(0)
    parts = [torch.randn(photos, heads, tokens, 8, requires_grad=True) for tokens in (queries, keys, keys)]
    plain = functional.scaled_dot_product_attention(*parts)
    with pytest.MonkeyPatch.context() as patch, PlainAttention():
        patch.setattr(device, "_SCORES_AT_ONCE", 100)
        ours = functional.scaled_dot_product_attention(*parts, attn_mask=None, dropout_p=0.0)
    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(mixed.square().sum(), parts) for mixed in (ours, plain))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("options", [{"attn_mask": torch.eye(4).bool()}, {"is_causal": True}, {"scale": 2.0}])
def test_attention_keeps_its_options(options):
    parts = torch.randn(3, 2, 2, 4, 8)
    plain = functional.scaled_dot_product_attention(*parts, **options)
    with PlainAttention():
        assert torch.equal(functional.scaled_dot_product_attention(*parts, **options), plain)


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

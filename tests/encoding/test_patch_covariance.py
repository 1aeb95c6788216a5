import pytest
import scipy
import torch
from conftest import SMALL, pretrained

import longleaf
from longleaf.encoding import new_encoder
from longleaf.encoding.patch_covariance import PatchCovariance


def pooling(axes):
    torch.manual_seed(0)
    covariance = PatchCovariance(axes, axes)
    covariance.axes += torch.eye(axes)
    return covariance


def test_unlike_patches_give_the_square_root_of_their_plain_covariance():
    covariance, patches = pooling(6), torch.cat([torch.eye(6), -torch.eye(6)]) * torch.linspace(1, 2, 12)[:, None]
    exact = torch.tensor(scipy.linalg.sqrtm(patches.T.cov(correction=0))).flatten()[covariance.upper]
    assert torch.allclose(covariance(patches[None])[0], exact.float(), atol=1e-3)


def test_neither_the_order_of_patches_nor_the_rest_of_the_batch_nor_mixed_precision_matters():
    covariance, patches = pooling(8), torch.randn(3, 50, 8)
    alone = covariance(patches[:1, torch.randperm(50)])
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.allclose(covariance(patches)[:1], alone, atol=1e-5)


def test_one_odd_patch_in_a_hundred_counts_as_one_in_eleven():
    patches = torch.tensor([[1.0, 0.0]] * 100 + [[0.0, 1.0]])
    spread = (1 / 11 * 10 / 11) ** 0.5
    assert pooling(2)(patches[None])[0] == pytest.approx(spread * torch.tensor([1, -1, 1]) / 2**0.5, abs=0.01)


@pytest.mark.parametrize("patches", [torch.ones(1, 1, 8), torch.zeros(1, 9, 8), 300 * torch.ones(1, 9, 8)])
def test_patches_that_do_not_vary_give_nothing(patches):
    assert pooling(8)(patches).abs().max() < 1e-3


def test_the_axes_are_the_channels_of_the_largest_gain_and_ties_go_to_the_first():
    covariance, patches = PatchCovariance(5, 2), torch.randn(1, 30, 5)
    covariance.take_strongest(torch.tensor([1.0, 2.0, 0.5, -3.0, 2.0]))
    assert torch.allclose(covariance(patches), pooling(2)(patches[..., [3, 1]]), atol=1e-6)


def test_only_published_weights_that_stay_frozen_get_the_covariance():
    backbone, fast = pretrained(SMALL, 56), longleaf.load_recipe("fast", image_size=56)
    encoder = new_encoder(fast, backbone)
    assert encoder(torch.rand(2, 3, 56, 84) * 255).shape == (2, 6 * 384 + 96 * 97 // 2) == (2, encoder.width)
    weights = encoder.column_weights()
    assert weights[6 * 384 :].sum() == pytest.approx(weights.sum() / 2)
    for change in ({"optimiser": "adamw"}, {"weights": "mine.safetensors"}):
        other = new_encoder(fast.changed(**change), backbone)
        assert other.width == 9 * 384 and other.fingerprint() != encoder.fingerprint()

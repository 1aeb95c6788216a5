import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from longleaf.training import discriminant, losses, solve
from longleaf.training.moments import Labelled


def long_tail(sizes, seed=0, width=300):
    """Training features and labels, and 200 new photos of each class. A few directions hold most of the noise."""
    rng = np.random.default_rng(seed)
    means, nuisance = 0.3 * rng.normal(size=(len(sizes), width)), 0.7 * rng.normal(size=(20, width))

    def photos(counts):
        labels = np.repeat(np.arange(len(counts)), counts)
        noise = rng.normal(size=(len(labels), width)) + rng.normal(size=(len(labels), 20)) @ nuisance
        return torch.from_numpy(means[labels] + noise).float(), labels

    return *photos(sizes), *photos([200] * len(sizes))


def solved(features, labels):
    layer = torch.nn.Linear(features.shape[1], labels.max() + 1)
    solve.solve_class_layer(
        layer, Labelled.of(features, labels, layer.out_features), loss=losses.logit_adjusted, penalty=0.02
    )
    return layer


@pytest.mark.parametrize("covariance_photos", [8192, 90])
def test_blending_gains_more_on_rare_classes_than_it_costs_the_common(monkeypatch, covariance_photos):
    monkeypatch.setattr(discriminant, "_COVARIANCE_PHOTOS", covariance_photos)
    features, labels, new, truth = long_tail([200, 100, 9, 5, 4])
    layer = solved(features, labels)
    before = layer(new).argmax(1).numpy() == truth
    discriminant.Discriminant(Labelled.of(features, labels, 5)).blend_into(layer, 0.6, np.zeros(5))
    after = layer(new).argmax(1).numpy() == truth
    assert after[truth >= 2].mean() > before[truth >= 2].mean() + 0.1
    assert after.mean() > before.mean() + 0.02


def test_a_prior_passes_through_the_blend():
    features, labels, new, _ = long_tail([30, 10, 3])
    even, leaning, prior = solved(features, labels), solved(features, labels), np.log([0.7, 0.2, 0.1])
    leaning.bias.data += torch.from_numpy(prior).float()
    for layer, carried in ((even, np.zeros(3)), (leaning, prior)):
        discriminant.Discriminant(Labelled.of(features, labels, 3)).blend_into(layer, 0.6, carried)
    assert np.allclose((leaning(new) - even(new)).detach(), prior, atol=1e-3)


@given(st.lists(st.integers(1, 12), min_size=2, max_size=6), st.integers(1, 40), st.booleans())
def test_any_class_sizes_give_finite_scores(sizes, width, identical):
    features, labels, new, _ = long_tail(sizes, width=width)
    layer = torch.nn.Linear(width, len(sizes))
    fitted = discriminant.Discriminant(Labelled.of(features * (not identical), labels, len(sizes)))
    fitted.blend_into(layer, 0.6, np.zeros(len(sizes)))
    assert layer(new).isfinite().all()


@pytest.mark.parametrize("shape", [(7, 20), (20, 7)])
def test_either_inverse_gives_the_plain_formula(shape):
    residuals, means = (torch.from_numpy(np.random.default_rng(0).normal(size=size)) for size in (shape, (3, shape[1])))
    inverse = torch.linalg.inv(residuals.T @ residuals + torch.eye(shape[1]))
    weight, leverage = discriminant._whitened(means, residuals)
    assert torch.allclose(weight, means @ inverse)
    assert torch.allclose(leverage, (residuals @ inverse @ residuals.T).diagonal())

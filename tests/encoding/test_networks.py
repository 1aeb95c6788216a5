import pytest
import torch
from conftest import draw_folders, pretrained

import longleaf
from longleaf.encoding.backbones.papers import ADDED_BLOCKS, ChannelBlock, NASNetMobile, NonLocalBlock, add_block
from longleaf.workflows.loaded import as_predictor


def test_the_non_local_block_computes_the_papers_formula():
    torch.manual_seed(0)
    block, x = NonLocalBlock(6), torch.randn(2, 6, 3, 4)
    torch.nn.init.normal_(block.project.weight)
    theta, phi, g = (layer(x).flatten(2) for layer in (block.theta, block.phi, block.g))
    y = torch.einsum("bij,bcj->bci", torch.einsum("bci,bcj->bij", theta, phi).softmax(2), g)
    assert torch.allclose(block(x), x + block.project(y.reshape(2, 3, 3, 4)), atol=1e-5)


def test_the_channel_block_mixes_channels_by_their_correlation():
    torch.manual_seed(0)
    block, x = ChannelBlock(6), torch.randn(1, 6, 3, 4)
    torch.nn.init.normal_(block.project.weight)
    theta, phi, g = (layer(x)[0].flatten(1) for layer in (block.theta, block.phi, block.g))
    y = (block.sharpness * torch.corrcoef(torch.cat([theta, phi]))[:3, 3:]).softmax(1) @ g
    assert torch.allclose(block(x), x + block.project(y.reshape(1, 3, 3, 4)), atol=1e-5)
    assert block(torch.ones(1, 6, 3, 4)).isfinite().all()


@pytest.mark.parametrize("setting", ADDED_BLOCKS)
def test_a_new_block_leaves_a_pretrained_densenet_unchanged_until_it_trains(setting):
    backbone, x = pretrained("densenet121.tv_in1k", 64).eval().requires_grad_(False), torch.randn(2, 3, 64, 64)
    before = backbone(x)
    add_block(backbone, setting)
    assert torch.equal(backbone(x), before)
    backbone(x).sum().backward()
    torch.optim.SGD(backbone.features.get_submodule(setting).parameters(), 0.01).step()
    assert not torch.allclose(backbone(x), before)


def test_nasnet_mobile_has_the_published_size():
    network = NASNetMobile().eval()
    assert network(torch.zeros(1, 3, 128, 128)).shape == (1, 1056)
    imagenet_class_layer = 1056 * 1000 + 1000
    assert round((sum(p.numel() for p in network.parameters()) + imagenet_class_layer) / 1e6, 1) == 5.3


@pytest.mark.parametrize(
    ("recipe", "backbone", "channels"),
    [
        ("ymuft-paper", "mobilenetv1_100", None),
        ("ymuft-paper", "resnet50", None),
        ("ymuft-paper", "nasnet_mobile", None),
        ("plantclef-paper", "densenet121", 1024),
        ("plantclef-paper", "densenet201", 1792),
    ],
)
def test_the_papers_networks_train_save_and_reload(tmp_path, recipe, backbone, channels):
    photos = draw_folders(tmp_path / "photos", {"red": 6, "green": 4})
    run = longleaf.train(
        photos, tmp_path / "run", recipe=recipe, backbone=backbone, weights="random", image_size=64, epochs=2, repeats=1
    )
    model = longleaf.load(run)
    again = longleaf.evaluate(model, run.folder / "split.csv", split=run.metrics["scored_on"])
    assert (again["accuracy"], again["confusions"]) == (run.metrics["accuracy"], run.metrics["confusions"])
    encoder = as_predictor(model).members[0].encoder
    if channels:
        assert encoder.backbone.features.non_local.project.out_channels == channels
        assert encoder.backbone.features.non_local.project.weight.any()
    else:
        assert encoder.width == 256
        assert encoder.neck[1].num_batches_tracked > 0
        assert run.metrics["scored_on"] == "test"
        assert len(run.metrics["curve"]) == run.metrics["schedule"]["passes"]


def test_the_published_weights_of_the_default_recipe_load():
    assert pretrained(longleaf.Recipe().backbone, 56).embed_dim == 768

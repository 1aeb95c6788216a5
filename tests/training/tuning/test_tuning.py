"""A class layer names the drawn photos even on random features, so a good score does not show that tuning works."""

import pytest
import torch
from conftest import TINY
from safetensors.torch import save_file

import longleaf
from longleaf.encoding.backbones.build import create_backbone


def share_explained_by_class(run, photos):
    """Of the variance of each feature on unseen photos, on average."""
    answers = longleaf.load(run).predict(photos, embeddings=True)
    features = answers.filter(like="embedding_")
    classes = answers["path"].str.extract(r"(red|green|blue)\W\d+\.jpg$")[0]
    return (features.groupby(classes).transform("mean").var() / features.var()).mean()


@pytest.mark.parametrize("start", ["file", "random"])
def test_tuning_teaches_the_backbone_the_classes(photos, new_photos, tmp_path, start):
    settings = TINY | {"epochs": 8, "device": "cpu"}
    if start == "file":  # as with pretrained weights: the last blocks are tuned, and partly taken back
        torch.manual_seed(0)
        save_file(create_backbone("test_vit", 32).state_dict(), tmp_path / "start.safetensors")
        settings["weights"] = tmp_path / "start.safetensors"
    tuned = longleaf.train(photos, tmp_path / "tuned", learning_rate=2e-3, **settings)
    untuned = longleaf.train(photos, tmp_path / "untuned", learning_rate=1e-12, **settings)
    assert share_explained_by_class(tuned, new_photos) > share_explained_by_class(untuned, new_photos) + 0.02

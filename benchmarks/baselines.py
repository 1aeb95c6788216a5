"""What people use today. Each method takes a table of training photos and returns a function from paths to labels."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from sklearn.linear_model import LogisticRegression
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from longleaf.collection import open_photo
from longleaf.collection.photos.views import Views
from longleaf.training.tuning.augment import turn

DINO, RESNET, BATCH = "vit_small_patch14_dinov2.lvd142m", "resnet18.a1_in1k", 32


def tensors(paths, side):
    pixels = np.stack([Views(side, whole=False).of(open_photo(path, side))[0] for path in paths]) / np.float32(255)
    return torch.from_numpy((pixels - np.float32(IMAGENET_DEFAULT_MEAN)) / np.float32(IMAGENET_DEFAULT_STD)).movedim(
        3, 1
    )


def run_over(network, paths, side):
    with torch.inference_mode():
        return np.concatenate([network.eval()(batch) for batch in tensors(paths, side).split(BATCH)])


def probe(table, side):
    """Frozen DINOv2-S, and logistic regression with the classes weighted evenly."""
    network = timm.create_model(DINO, pretrained=True, num_classes=0, img_size=side)
    regression = LogisticRegression(C=0.1, class_weight="balanced", max_iter=500)
    regression.fit(run_over(network, table["path"], side), table["label"])
    return lambda paths: regression.predict(run_over(network, paths, side))


def fine_tune(network, rates, table, *, side, epochs, tau):
    """AdamW over one cycle, on turned and flipped photos. `rates` has one for each part that trains."""
    classes, targets, counts = np.unique(table["label"], return_inverse=True, return_counts=True)
    photos, targets, offset = tensors(table["path"], side), torch.tensor(targets), tau * torch.tensor(counts).log()
    network.requires_grad_(False)
    groups = [{"params": list(part.requires_grad_().parameters())} for part in rates]
    optimiser, rng = torch.optim.AdamW(groups, weight_decay=0.05), np.random.default_rng(torch.initial_seed())
    steps = epochs * math.ceil(len(photos) / BATCH)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, list(rates.values()), total_steps=steps, pct_start=0.15)
    for rows in (rows for _ in range(epochs) for rows in torch.randperm(len(photos)).split(BATCH)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(turn(photos[rows], side, rng)) + offset, targets[rows]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        cycle.step()
    return lambda paths: classes[run_over(network, paths, side).argmax(1)]


def plain(table):
    """All of ResNet-18, with ordinary cross-entropy."""
    network = timm.create_model(RESNET, pretrained=True, num_classes=table["label"].nunique())
    return fine_tune(network, {network: 2e-3}, table, side=128, epochs=10, tau=0)


def tune(table):
    """The last four blocks of DINOv2-S, with the logit-adjusted loss."""
    network = timm.create_model(DINO, pretrained=True, num_classes=table["label"].nunique(), img_size=126)
    network.head.weight.data.zero_()
    return fine_tune(network, {network.blocks[-4:]: 2e-4, network.head: 2e-3}, table, side=126, epochs=6, tau=1)


def fastai(table):
    """`fine_tune` on fastai's usual ResNet-18, with classes weighted evenly (pip install fastai)."""
    from fastai.vision import all as vision

    changes = {"item_tfms": vision.Resize(128), "batch_tfms": vision.aug_transforms(flip_vert=True)}
    loaders = vision.ImageDataLoaders.from_df(table, "/", valid_pct=0.02, seed=0, bs=BATCH, num_workers=0, **changes)
    weights = torch.tensor(1 / table["label"].value_counts()[list(loaders.vocab)].to_numpy(np.float32))
    learner = vision.vision_learner(loaders, "resnet18.tv_in1k", loss_func=vision.CrossEntropyLossFlat(weight=weights))
    with learner.no_bar(), learner.no_logging():
        learner.fine_tune(9, 4e-3, lr_mult=2)  # at the default of 100, the backbone hardly learns

    def name(paths):
        with learner.no_bar():
            chances, _ = learner.get_preds(dl=loaders.test_dl(list(map(Path, paths))))
        return np.array(list(loaders.vocab))[chances.argmax(1)]

    return name


BASELINES = {
    "probe": partial(probe, side=126),
    "probe224": partial(probe, side=224),
    "plain": plain,
    "tune": tune,
    "fastai": fastai,
}

"""A run, from a split collection to a model and its honest scores."""

import torch

from longleaf.collection import Collection, PixelCache, Split
from longleaf.collection.decisions.ledger import Ledger
from longleaf.collection.decisions.settle import ledger_of
from longleaf.collection.decisions.statements import photo_ids
from longleaf.collection.scan import DuplicateGraph
from longleaf.encoding import EmbeddingEngine, Encoder, new_encoder
from longleaf.encoding.backbones.build import create_backbone, is_plain_transformer
from longleaf.recipes import Recipe
from longleaf.recipes.resolve import Backbone, resolve
from longleaf.training.checkpoint import Checkpoint
from longleaf.training.embed import embed_rows
from longleaf.training.events import Callback
from longleaf.training.refit.embedded import EmbeddedPhotos
from longleaf.training.refit.learn import Fitted, learn
from longleaf.training.refit.unlabelled import embed_unlabelled
from longleaf.training.tuning.network import tuned_blocks
from longleaf.training.tuning.tune import Tuned


def fit(
    graph: DuplicateGraph,
    split: Split,
    cache: PixelCache,
    recipe: Recipe,
    encoder: Encoder,
    device: torch.device,
    checkpoint: Checkpoint,
    tuned: Tuned,
    callback: Callback | None = None,
    pile: Collection | None = None,
    ledger: Ledger | None = None,
) -> Fitted:
    """Embed the photos with an encoder that has been through `tune`, and learn from them."""
    collection = split.collection
    embedder = EmbeddingEngine(encoder, device, cache.store)
    photos = EmbeddedPhotos(
        encoder=embedder.encoder_fingerprint,
        collection=collection,
        links=graph.links,
        embeddings=embed_rows(embedder, cache, collection.usable, checkpoint, callback),
        fingerprints=graph.fingerprints,
        tuned_on=tuned.rows,
        ledger=ledger or ledger_of(collection, photo_ids(graph.fingerprints.digests)),
    )
    unlabelled = embed_unlabelled(pile, photos, split, embedder)
    seconds = checkpoint.seconds
    return learn(
        photos, split, recipe, encoder, device, tuned=tuned, unlabelled=unlabelled, seconds=seconds, callback=callback
    )


def start_encoder(recipe: Recipe, *, refusing: bool = True) -> tuple[Recipe, Encoder]:
    """The recipe as it will run, and its encoder before any tuning. `refusing` is that of `resolve`."""
    torch.manual_seed(recipe.seed)
    backbone = create_backbone(recipe.backbone, recipe.image_size, recipe.weights)
    is_transformer = is_plain_transformer(backbone)
    facts = Backbone(is_transformer, has_frozen_trunk=is_transformer and bool(tuned_blocks(backbone, recipe)))
    recipe = resolve(recipe, facts, refusing=refusing)
    return recipe, new_encoder(recipe, backbone)

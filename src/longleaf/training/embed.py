"""The long pass that embeds a collection. Processes share it, and a checkpoint keeps what is done."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch

from longleaf.collection import PixelCache
from longleaf.encoding import EmbeddingEngine
from longleaf.progress import bar
from longleaf.training import ranks
from longleaf.training.checkpoint import Checkpoint
from longleaf.training.events import Callback, Event, tell

_PHOTOS_A_PROCESS = 32


def embed_rows(
    embedder: EmbeddingEngine,
    cache: PixelCache,
    wanted: np.ndarray,
    checkpoint: Checkpoint | None = None,
    callback: Callback | None = None,
) -> np.ndarray:
    """An embedding for each row of the collection; zeros outside the mask `wanted`."""
    rows, embeddings = np.flatnonzero(wanted), np.zeros((len(wanted), embedder.encoder.width), np.float32)
    done = 0
    while checkpoint and (state := checkpoint.load(f"embeddings {done}")):
        part = state["embeddings"].numpy()
        embeddings[rows[done : done + len(part)]] = part
        done += len(part)
    saved = done
    with bar("Embedding", len(rows), done=done) as advance:
        for part in _parts(embedder, cache, rows[done:]):
            embeddings[rows[done : done + len(part)]] = part
            done += len(part)
            advance(len(part))
            tell(callback, Event(stage="embedding", photos_seen=done))
            if checkpoint and checkpoint.due():
                checkpoint.save(f"embeddings {saved}", {"embeddings": torch.from_numpy(embeddings[rows[saved:done]])})
                saved = done
    return embeddings


def _parts(embedder: EmbeddingEngine, cache: PixelCache, rows: np.ndarray) -> Iterator[np.ndarray]:
    step = _PHOTOS_A_PROCESS * ranks.count()
    parts = [rows[first : first + step] for first in range(0, len(rows), step)]
    own_parts = [ranks.own_part(part)[0] for part in parts]
    stream = embedder.each(cache, np.concatenate([rows[:0], *own_parts]))
    for part, own in zip(parts, own_parts, strict=True):
        embeddings = torch.from_numpy(np.stack(list(itertools.islice(stream, len(own)))))
        yield ranks.gathered(embeddings.to(embedder.device), len(part)).cpu().numpy()
    next(stream, None)  # which lets its threads go

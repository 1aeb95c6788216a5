"""The long pass that embeds a collection. A checkpoint keeps what is done."""

import numpy as np
import torch

from longleaf.collection import PixelCache
from longleaf.encoding import EmbeddingEngine, team
from longleaf.progress import bar
from longleaf.training.checkpoint import Checkpoint
from longleaf.training.events import Callback, Event, tell

_PHOTOS_A_STEP = 32  # between two events, or two looks at the checkpoint


def embed_rows(
    embedder: EmbeddingEngine,
    cache: PixelCache,
    wanted: np.ndarray,
    checkpoint: Checkpoint | None = None,
    callback: Callback | None = None,
) -> np.ndarray:
    """An embedding for each row of the collection; zeros outside the mask `wanted`."""
    rows, embeddings = np.flatnonzero(wanted), np.zeros((len(wanted), embedder.encoder.width), np.float32)
    done, name = 0, f"embeddings {embedder.fingerprint}"
    while checkpoint and (state := checkpoint.load(f"{name} {done}")):
        part = state["embeddings"].numpy()
        embeddings[rows[done : done + len(part)]] = part
        done += len(part)
    saved = done
    with bar("Embedding", len(rows), done=done) as advance:
        for row, embedding in zip(rows[done:], team.each(embedder, cache, rows[done:]), strict=True):
            embeddings[row] = embedding
            done += 1
            advance(1)
            if done % _PHOTOS_A_STEP and done < len(rows):
                continue
            tell(callback, Event(stage="embedding", photos_seen=done))
            if checkpoint and checkpoint.due():
                checkpoint.save(f"{name} {saved}", {"embeddings": torch.from_numpy(embeddings[rows[saved:done]])})
                saved = done
    return embeddings

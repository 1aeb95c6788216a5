"""The one door from photos to embeddings: an encoder, and the store that keeps what it made."""

from longleaf.encoding.encoder import Encoder, EncoderSpec, new_encoder
from longleaf.encoding.engine import EmbeddingEngine

__all__ = ["EmbeddingEngine", "Encoder", "EncoderSpec", "new_encoder"]

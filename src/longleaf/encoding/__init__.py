"""The one door from photos to embeddings: an encoder, and the store that keeps what it made."""

from longleaf.encoding.embedder import Embedder
from longleaf.encoding.encoder import Encoder, EncoderSpec, new_encoder

__all__ = ["Embedder", "Encoder", "EncoderSpec", "new_encoder"]

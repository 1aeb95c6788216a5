"""What commands write: nothing of the user's is replaced, no result is lost, and none is read back as a photo."""

from longleaf.outputs.folder import KeptAs, Outputs, writing_to
from longleaf.outputs.lock import locked
from longleaf.outputs.own import own_outputs

__all__ = ["KeptAs", "Outputs", "locked", "own_outputs", "writing_to"]

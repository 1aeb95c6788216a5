"""Using models: prediction, pooling over ensembles and observations, and heat maps."""

from longleaf.inference.answers import Answer
from longleaf.inference.model import Model, load
from longleaf.inference.pooling import pool, probabilities

__all__ = ["Answer", "Model", "load", "pool", "probabilities"]

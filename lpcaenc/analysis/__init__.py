"""Reconstruction errors and encoding similarity, as tables."""

from .errors import by_size
from .similarity import Similarity, encoding_similarity
from .tables import mean_and_deviation, write_csv

__all__ = ["Similarity", "by_size", "encoding_similarity", "mean_and_deviation", "write_csv"]

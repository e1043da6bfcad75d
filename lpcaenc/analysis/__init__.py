"""Reconstruction errors, encoding similarity and throughput, as tables."""

from .errors import by_size
from .similarity import Similarity, encoding_similarity
from .tables import mean_and_deviation, write_csv
from .throughput import benchmark

__all__ = ["Similarity", "benchmark", "by_size", "encoding_similarity", "mean_and_deviation", "write_csv"]

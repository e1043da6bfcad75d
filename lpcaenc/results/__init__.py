"""The result, its file format, the cache, resuming and attaching."""

from .pairs import to_dense_pairs
from .result import EncodingResult, load
from .storage import DamagedResultError

__all__ = ["DamagedResultError", "EncodingResult", "load", "to_dense_pairs"]

"""The result, its file format, the cache, resuming and attaching."""

from .result import EncodingResult, load
from .storage import DamagedResultError

__all__ = ["DamagedResultError", "EncodingResult", "load"]

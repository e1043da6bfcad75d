"""One small class per encoding, the result, its stored form and cache, and the PyG transform."""

from .api import ConvergenceWarning, encode
from .base import Encoding, Features
from .factorizations import LPCA, TSVD, LPCASim
from .result import EncodingResult, load
from .storage import DamagedResultError
from .transform import AddEncoding

__all__ = [
    "LPCA",
    "TSVD",
    "AddEncoding",
    "ConvergenceWarning",
    "DamagedResultError",
    "Encoding",
    "EncodingResult",
    "Features",
    "LPCASim",
    "encode",
    "load",
]

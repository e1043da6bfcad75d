"""One small class per encoding, the result, its stored form and cache, and the PyG transform."""

from lpcaenc.factorize import BackendWarning

from .api import ConvergenceWarning, encode
from .base import Encoding, Features
from .controls import NoEncoding, RandomFeatures
from .factorizations import LPCA, TSVD, LPCASim
from .laplacian import LapPE
from .mose import MoSE
from .random_walks import RRWP, RWSE
from .result import EncodingResult, load
from .storage import DamagedResultError
from .transform import AddEncoding

__all__ = [
    "LPCA",
    "RRWP",
    "RWSE",
    "TSVD",
    "AddEncoding",
    "BackendWarning",
    "ConvergenceWarning",
    "DamagedResultError",
    "Encoding",
    "EncodingResult",
    "Features",
    "LPCASim",
    "LapPE",
    "MoSE",
    "NoEncoding",
    "RandomFeatures",
    "encode",
    "load",
]

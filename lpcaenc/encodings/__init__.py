"""One small class per encoding, the result, its stored form and cache, and the PyG transform."""

from lpcaenc.factorize import BackendWarning

from .api import ConvergenceWarning, encode
from .base import Encoding, Features
from .controls import NoEncoding, RandomFeatures
from .factorizations import LPCA, TSVD, LPCASim
from .gckn import GCKN
from .invariant import LPCAInv
from .kernels import Adjacency, Diffusion, LPCAKernel, PStep
from .laplacian import LapPE
from .mose import MoSE
from .random_walks import RRWP, RWSE
from .rank import find_rank
from .result import EncodingResult, load
from .storage import DamagedResultError
from .transform import AddEncoding

__all__ = [
    "GCKN",
    "LPCA",
    "RRWP",
    "RWSE",
    "TSVD",
    "AddEncoding",
    "Adjacency",
    "BackendWarning",
    "ConvergenceWarning",
    "DamagedResultError",
    "Diffusion",
    "Encoding",
    "EncodingResult",
    "Features",
    "LPCAInv",
    "LPCAKernel",
    "LPCASim",
    "LapPE",
    "MoSE",
    "NoEncoding",
    "PStep",
    "RandomFeatures",
    "encode",
    "find_rank",
    "load",
]

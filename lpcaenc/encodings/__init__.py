"""One small class for each encoding."""

from .base import Encoding, Features
from .baselines.controls import NoEncoding, RandomFeatures
from .baselines.gckn import GCKN
from .baselines.kernels import Adjacency, Diffusion, LPCAKernel, PStep
from .baselines.laplacian import LapPE
from .baselines.mose import MoSE
from .baselines.random_walks import RRWP, RWSE
from .lpca.factorizations import LPCA, TSVD, LPCASim
from .lpca.flow import LPCAFlow, Resistance
from .lpca.invariant import LPCAInv

__all__ = [
    "GCKN",
    "LPCA",
    "RRWP",
    "RWSE",
    "TSVD",
    "Adjacency",
    "Diffusion",
    "Encoding",
    "Features",
    "LPCAFlow",
    "LPCAInv",
    "LPCAKernel",
    "LPCASim",
    "LapPE",
    "MoSE",
    "NoEncoding",
    "PStep",
    "RandomFeatures",
    "Resistance",
]

"""The objective, one driver, three back ends, and tSVD."""

from .backends.selection import BackendWarning, check_backend
from .driver import SOLVER_VERSION, solve
from .problem import STARTS, Problem, Solution
from .ranks import Ranks, lpca_ranks, svd_ranks
from .scales import solve_at_scales
from .svd import truncated_svd
from .ties import TIES

__all__ = [
    "SOLVER_VERSION",
    "STARTS",
    "TIES",
    "BackendWarning",
    "Problem",
    "Ranks",
    "Solution",
    "check_backend",
    "lpca_ranks",
    "solve",
    "solve_at_scales",
    "svd_ranks",
    "truncated_svd",
]

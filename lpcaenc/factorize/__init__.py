"""The objective, one driver, three back ends, and tSVD."""

from .driver import SOLVER_VERSION, solve
from .problem import Problem, Solution
from .rank import Ranks, lpca_ranks, svd_ranks
from .scales import solve_at_scales
from .selection import BackendWarning, check_backend
from .svd import truncated_svd
from .ties import TIES

__all__ = [
    "SOLVER_VERSION",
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

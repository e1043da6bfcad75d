"""The objective, one driver, three back ends, and tSVD."""

from .driver import SOLVER_VERSION, solve
from .problem import Problem, Solution
from .selection import BackendWarning, check_backend
from .svd import truncated_svd

__all__ = ["SOLVER_VERSION", "BackendWarning", "Problem", "Solution", "check_backend", "solve", "truncated_svd"]

"""The published method: one graph at a time, in float64, by SciPy's L-BFGS-B with an analytic gradient."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.optimize import OptimizeResult, minimize
from scipy.sparse.linalg import svds

BOUND = 4.0


@dataclass(frozen=True)
class Fit:
    objective: float
    error: float
    least_margin: float
    evaluations: int


def similarity_laplacian(adjacency: np.ndarray) -> np.ndarray:
    degrees = adjacency.sum(1)
    weights = 1 / (degrees[:, None] + degrees - 2 * adjacency @ adjacency.T + 1) ** 2
    return np.diag(weights.sum(1)) - weights


def relative_error(adjacency: np.ndarray, reconstruction: np.ndarray) -> float:
    return np.sqrt(np.count_nonzero(reconstruction != (adjacency > 0)) / max(adjacency.sum(), 1))


def least_margin(adjacency: np.ndarray, left: np.ndarray, right: np.ndarray) -> float:
    return ((2 * adjacency - 1) * (np.asarray(left).astype(float) @ np.asarray(right).astype(float).T)).min()


class Objective:
    """The objective of one graph, as a function of L beside R, ``[n, 2k]``."""

    def __init__(self, adjacency: np.ndarray, gamma: float) -> None:
        self.adjacency = adjacency
        self.signs = 2 * adjacency - 1
        self.penalty = gamma * similarity_laplacian(adjacency) if gamma else None

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        factors = flat.reshape(len(self.signs), -1)
        rank = factors.shape[1] // 2
        left, right = factors[:, :rank], factors[:, rank:]
        self.margins = margins = self.signs * (left @ right.T)
        # One exponential serves both terms. This is several times faster than logaddexp and expit.
        decay = np.exp(-np.abs(margins))
        value = np.log1p(decay).sum() - np.minimum(margins, 0).sum()
        pull = self.signs * np.where(margins > 0, decay, 1) / (-1 - decay)
        gradient = np.hstack([pull @ right, pull.T @ left])
        if self.penalty is not None:
            smoothed = self.penalty @ factors
            value += np.vdot(factors, smoothed)
            gradient += 2 * smoothed
        return value, gradient.ravel()

    def judge(self, factors: np.ndarray, evaluations: int = 0) -> Fit:
        value, _ = self(np.asarray(factors, dtype=np.float64))
        error = relative_error(self.adjacency, self.margins * self.signs > 0)
        return Fit(value, error, self.margins.min(), evaluations)


def fit(adjacency: np.ndarray, rank: int, gamma: float, seed: int = 0, margin: float | None = None) -> Fit:
    """Factorise one graph. As published it runs to convergence; given a margin, it stops there as we do."""
    objective = Objective(adjacency, gamma)
    start = np.random.default_rng(seed).uniform(-1, 1, len(adjacency) * 2 * rank)

    def stop_at_margin(intermediate_result: OptimizeResult) -> None:
        if (
            margin is not None and objective.margins.min() >= margin
        ):  # an iteration ends at the point that it evaluated last
            raise StopIteration

    result = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(-BOUND, BOUND)] * len(start),
        callback=None if margin is None else stop_at_margin,
        options={"maxiter": 3000 if gamma else 2000},
    )
    return objective.judge(result.x, result.nfev)


def truncated_svd(adjacency: np.ndarray, rank: int, sparse: bool = False) -> Fit:
    if sparse and rank < len(adjacency):
        left, values, right = svds(scipy.sparse.csr_array(adjacency), rank, random_state=0)
    else:
        left, values, right = scipy.linalg.svd(adjacency, check_finite=False)
    product = left[:, :rank] * values[:rank] @ right[:rank]
    return Fit(((product - adjacency) ** 2).sum(), relative_error(adjacency, product > 0.5), np.nan, 0)

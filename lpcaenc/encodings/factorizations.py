"""Encodings whose rows are those of two factors of the adjacency matrix."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from lpcaenc.factorize import SOLVER_VERSION, Problem, Solution, solve, truncated_svd
from lpcaenc.graphs import GraphSet, Run

from .base import Encoding, Features

MAX_RANK = 4096


@dataclass(frozen=True)
class _Factorization(Encoding):
    k: int = 8
    _: KW_ONLY
    normalize: bool = False

    def __post_init__(self) -> None:
        self._check_integer("k", most=MAX_RANK)
        self._check_flag("normalize")

    @abstractmethod
    def _factorize(self, graphs: GraphSet, run: Run) -> Solution: ...

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        solution = self._factorize(graphs, run)
        nodes = factors = solution.factors
        if self.normalize:
            nodes = factors / (np.sqrt(np.einsum("ij,ij->i", factors, factors)) + np.float32(1e-8))[:, None]
        stats = {
            "error": np.sqrt(solution.wrong / np.maximum(graphs.num_edges, 1)),
            "objective": solution.objective,
            "steps": solution.steps,
            "converged": solution.converged,
        }
        return Features(nodes, factors=factors, stats=stats, backend=solution.backend)


@dataclass(frozen=True, kw_only=True)
class _Logistic(_Factorization):
    max_nodes: ClassVar[int] = 20_000
    version: ClassVar[int] = SOLVER_VERSION

    bound: float = 4.0
    max_steps: int = 5000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("bound")
        self._check_integer("max_steps")


@dataclass(frozen=True, kw_only=True)
class LPCA(_Logistic):
    """Logistic PCA of the adjacency matrix (Chanpuriya et al., 2020, https://arxiv.org/abs/2006.05592).

    With S = 2A − 1, it minimises ``Σ_ij softplus(−S_ij (L Rᵀ)_ij)``: a sum over all n² entries, the
    diagonal included. Node i is encoded as row i of L followed by row i of R.

    Args:
        k: The number of columns in each factor. The encoding has 2k. Default 8.
        margin: A graph is done once every ``S_ij (L Rᵀ)_ij`` is at least this, which makes its
            reconstruction exact. ``None`` minimises to convergence. Default 1.
        bound: Every entry of L and R stays within ± this. Default 4.
        max_steps: The most steps spent on one graph, restarts included. Default 5000.
        normalize: Scale each node's encoding to unit length. Default false.

    Example:
        >>> import networkx, lpcaenc
        >>> result = lpcaenc.encode([networkx.cycle_graph(6)], lpcaenc.LPCA(k=4))
        >>> tuple(result[0].shape), float(result.stats.error[0])
        ((6, 8), 0.0)
    """

    margin: float | None = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.margin is not None:
            self._check_number("margin")

    def _factorize(self, graphs: GraphSet, run: Run) -> Solution:
        return solve(graphs, Problem(self.k, 0.0, self.bound, self.margin, self.max_steps), run)


@dataclass(frozen=True)
class LPCASim(_Logistic):
    """LPCA with a term that pulls together the rows of nodes with similar neighbourhoods.

    It adds ``γ/2 Σ_ij (‖l_i − l_j‖² + ‖r_i − r_j‖²) / (d_ij + 1)²`` to the objective of :class:`LPCA`, where
    d_ij counts the nodes that exactly one of i and j points to, and minimises to convergence.

    Args:
        k: The number of columns in each factor. The encoding has 2k. Default 8.
        gamma: The weight γ. More gives smoother encodings and a worse reconstruction. Default 0.4.
        bound: Every entry of L and R stays within ± this. Default 4.
        max_steps: The most steps spent on one graph. Default 5000.
        normalize: Scale each node's encoding to unit length. Default true.
    """

    gamma: float = 0.4
    _: KW_ONLY
    normalize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("gamma", allow_zero=True)

    def _factorize(self, graphs: GraphSet, run: Run) -> Solution:
        return solve(graphs, Problem(self.k, self.gamma, self.bound, None, self.max_steps), run)


@dataclass(frozen=True)
class TSVD(_Factorization):
    """The truncated singular value decomposition: L = U_k Σ_k and R = V_k.

    Columns beyond the rank of A are zero. In each column of R the first entry of largest magnitude is positive.

    Args:
        k: The number of columns in each factor. The encoding has 2k. Default 8.
        normalize: Scale each node's encoding to unit length. Default false.
    """

    def _factorize(self, graphs: GraphSet, run: Run) -> Solution:
        return truncated_svd(graphs, self.k, run)

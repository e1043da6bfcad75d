"""Encodings whose rows are those of two factors of the adjacency matrix."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from lpcaenc.core.transfers import download
from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.factorize import SOLVER_VERSION, STARTS, TIES, Problem, Solution, solve, truncated_svd
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

MAX_RANK = 4096
#: ``gamma="auto"`` is this times n / tr Λ, which is about 1 on a molecule.
AUTO_GAMMA = 0.4


@dataclass(frozen=True)
class _Factorization(Encoding):
    max_nodes: ClassVar[int] = 200_000
    is_on_edges_alone: ClassVar[bool] = True

    k: int = 8
    _: KW_ONLY
    normalize: bool = False
    logits: bool = False

    def __post_init__(self) -> None:
        self._check_integer("k", most=MAX_RANK)
        self._check_flag("normalize")
        self._check_flag("logits")

    @property
    def bytes_per_pair(self) -> int:
        return 4 * self.logits

    @property
    def bytes_per_node(self) -> int:
        return 8 * self.k * (1 + self.normalize)

    @abstractmethod
    def _factorize(self, graphs: GraphSet, run: Run) -> Solution: ...

    def _own_rows(self, factors: Any) -> Any:
        return factors

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        solution = self._factorize(graphs, run)
        factors = solution.factors
        nodes = self._own_rows(factors)
        if self.normalize:
            squares = np.einsum("ij,ij->i", nodes, nodes) if isinstance(nodes, np.ndarray) else nodes.square().sum(1)
            nodes = nodes / (squares**0.5 + 1e-8)[:, None]
        if not isinstance(factors, np.ndarray):
            nodes, factors = download(factors) * 2 if nodes is factors else download(nodes, factors)
        nodes = np.ascontiguousarray(nodes)
        stats = {
            "error": relative_error(solution.wrong, graphs),
            "objective": solution.objective,
            "steps": solution.steps,
            "converged": solution.converged,
        }
        pairs = _reconstruct(graphs, factors, run) if self.logits else None
        return Features(nodes, pairs, factors=factors, stats=stats, backend=solution.backend)


def relative_error(wrong: np.ndarray, graphs: GraphSet) -> np.ndarray:
    return np.sqrt(wrong / np.maximum(graphs.num_edges, 1))


def _reconstruct(graphs: GraphSet, factors: np.ndarray, run: Run) -> np.ndarray:
    pairs = np.empty((graphs.pair_ptr[-1], 1), dtype=np.float32)

    def work(batch: GraphBatch) -> None:
        left, right = batch.read_nodes(factors, run.device).tensor_split(2, dim=2)
        batch.write_pairs(pairs, (left @ right.mT)[..., None])

    map_batches(graphs, work, run.uncounted(), bytes_per_graph=lambda size: 4 * size * (size + factors.shape[1]))
    return pairs


@dataclass(frozen=True, kw_only=True)
class _Logistic(_Factorization):
    version: ClassVar[int] = SOLVER_VERSION

    bound: float | None = 4.0
    max_steps: int = 5000
    diagonal: bool = True
    tie: str | None = None
    start: str = "graph"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bound is not None:
            self._check_number("bound")
        self._check_integer("max_steps")
        self._check_flag("diagonal")
        self._check_choice("tie", (None, *TIES))
        self._check_choice("start", STARTS)

    def _solve(
        self, graphs: GraphSet, run: Run, gamma: float, margin: float | None, is_scaled: bool = False
    ) -> Solution:
        variant: dict[str, Any] = {
            "is_scaled": is_scaled,
            "tie": self.tie,
            "diagonal": self.diagonal,
            "start": self.start,
        }
        return solve(graphs, Problem(self.k, gamma, self.bound or math.inf, margin, self.max_steps, **variant), run)

    def _own_rows(self, factors: Any) -> Any:
        return factors if self.tie is None else factors[:, self.k :]


@dataclass(frozen=True, kw_only=True)
class LPCA(_Logistic):
    """Logistic PCA of the adjacency matrix (Chanpuriya et al., 2020, https://arxiv.org/abs/2006.05592).

    With S = 2A − 1, it minimises ``Σ_ij softplus(−S_ij (L Rᵀ)_ij)``: a sum over all n² entries, the
    diagonal included. Node i is encoded as row i of L followed by row i of R.

    Args:
        k: The number of columns in each factor. The encoding has 2k. Default 8.
        margin: A graph is done once every ``S_ij (L Rᵀ)_ij`` is at least this, which makes its
            reconstruction exact. ``None`` minimises to convergence. Default 1.
        bound: Every entry of L and R stays within ± this. ``None`` sets no limit. Default 4.
        max_steps: The most steps spent on one graph, restarts included. Default 5000.
        normalize: Scale each node's encoding to unit length. Default false.
        logits: Also give L Rᵀ as a pair feature, which models add to their attention. Default false.
        diagonal: Whether the entries with i = j count. Default true.
        tie: Leave one matrix free, and encode a node as its row of R alone. ``"fixed"`` gives all graphs the same L;
            ``"signs"`` makes R equal to L with every other column negated, which suits only undirected graphs.
            Default ``None``.
        start: ``"graph"``, the default, builds the starting point from the graph's edges and degrees.
            ``"noise"`` uses only its density. ``"graph_0.2"`` is for models of version 0.2.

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
        return self._solve(graphs, run, 0.0, self.margin)


@dataclass(frozen=True)
class LPCASim(_Logistic):
    """LPCA with a term that pulls together the rows of nodes with similar neighbourhoods.

    It adds ``γ/2 Σ_ij (‖l_i − l_j‖² + ‖r_i − r_j‖²) / (d_ij + 1)²`` to the objective of :class:`LPCA`, where
    d_ij counts the nodes that exactly one of i and j points to, and minimises to convergence.

    Args:
        k: The number of columns in each factor. The encoding has 2k. Default 8.
        gamma: The weight γ. More gives smoother encodings and a worse reconstruction. ``"auto"``, the default,
            is 0.4 n / tr Λ for each graph: about 0.4 on a molecule, and less on a larger graph, whose rows a fixed γ
            would make all alike.
        bound: Every entry of L and R stays within ± this. ``None`` sets no limit. Default 4.
        max_steps: The most steps spent on one graph. Default 5000.
        normalize: Scale each node's encoding to unit length. Default true.
        logits, diagonal, tie, start: As in :class:`LPCA`.
    """

    gamma: float | str = "auto"
    _: KW_ONLY
    normalize: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("gamma", allow_zero=True, allow_auto=True)

    def _factorize(self, graphs: GraphSet, run: Run) -> Solution:
        is_auto = self.gamma == "auto"
        return self._solve(graphs, run, AUTO_GAMMA if is_auto else float(self.gamma), None, is_auto)


@dataclass(frozen=True)
class TSVD(_Factorization):
    """The truncated singular value decomposition: L = U_k Σ_k and R = V_k.

    Columns beyond the rank of A are zero. In each column of R the first entry of largest magnitude is positive.

    Args:
        k: The number of columns in each factor. The encoding has 2k. Default 8.
        normalize: Scale each node's encoding to unit length. Default false.
        logits: Also give L Rᵀ as a pair feature. Default false.
    """

    def _factorize(self, graphs: GraphSet, run: Run) -> Solution:
        return truncated_svd(graphs, self.k, run)

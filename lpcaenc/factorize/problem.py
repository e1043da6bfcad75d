"""What is asked of the solver, and what it answers."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from lpcaenc.graphs import GraphSet

#: ``"noise"`` knows only a graph's density. ``"graph_0.2"`` leads to the kind of minimum that the checkpoints of
#: version 0.2 were trained on.
STARTS = ("graph", "noise", "graph_0.2")


@dataclass(frozen=True)
class Problem:
    """Minimise ``Σ_ij softplus(−S_ij (L Rᵀ)_ij) + γ (tr LᵀΛL + tr RᵀΛR)`` over ``[−bound, bound]``.

    With a margin, stop as soon as every ``S_ij (L Rᵀ)_ij`` reaches it; without one, at convergence.

    Attributes:
        is_scaled: Whether Λ is replaced by ``n Λ / tr Λ``, so that γ means the same on every graph.
        ridge: Added to Λ's diagonal, so that the means of the factors, which Λ ignores, cannot drift.
        tie: ``"fixed"`` leaves L at values that all graphs share, and ``"signs"`` makes R equal to L up to the
            signs of its columns.
        diagonal: Whether the entries with i = j count.
        start: One of ``STARTS``.
    """

    rank: int
    gamma: float = 0.0
    bound: float = math.inf
    margin: float | None = None
    max_steps: int = 5000
    _: KW_ONLY
    is_scaled: bool = False
    ridge: float = 0.0
    tie: str | None = None
    diagonal: bool = True
    start: str = "noise"

    @property
    def weight_decay(self) -> float:
        """The ridge's gradient is this times the factors."""
        return 2 * self.gamma * self.ridge

    @property
    def rank_scale(self) -> float:
        """Adam moves every entry equally far, and a logit sums k such moves, so steps shrink by this."""
        return min(1.0, math.sqrt(8 / self.rank))

    @property
    def bound_scale(self) -> float:
        return min(1.0, self.bound / 2)


@dataclass
class Solution:
    """The factors of every graph, and how good they are."""

    factors: Any  # [nodes, 2k]: L beside R. It is a NumPy array, unless solve has left it on a GPU.
    objective: np.ndarray  # [graphs], as are the rest
    wrong: np.ndarray  # entries that the reconstruction gets wrong
    steps: np.ndarray
    converged: np.ndarray
    backend: str

    @classmethod
    def blank(cls, graphs: GraphSet, rank: int, backend: str) -> "Solution":
        """Return room for a solution. As it stands, it is right for graphs without nodes."""
        count = len(graphs)
        return cls(
            factors=np.empty((graphs.total_nodes, 2 * rank), dtype=np.float32),
            objective=np.zeros(count),
            wrong=np.zeros(count, dtype=np.int64),
            steps=np.zeros(count, dtype=np.int64),
            converged=np.ones(count, dtype=bool),
            backend=backend,
        )

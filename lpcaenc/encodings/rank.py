"""``find_rank``: the lowest rank at which a factorisation of each graph is found exact."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from lpcaenc.factorize import SOLVER_VERSION, Problem, Ranks, lpca_ranks, svd_ranks
from lpcaenc.graphs import Graphs, GraphSet, Run

from .api import encode
from .base import Encoding, Features
from .factorizations import LPCA, MAX_RANK, TSVD, relative_error
from .result import EncodingResult

_DEFAULT_MAX_RANK = {"LPCA": 128, "TSVD": MAX_RANK}


@dataclass(frozen=True)
class ExactRank(Encoding):
    """The search as an encoding. Its width depends on all the graphs, so it cannot be computed in chunks."""

    version: ClassVar[int] = SOLVER_VERSION

    method: str
    min_rank: int
    max_rank: int
    effort: int
    diagonal: bool

    def __post_init__(self) -> None:
        self._check_integer("min_rank", most=MAX_RANK)
        self._check_integer("max_rank", least=self.min_rank, most=MAX_RANK)
        self._check_integer("effort")
        self._check_flag("diagonal")
        if self.method == "TSVD" and not self.diagonal:
            raise ValueError("tSVD always counts the diagonal")

    @property
    def max_nodes(self) -> int:  # type: ignore[override]
        return LPCA.max_nodes if self.method == "LPCA" else Encoding.max_nodes

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        if self.method == "TSVD":
            found = svd_ranks(graphs, self.min_rank, self.max_rank, run)
        else:
            problem = Problem(self.max_rank, 0.0, math.inf, 0.0, 0, diagonal=self.diagonal)
            found = lpca_ranks(graphs, problem, self.min_rank, self.effort, run)
        error = relative_error(found.wrong, graphs)
        stats = {"error": error, "steps": found.steps, "converged": error == 0, "rank": found.rank}
        factors = _trimmed(found, self.min_rank)
        return Features(factors, factors=factors, stats=stats, backend=found.backend)


def find_rank(
    graphs: Graphs,
    method: type[Encoding] = LPCA,
    *,
    min_rank: int = 1,
    max_rank: int | None = None,
    effort: int = 20,
    diagonal: bool = True,
    device: str | torch.device = "auto",
    backend: str = "auto",
    seed: int = 0,
    progress: bool = False,
) -> EncodingResult:
    """Find, for each graph, the lowest rank at which its reconstruction is exact.

    For LPCA this is a search, so the answer is an upper bound. ``stats["rank"]`` holds it, and ``factors(i)`` are
    unbounded factors of that rank whose reconstruction was checked in float64. A graph that is wrong even at
    ``max_rank`` is marked in ``stats.converged``.

    Args:
        graphs: As in :func:`encode`, as are ``device``, ``backend``, ``seed`` and ``progress``.
        method: The class ``LPCA`` or ``TSVD``.
        min_rank: The lowest rank to try. Default 1.
        max_rank: The highest. Default: 128 for LPCA, and 4096 for tSVD.
        effort: LPCA's most fresh starts at one rank. Only a near miss gets more than four. Default 20.
        diagonal: Whether LPCA must also get the entries with i = j right. Default true.
    """
    if method not in (LPCA, TSVD):
        raise TypeError(f"method must be the class LPCA or TSVD; got {method!r}")
    highest = _DEFAULT_MAX_RANK[method.__name__] if max_rank is None else max_rank
    search = ExactRank(method.__name__, min_rank, highest, effort, diagonal)
    return encode(graphs, search, device=device, backend=backend, seed=seed, progress=progress)


def _trimmed(found: Ranks, least: int) -> np.ndarray:
    widest = found.rank.max(initial=least)
    return np.ascontiguousarray(found.factors[:, :, :widest]).reshape(len(found.factors), 2 * widest)

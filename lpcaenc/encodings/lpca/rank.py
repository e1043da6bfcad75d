"""The lowest rank at which a factorisation of each graph is found exact."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.factorize import SOLVER_VERSION, Ranks, lpca_ranks, svd_ranks
from lpcaenc.graphs import GraphSet, Run

from .factorizations import LPCA, MAX_RANK, relative_error


@dataclass(frozen=True)
class ExactRank(Encoding):
    """The search as an encoding. Its width depends on all the graphs, so it cannot be computed in chunks."""

    version: ClassVar[int] = SOLVER_VERSION
    is_on_edges_alone: ClassVar[bool] = True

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
            found = lpca_ranks(graphs, self.min_rank, self.max_rank, self.effort, self.diagonal, run)
        error = relative_error(found.wrong, graphs)
        stats = {"error": error, "steps": found.steps, "converged": error == 0, "rank": found.rank}
        factors = _trimmed(found, self.min_rank)
        return Features(factors, factors=factors, stats=stats, backend=found.backend)


def _trimmed(found: Ranks, least: int) -> np.ndarray:
    widest = found.rank.max(initial=least)
    return np.ascontiguousarray(found.factors[:, :, :widest]).reshape(len(found.factors), 2 * widest)

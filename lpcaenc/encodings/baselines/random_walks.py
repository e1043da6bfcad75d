"""Encodings made of the powers of the random-walk matrix M = D⁻¹A."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from lpcaenc.encodings.base import Features, WeightedEncoding
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from .dense import dense_node_features, inverse_degrees

# Multiply-adds between two chances to report progress: a fraction of a second.
_WORK_PER_CALL = 2**29


@dataclass(frozen=True)
class _RandomWalk(WeightedEncoding):
    steps: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integer("steps")

    @property
    def bytes_per_node(self) -> int:
        return 4 * self.steps


@dataclass(frozen=True)
class RWSE(_RandomWalk):
    """Random-walk structural encoding: the probabilities that a walk is back at its start.

    Node i is encoded as ``(M¹_ii, …, M^steps_ii)``. Walks follow the direction of the edges, and end at a node
    without outgoing edges.

    Args:
        steps: The longest walk, and the width of the encoding. Default 20.
        weighted: A walk picks an edge in proportion to its weight. Default true.
    """

    steps: int = 20

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        if run.may_fuse:
            return Features(self._walk_sparsely(graphs, run), backend="numba")
        return Features(dense_node_features(graphs, run, self._walk_densely, width=self.steps, matrices=5))

    def _walk_sparsely(self, graphs: GraphSet, run: Run) -> np.ndarray:
        from .walk_kernel import BYTES_PER_NODE, LANES, write_return_probabilities  # importing Numba is slow

        nodes = np.empty((graphs.total_nodes, self.steps), dtype=np.float32)

        shares = _shares(graphs)

        def work(batch: GraphBatch) -> None:
            edges = int(graphs.num_edges[batch.indices].sum())
            stride = LANES * (1 + _WORK_PER_CALL // (LANES * self.steps * (edges + batch.size)))
            for first in range(0, batch.size, stride):
                write_return_probabilities(*batch.rows, shares, (first, first + stride), nodes)
                batch.report((first + stride) / batch.size)

        map_batches(graphs, work, run, bytes_per_graph=lambda size: BYTES_PER_NODE * size, threads=run.threads)
        return nodes

    def _walk_densely(self, adjacency: torch.Tensor) -> torch.Tensor:
        # The diagonal of M^(a + b) is the row sums of M^a ⊙ (M^b)ᵀ, so half of the powers suffice.
        outward = back = transition = _transition(adjacency)
        columns = [transition.diagonal(dim1=1, dim2=2)]
        for length in range(2, self.steps + 1):
            if length % 2:
                outward = outward @ transition
            else:
                back = outward
            columns.append((outward * back.mT).sum(dim=2))
        return torch.stack(columns, dim=2)


@dataclass(frozen=True)
class RRWP(_RandomWalk):
    """Relative random-walk probabilities, the encoding of GRIT.

    The pair (i, j) is encoded as ``(I_ij, M_ij, …, M^(steps − 1)_ij)``, and node i as the pair (i, i).

    Args:
        steps: The number of powers, and so both the width and the number of channels. Default 21.
        weighted: As in :class:`RWSE`.
    """

    max_nodes: ClassVar[int] = 5_000

    steps: int = 21

    @property
    def bytes_per_pair(self) -> int:
        return 4 * self.steps

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        nodes = np.empty((graphs.total_nodes, self.steps), dtype=np.float32)
        pairs = np.empty((graphs.pair_ptr[-1], self.steps), dtype=np.float32)

        def work(batch: GraphBatch) -> None:
            transition = _transition(batch.weighted_adjacency(run.device, torch.float64))
            power = torch.eye(batch.size, dtype=torch.float64, device=run.device).expand_as(transition)
            powers = [power.float()]
            for step in range(1, self.steps):
                power = power @ transition
                batch.report(step / self.steps)
                powers.append(power.float())
            stacked = torch.stack(powers, dim=3)
            batch.write_pairs(pairs, stacked)
            batch.write_nodes(nodes, stacked.diagonal(dim1=1, dim2=2).mT)

        map_batches(graphs, work, run, bytes_per_graph=lambda n: 8 * n * n * (self.steps + 4), threads=run.threads)
        return Features(nodes, pairs)


def _transition(adjacency: torch.Tensor) -> torch.Tensor:
    return adjacency * inverse_degrees(adjacency)[:, :, None]


def _shares(graphs: GraphSet) -> np.ndarray:
    """Return M on the edges."""
    degrees = np.diff(graphs.row_ptr)
    if graphs.weights is None:
        return np.repeat(1 / np.maximum(degrees, 1), degrees)
    sources = np.repeat(np.arange(graphs.total_nodes), degrees)
    totals = np.bincount(sources, graphs.weights)[sources]
    return graphs.weights / np.where(totals > 0, totals, 1)

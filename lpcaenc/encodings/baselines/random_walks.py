"""Encodings made of the powers of the random-walk matrix M = D⁻¹A."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from .dense import dense_node_features


@dataclass(frozen=True)
class _RandomWalk(Encoding):
    steps: int

    def __post_init__(self) -> None:
        self._check_integer("steps")


@dataclass(frozen=True)
class RWSE(_RandomWalk):
    """Random-walk structural encoding: the probabilities that a walk is back at its start.

    Node i is encoded as ``(M¹_ii, …, M^steps_ii)``. Walks follow the direction of the edges, and end at a node
    without outgoing edges.

    Args:
        steps: The longest walk, and the width of the encoding. Default 20.
    """

    steps: int = 20

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        if run.device.type == "cpu" and run.backend in ("auto", "numba"):
            return Features(self._walk_sparsely(graphs, run), backend="numba")
        return Features(dense_node_features(graphs, run, self._walk_densely, width=self.steps, matrices=5))

    def _walk_sparsely(self, graphs: GraphSet, run: Run) -> np.ndarray:
        from .walk_kernel import BYTES_PER_NODE, write_return_probabilities  # importing Numba is slow

        nodes = np.empty((graphs.total_nodes, self.steps), dtype=np.float32)

        def work(batch: GraphBatch) -> None:
            write_return_probabilities(nodes, batch.indices, graphs.node_ptr, graphs.row_ptr, graphs.targets)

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
            transition = _transition(batch.adjacency(run.device, torch.float64))
            power = torch.eye(batch.size, dtype=torch.float64, device=run.device).expand_as(transition)
            powers = [power.float()]
            for _ in range(1, self.steps):
                power = power @ transition
                powers.append(power.float())
            stacked = torch.stack(powers, dim=3)
            batch.write_pairs(pairs, stacked)
            batch.write_nodes(nodes, stacked.diagonal(dim1=1, dim2=2).mT)

        map_batches(graphs, work, run, bytes_per_graph=lambda n: 8 * n * n * (self.steps + 4), threads=run.threads)
        return Features(nodes, pairs)


def _transition(adjacency: torch.Tensor) -> torch.Tensor:
    return adjacency / adjacency.sum(dim=2, keepdim=True).clamp_(min=1)

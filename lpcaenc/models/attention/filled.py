"""Attention in a batch of fixed shape. It is planned on the device, so the host needs none of the sizes."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Data

from lpcaenc.models.attention.padded import GPU_QUANTUM, PaddedAttention
from lpcaenc.models.attention.pair_states import AllPairs


@dataclass(frozen=True)
class Filler:
    """``batch.filler`` says that the last graph only brings the nodes, edges and pairs up to fixed numbers.

    That graph has no target and no edge to another graph, and batch norm leaves it out, so it changes no gradient.

    Attributes:
        real_rows: For each of the fixed numbers, which all differ, how many of the rows are real.
        pairs: The fixed number of pairs. The filler's own repeat or end early, as that number requires.
        largest: No real graph has more nodes.
    """

    real_rows: dict[int, Tensor]
    pairs: int
    largest: int


def is_filled(batch: Data) -> bool:
    return isinstance(batch.get("filler"), Filler)


class FilledPairs(AllPairs):
    def __init__(self, batch: Data, heads: int) -> None:
        self.heads, self.count, self.device, self._log = heads, batch.filler.pairs, batch.ptr.device, None
        self._ptr, self._graph, self._sizes = batch.ptr, batch.batch, batch.ptr.diff()
        self._starts = functional.pad(self._sizes[:-1].square().cumsum(0), (1, 0))
        pairs = torch.arange(self.count, device=self.device)
        graph = torch.searchsorted(self._starts[1:], pairs, right=True)
        place, size, first = pairs - self._starts[graph], self._sizes[graph], self._ptr[graph]
        self.nodes = first + place // size % size, first + place % size

    def features(self, batch: Data) -> Tensor:
        return batch.pe_pair

    def of_edges(self, edge_index: Tensor) -> Tensor:
        graph = self._graph[edge_index[1]]
        key, query = edge_index - self._ptr[graph]
        return (self._starts[graph] + query * self._sizes[graph] + key).clamp_(max=self.count - 1)

    def attend(self, projections: Tensor, gates: Tensor, scorer: Tensor, dropout: float) -> tuple[Tensor, Tensor]:
        return self._attend_in_torch(projections, gates, scorer, dropout)


class FilledAttention(PaddedAttention):
    """One group of the largest size, in which the filler's nodes share places if there are too many."""

    def __init__(self, batch: Data, heads: int) -> None:
        self.heads, self.device, self._log, self._batch = heads, batch.ptr.device, None, batch
        graph, sizes, size = batch.batch, batch.ptr.diff(), -(-batch.filler.largest // GPU_QUANTUM) * GPU_QUANTUM
        self.bias_length = len(sizes) * heads * size**2
        self._bias_lengths, self._node_lengths = [self.bias_length], [len(sizes) * size]
        self._positions = (torch.arange(len(graph), device=self.device) - batch.ptr[graph]) % size
        self._node_slots = graph * size + self._positions
        matrices = graph[:, None] * heads + torch.arange(heads, device=self.device)
        self._row_starts = (matrices * size + self._positions[:, None]) * size
        self._real_keys = [torch.arange(size, device=self.device) < sizes.clamp(min=1).view(-1, 1, 1, 1)]

    def features(self, batch: Data) -> Tensor:
        return batch.pe_pair

    def pair_slots(self) -> Tensor:
        queries, keys = FilledPairs(self._batch, self.heads).nodes
        return self.edge_slots(torch.stack([keys, queries]))

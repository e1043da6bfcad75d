"""A padded, masked batch of graphs of similar size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from lpcaenc.core.ragged import offsets, ranges
from lpcaenc.core.transfers import download, upload

from .collection import GraphSet


class _Structure(NamedTuple):
    """What a batch keeps on a device."""

    mask: torch.Tensor
    node_starts: torch.Tensor  # in the collection, as is the next
    pair_starts: torch.Tensor
    source: torch.Tensor
    target: torch.Tensor


@dataclass(frozen=True)
class GraphBatch:
    """Some graphs of a collection, each padded to ``size`` nodes.

    Long work calls ``report`` now and then with the share of it that is done. That moves the progress bar, and raises
    if the job has been interrupted.
    """

    graphs: GraphSet
    indices: np.ndarray
    size: int
    report: Callable[[float], None] = lambda share: None

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: np.ndarray | slice) -> "GraphBatch":
        return GraphBatch(self.graphs, self.indices[rows], self.size, self.report)

    @cached_property
    def num_nodes(self) -> np.ndarray:
        return self.graphs.num_nodes[self.indices]

    @cached_property
    def node_rows(self) -> np.ndarray:
        """Where the real nodes lie in the collection."""
        return ranges(self.graphs.node_ptr[self.indices], self.num_nodes)

    @cached_property
    def padded_rows(self) -> np.ndarray:
        """Where the real nodes lie among the batch's ``len(self) * size`` rows."""
        return ranges(np.arange(len(self)) * self.size, self.num_nodes)

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """What a CPU kernel takes: the collection's ``node_ptr``, ``row_ptr`` and ``targets``, and the indices."""
        return self.graphs.node_ptr, self.graphs.row_ptr, self.graphs.targets, self.indices

    def upload(self, device: torch.device, *arrays: np.ndarray) -> list[torch.Tensor]:
        """Return the arrays on the device. The first call takes the sizes and the edges along, and they stay there."""
        if device in self._structures:
            return upload(device, *arrays) if arrays else []
        graphs, indices = self.graphs, self.indices
        own = self.num_nodes, graphs.node_ptr[indices], graphs.pair_ptr[indices], self._degrees, self._targets
        num_nodes, node_starts, pair_starts, degrees, target, *others = upload(device, *own, *arrays)
        mask = torch.arange(self.size, device=device) < num_nodes[:, None]
        source = (
            mask.flatten().nonzero_static(size=len(degrees))[:, 0].repeat_interleave(degrees, output_size=len(target))
        )
        self._structures[device] = _Structure(mask, node_starts, pair_starts, source, target.long())
        return others

    def mask(self, device: torch.device) -> torch.Tensor:
        """Return ``[graphs, size]``, true at real nodes."""
        return self._on(device).mask

    def adjacency(
        self, device: torch.device, dtype: torch.dtype = torch.float32, rows: slice | None = None
    ) -> torch.Tensor:
        """Return ``[graphs, size, size]``, zero in the padding, or only a range of each graph's rows."""
        first, end = (rows.start, rows.stop) if rows else (0, self.size)
        (source, target), cells = self.edges(device), len(self) * (end - first) * self.size
        if end - first < self.size:
            graph, row = source // self.size, source % self.size
            # The other rows go to a spare cell, since selecting would wait for a GPU.
            ones = ((graph * (end - first) + row - first) * self.size + target).where(
                (first <= row) & (row < end), cells
            )
        else:
            ones = source * self.size + target
        adjacency = torch.zeros(cells + 1, dtype=dtype, device=device).index_fill_(0, ones, 1)
        return adjacency[:cells].view(len(self), end - first, self.size)

    def weighted_adjacency(self, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
        """Return :meth:`adjacency` with the weights in place of the ones, if the collection has any."""
        if self.graphs.weights is None:
            return self.adjacency(device, dtype)
        (weights,), adjacency = self.upload(device, self.graphs.weights[self.edge_rows]), self.adjacency(device, dtype)
        adjacency.flatten(end_dim=1)[self.edges(device)] = weights.to(dtype)
        return adjacency

    def edges(self, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each edge's source among the batch's ``len(self) * size`` rows, and its target within its graph."""
        return self._on(device).source, self._on(device).target

    @cached_property
    def degree_variances(self) -> tuple[np.ndarray, np.ndarray]:
        """The variance of each graph's out-degrees, and that of its in-degrees."""
        n, ones, starts = self.num_nodes, self.graphs.num_edges[self.indices], offsets(self.num_nodes)[:-1]
        in_degrees = np.bincount(np.repeat(starts, ones) + self._targets, minlength=n.sum())
        first, second = (np.add.reduceat(one**2, starts) / n - (ones / n) ** 2 for one in (self._degrees, in_degrees))
        return first, second

    def read_nodes(self, values: np.ndarray, device: torch.device) -> torch.Tensor:
        """Return the batch's rows of the collection's ``[nodes, width]`` as ``[graphs, size, width]``, zero-padded."""
        padded = np.zeros((len(self) * self.size, values.shape[1]), dtype=values.dtype)
        padded[self.padded_rows] = values[self.node_rows]
        return upload(device, padded)[0].view(len(self), self.size, values.shape[1])

    def write_nodes(self, out: np.ndarray, padded: torch.Tensor | np.ndarray) -> None:
        """Copy the real rows of ``[graphs, size, width]`` into the collection's ``[nodes, width]``."""
        values = _on_host(padded).reshape(len(self) * self.size, out.shape[1])
        out[self.node_rows] = values.take(self.padded_rows, axis=0)

    def write_pairs(self, out: np.ndarray, padded: torch.Tensor | np.ndarray) -> None:
        """Copy the real pairs of ``[graphs, size, size, channels]`` into the collection's ``[pairs, channels]``."""
        values, starts = _on_host(padded), self.graphs.pair_ptr[self.indices]
        if len(self) == 1:  # Only a lone graph can be so large that a temporary copy matters.
            n = self.num_nodes[0]
            out[starts[0] : starts[0] + n * n].reshape(n, n, out.shape[1])[:] = values[0, :n, :n]
            return
        for n in np.unique(self.num_nodes):
            members = self.num_nodes == n
            windows = sliding_window_view(out, n * n, axis=0, writeable=True).mT
            windows[starts[members]] = values[members, :n, :n].reshape(members.sum(), n * n, out.shape[1])

    def write_edges(self, out: np.ndarray, padded: torch.Tensor) -> None:
        """Copy the edges of ``[graphs, size, size, channels]`` into the collection's ``[edges, channels]``."""
        out[self.edge_rows] = _on_host(padded.flatten(end_dim=1)[self.edges(padded.device)])

    @cached_property
    def edge_rows(self) -> np.ndarray:
        """Where the edges lie in the collection."""
        return ranges(self.graphs.edge_ptr[self.indices], self.graphs.num_edges[self.indices])

    def place_nodes(self, out: torch.Tensor, padded: torch.Tensor) -> None:
        """Do :meth:`write_nodes` within a device. The padding goes to a spare last row, as selecting would wait."""
        held, nodes = self._on(out.device), torch.arange(self.size, device=out.device)
        out[(held.node_starts[:, None] + nodes).where(held.mask, len(out) - 1)] = padded

    def place_pairs(self, out: torch.Tensor, padded: torch.Tensor) -> None:
        """Do :meth:`write_pairs` in the same way."""
        held, nodes = self._on(out.device), torch.arange(self.size, device=out.device)
        rows = (held.pair_starts[:, None] + nodes * held.mask.sum(1, keepdim=True))[:, :, None] + nodes
        out[rows.where(held.mask[:, :, None] & held.mask[:, None], len(out) - 1)] = padded

    def _on(self, device: torch.device) -> _Structure:
        self.upload(device)
        return self._structures[device]

    @cached_property
    def _structures(self) -> dict[torch.device, _Structure]:
        return {}

    @cached_property
    def _degrees(self) -> np.ndarray:
        return self.graphs.row_ptr[1:].take(self.node_rows) - self.graphs.row_ptr.take(self.node_rows)

    @cached_property
    def _targets(self) -> np.ndarray:
        return self.graphs.targets.take(self.edge_rows)


def _on_host(values: torch.Tensor | np.ndarray) -> np.ndarray:
    return download(values)[0] if isinstance(values, torch.Tensor) else values


def padded_sizes(num_nodes: np.ndarray) -> np.ndarray:
    """Round sizes up, by at most 3 nodes or an eighth. A graph's padding thus depends on its own size alone."""
    quantum = 2 ** np.maximum(np.frexp(num_nodes)[1].astype(np.int64) - 4, 2)
    return -(-num_nodes // quantum) * quantum

"""A dataset collated once, from which batches are gathered on the device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, InMemoryDataset

from lpcaenc.core.ragged import offsets, ranges
from lpcaenc.core.transfers import upload
from lpcaenc.graphs.pyg import stored_graphs
from lpcaenc.results.pairs import checked_pairs

#: Gives the pair features of some graphs, ``[Σ n², channels]``, on a device.
type PairSource = Callable[[np.ndarray, torch.device], Tensor]


class Level(NamedTuple):
    """The attributes that have equally many rows in each graph, such as all those of the nodes."""

    lengths: np.ndarray
    rows: int
    spans: Tensor  # [2, graphs] on the device: each graph's first row, and its number of rows
    tensors: dict[str, Tensor]


class GraphStore:
    """Holds the flat tensors of a dataset on a device and gathers batches from them.

    A batch has the tensors that PyG's ``DataLoader`` would give. It costs a few indexing operations, where the loader
    builds an object for each graph, and it never waits for the device: all sizes are also kept on the host.

    Args:
        graphs: Their float16 attributes stay so until a batch needs them.
        device: Where the batches are made.
        pairs: Supplies ``pe_pair`` for each batch, where holding it would take too much memory.
        replaced: Attributes to use in place of the graphs' own.
    """

    def __init__(
        self,
        graphs: InMemoryDataset,
        device: torch.device | str = "cpu",
        pairs: PairSource | None = None,
        replaced: Mapping[str, Tensor] | None = None,
    ) -> None:
        stored = stored_graphs(graphs)
        self.device, self.node_counts, self.pairs = torch.device(device), stored.num_nodes, pairs
        tensors = {name: stored.gather(name) for name in stored.values} | dict(replaced or {})
        if "pe_pair" in tensors:
            checked_pairs(tensors, self.node_counts)
            tensors.pop("pe_pair_order", None)
        self.levels: list[Level] = []
        self.level_of(self.node_counts)
        for name, values in tensors.items():
            self.level_of(stored.lengths(name)).tensors[name] = values.to(self.device)

    def level_of(self, lengths: np.ndarray) -> Level:
        """Find or add the level with this many rows in each graph. The first is that of the nodes."""
        for level in self.levels:
            if np.array_equal(level.lengths, lengths):
                return level
        (spans,) = upload(self.device, np.stack([offsets(lengths)[:-1], lengths]))
        self.levels.append(Level(lengths, int(lengths.sum()), spans, {}))
        return self.levels[-1]

    def batch(self, indices: np.ndarray) -> Data:
        """The graphs at ``indices`` as one batch, with their sizes also in the NumPy array ``node_counts``."""
        return self._gather(indices, *upload(self.device, indices))

    def batches(self, groups: list[np.ndarray]) -> Iterator[Data]:
        """A batch for each array of indices. They all go to the device in one piece."""
        on_device = upload(self.device, np.concatenate(groups))[0].split([len(group) for group in groups])
        return map(self._gather, groups, on_device)

    @torch.no_grad()
    def apply(self, model: Callable[[Data], Tensor], indices: np.ndarray, batch_size: int, per_node: bool) -> Tensor:
        """Return a model's outputs on the CPU, in the order of ``indices``."""
        # Batch mates do not matter in evaluation, so graphs of like size go together and need little padding.
        order = np.argsort(self.node_counts[indices], kind="stable")
        groups = np.split(indices[order], range(batch_size, len(indices), batch_size))
        outputs = torch.cat([model(batch) for batch in self.batches(groups)]).cpu()
        rows = self.node_counts[indices] if per_node else np.ones_like(indices)
        return outputs[ranges(offsets(rows[order])[order.argsort()], rows)]

    def collate(self, spans: Sequence[Tensor], totals: Sequence[int]) -> Data:
        """Gather, for each level, its ``totals`` rows from ``spans`` [2, graphs]. A span may run past the end."""
        batch = Data(num_nodes=totals[0])
        for level, (starts, lengths), total in zip(self.levels, spans, totals, strict=True):
            if not level.tensors and level is not self.levels[0]:
                continue
            ptr = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
            graph = torch.repeat_interleave(lengths, output_size=total)
            rows = (starts - ptr[:-1]).index_select(0, graph).add_(torch.arange(total, device=self.device))
            if level is self.levels[0]:
                batch.ptr, batch.batch = ptr, graph
            rows.clamp_(max=level.rows - 1)
            for name, values in level.tensors.items():
                if name == "edge_index":
                    batch[name] = values.gather(1, rows.expand(2, -1)) + batch.ptr.index_select(0, graph)
                else:
                    batch[name] = _widened(values.index_select(0, rows))
        return batch

    def _gather(self, indices: np.ndarray, on_device: Tensor) -> Data:
        spans = [level.spans.index_select(1, on_device) for level in self.levels]
        batch = self.collate(spans, [int(level.lengths[indices].sum()) for level in self.levels])
        batch.node_counts = self.node_counts[indices]
        if self.pairs is not None:
            batch.pe_pair = _widened(self.pairs(indices, self.device))
        return batch


def _widened(values: Tensor) -> Tensor:
    return values.float() if values.dtype == torch.float16 else values

"""A dataset collated once, from which batches are gathered on the device."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, InMemoryDataset

from lpcaenc.core.ragged import offsets, ranges
from lpcaenc.core.transfers import upload
from lpcaenc.graphs.pyg import stored_graphs
from lpcaenc.results.pairs import checked_pairs

#: Gives the pair features of some graphs, ``[Σ n², channels]``, on a device.
PairSource: TypeAlias = Callable[[np.ndarray, torch.device], Tensor]


class _Level(NamedTuple):
    """The attributes that have equally many rows in each graph, such as all those of the nodes."""

    lengths: np.ndarray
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
        self.device, self.node_counts, self._pairs = torch.device(device), stored.num_nodes, pairs
        tensors = {name: stored.gather(name) for name in stored.values} | dict(replaced or {})
        if "pe_pair" in tensors:
            checked_pairs(tensors, self.node_counts)
            tensors.pop("pe_pair_order", None)
        self._levels = [self._level(self.node_counts)]
        for name, values in tensors.items():
            lengths = stored.lengths(name)
            if not any(np.array_equal(level.lengths, lengths) for level in self._levels):
                self._levels.append(self._level(lengths))
            level = next(level for level in self._levels if np.array_equal(level.lengths, lengths))
            level.tensors[name] = values.to(self.device)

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

    def _level(self, lengths: np.ndarray) -> _Level:
        return _Level(lengths, upload(self.device, np.stack([offsets(lengths)[:-1], lengths]))[0], {})

    def _gather(self, indices: np.ndarray, on_device: Tensor) -> Data:
        node_counts = self.node_counts[indices]
        batch = Data(num_nodes=int(node_counts.sum()), node_counts=node_counts)
        for level in self._levels:
            starts, lengths = level.spans.index_select(1, on_device)
            total, ptr = int(level.lengths[indices].sum()), torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
            graph = torch.repeat_interleave(lengths, output_size=total)
            rows = (starts - ptr[:-1]).index_select(0, graph).add_(torch.arange(total, device=self.device))
            if level is self._levels[0]:
                batch.ptr, batch.batch = ptr, graph
            for name, values in level.tensors.items():
                if name == "edge_index":
                    batch[name] = values.gather(1, rows.expand(2, -1)) + batch.ptr.index_select(0, graph)
                else:
                    batch[name] = _widened(values.index_select(0, rows))
        if self._pairs is not None:
            batch.pe_pair = _widened(self._pairs(indices, self.device))
        return batch


def _widened(values: Tensor) -> Tensor:
    return values.float() if values.dtype == torch.float16 else values

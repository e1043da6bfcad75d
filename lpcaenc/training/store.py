"""A dataset collated once, from which batches are gathered on the device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, InMemoryDataset

from lpcaenc.datasets.storage import FlatStorage


class GraphStore:
    """Holds the flat tensors of a dataset on a device and gathers batches from them.

    A batch has the tensors that PyG's ``DataLoader`` would give. It costs a few indexing operations, where the loader
    builds an object for each graph, and it never waits for the device: all sizes are kept on the host.
    """

    def __init__(self, graphs: InMemoryDataset, device: torch.device | str = "cpu") -> None:
        if graphs.transform is not None:
            raise ValueError("the graphs have a transform, which a store would skip; apply it as a pre_transform")
        graphs = graphs if graphs._indices is None else graphs.copy()
        flat = graphs._data
        self.device = torch.device(device)
        self._tensors = {name: value.to(device) for name, value in flat.items() if isinstance(value, Tensor)}
        slices = FlatStorage.of(graphs).slices
        self._offsets = {name: slices[name].numpy() for name in self._tensors}
        node_level = next((name for name in ("x", "pos") if name in self._offsets), None)
        if node_level is None and "_num_nodes" not in flat._store.__dict__:
            raise ValueError("the graphs need x or num_nodes, which say how many nodes they have")
        self.node_counts = np.array(flat._num_nodes) if node_level is None else np.diff(self._offsets[node_level])

    def batch(self, indices: np.ndarray) -> Data:
        """The graphs at ``indices`` as one batch, with their sizes also in the NumPy array ``node_counts``."""
        node_counts = self.node_counts[indices]
        ptr = np.concatenate([[0], node_counts.cumsum()])
        batch = Data(num_nodes=int(ptr[-1]), node_counts=node_counts, ptr=self._upload(ptr))
        batch.batch = self._repeat(np.arange(len(indices)), node_counts)
        for name, values in self._tensors.items():
            starts = self._offsets[name][indices]
            lengths = self._offsets[name][indices + 1] - starts
            rows = self._repeat(starts - (lengths.cumsum() - lengths), lengths)
            rows += torch.arange(len(rows), device=self.device)
            if name == "edge_index":
                batch[name] = values.gather(1, rows.expand(2, -1)) + self._repeat(ptr[:-1], lengths)
            else:
                batch[name] = values.index_select(0, rows)
        return batch

    def batches(self, indices: np.ndarray, batch_size: int) -> Iterator[Data]:
        """Consecutive batches of ``indices``; the last may be smaller."""
        return (self.batch(indices[start : start + batch_size]) for start in range(0, len(indices), batch_size))

    def _repeat(self, values: np.ndarray, counts: np.ndarray) -> Tensor:
        return self._upload(values).repeat_interleave(self._upload(counts), output_size=int(counts.sum()))

    def _upload(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array).to(self.device, non_blocking=True)

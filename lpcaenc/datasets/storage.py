"""Joining and reordering PyG's flat storage without building one object per graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.utils import cumsum

from lpcaenc.graphs.pyg import flat_tensors


@dataclass
class FlatStorage:
    """Every attribute of many graphs as one tensor, and where each graph's part of it starts."""

    values: dict[str, Tensor]
    slices: dict[str, Tensor]

    @classmethod
    def of(cls, dataset: InMemoryDataset) -> Self:
        """Share the tensors of a dataset without regard to any selection."""
        return cls(*flat_tensors(dataset))

    @classmethod
    def collate(cls, graphs: Sequence[Data]) -> Self:
        """Join graphs whose attributes are all tensors."""
        parts = {key: [graph[key] for graph in graphs] for key in graphs[0].to_dict()}
        sizes = {key: torch.tensor([part.size(_graph_dim(key)) for part in parts[key]]) for key in parts}
        return cls(
            {key: torch.cat(parts[key], _graph_dim(key)) for key in parts}, {key: cumsum(sizes[key]) for key in parts}
        )

    @classmethod
    def drain(cls, parts: Sequence[Self]) -> Self:
        """Concatenate ``parts`` and leave them empty, so that only one attribute at a time is held twice."""
        joined = cls({}, {})
        for key in list(parts[0].values):
            joined.values[key] = torch.cat([part.values.pop(key) for part in parts], _graph_dim(key))
            joined.slices[key] = cumsum(torch.cat([part.slices.pop(key).diff() for part in parts]))
        return joined

    def __len__(self) -> int:
        return len(self.slices["edge_index"]) - 1

    def select(self, positions: Tensor) -> Self:
        """Copy the graphs at ``positions``, in that order."""
        selected = type(self)({}, {})
        for key, value in self.values.items():
            sizes = self.slices[key].diff()[positions]
            selected.slices[key] = cumsum(sizes)
            shifts = (self.slices[key][positions] - selected.slices[key][:-1]).repeat_interleave(sizes)
            selected.values[key] = value.index_select(_graph_dim(key), torch.arange(len(shifts)) + shifts)
        return selected

    def to_dataset(self) -> InMemoryDataset:
        """Wrap the tensors in a dataset, without copying them."""
        return self.fill(InMemoryDataset())

    def fill(self, dataset: InMemoryDataset) -> InMemoryDataset:
        dataset.data = Data(**self.values)
        dataset.slices = {key: self.slices[key] for key in self.values}
        return dataset


def _graph_dim(key: str) -> int:
    return 1 if key == "edge_index" else 0

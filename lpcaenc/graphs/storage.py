"""Many graphs with all their attributes, as PyG stores them, but without PyG."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lpcaenc.core.ragged import ranges


@dataclass(frozen=True)
class StoredGraphs:
    """Each attribute of many graphs as one tensor, and where each graph's part of it starts.

    ``chosen`` picks some of the graphs without copying them.
    """

    values: dict[str, Tensor]
    slices: dict[str, np.ndarray]
    stored_nodes: np.ndarray
    chosen: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.num_nodes)

    def __getitem__(self, positions: np.ndarray | Tensor | slice) -> Self:
        positions = positions.numpy() if isinstance(positions, Tensor) else positions
        return replace(self, chosen=self._pick(np.arange(len(self.stored_nodes)))[positions])

    @property
    def num_nodes(self) -> np.ndarray:
        return self._pick(self.stored_nodes)

    def starts(self, name: str) -> np.ndarray:
        return self._pick(self.slices[name][:-1])

    def lengths(self, name: str) -> np.ndarray:
        return self._pick(np.diff(self.slices[name]))

    def gather(self, name: str) -> Tensor:
        """Return an attribute of the chosen graphs. It is a view where they are consecutive."""
        values, dim = self.values[name], int(name == "edge_index")
        if self.chosen is None:
            return values
        starts, lengths = self.starts(name), self.lengths(name)
        if len(starts) and (np.diff(self.chosen) == 1).all():
            return values.narrow(dim, int(starts[0]), int(lengths.sum()))
        return values.index_select(dim, torch.from_numpy(ranges(starts, lengths)).to(values.device))

    def _pick(self, by_graph: np.ndarray) -> np.ndarray:
        return by_graph if self.chosen is None else by_graph[self.chosen]

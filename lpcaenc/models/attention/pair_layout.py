"""Attention within each graph of a batch: what it computes, and where an implementation keeps a value per pair."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from lpcaenc.core.ragged import offsets
from lpcaenc.core.transfers import upload
from lpcaenc.results.pairs import checked_pairs

CLIP_BOUND = 5.0
CLIP_EPSILON = 1e-6


def starts(lengths: np.ndarray) -> np.ndarray:
    return offsets(lengths)[:-1]


class PairLayout(ABC):
    """Planned on the host once per batch, from the sizes of its graphs, and shared by all layers.

    The bias of query i, key j and head h is at ``row_starts[i, h] + key_stride * (position of j in its graph)``.
    """

    key_stride: int
    bias_length: int

    def __init__(self, sizes: np.ndarray, heads: int, device: torch.device) -> None:
        self.sizes, self.heads, self.device = sizes, heads, device
        self.graph = np.repeat(np.arange(len(sizes)), sizes)
        self.position = np.arange(len(self.graph)) - starts(sizes)[self.graph]

    @abstractmethod
    def attend(self, projections: Tensor, bias: Tensor | None, dropout: float = 0.0, clipped: bool = False) -> Tensor:
        """From queries ‖ keys ‖ values [nodes, 3 · width] to softmax(q kᵀ / √(head width) + bias) v, [nodes, width].

        ``dropout`` acts on the weights. ``clipped`` asks for GTe's form: logits are clipped to ±``CLIP_BOUND``, no node
        attends to itself, and ``CLIP_EPSILON`` is added to the sum of the weights.
        """

    def features(self, batch: Data) -> Tensor:
        return checked_pairs(batch, self.sizes)

    def bias(self, values: Tensor, slots: Tensor) -> Tensor:
        """A bias for :meth:`attend`, with ``values`` summed into their slots and zero elsewhere."""
        return values.new_zeros(self.bias_length).scatter_add_(0, slots, values.flatten())

    @torch.compiler.disable
    def edge_slots(self, edge_index: Tensor) -> Tensor:
        """The slots of [edges, heads] values. Along an edge j → i, node i is the query and j the key."""
        columns = (self._positions * self.key_stride).index_select(0, edge_index[0])
        return (self._row_starts.index_select(0, edge_index[1]) + columns.unsqueeze(1)).flatten()

    def pair_slots(self) -> Tensor:
        """The slots of [pairs, heads] values that list each graph's n² pairs, query by query."""
        total, lengths = int(self.sizes @ self.sizes), self._partners
        shifts = self._row_starts - self.key_stride * (lengths.cumsum(0) - lengths)[:, None]
        shifts = shifts.repeat_interleave(lengths, dim=0, output_size=total)
        return (shifts + self.key_stride * torch.arange(total, device=self.device).unsqueeze(1)).flatten()

    def _place(self, row_starts: np.ndarray, *own: np.ndarray) -> list[Tensor]:
        """Complete the layout, and take it to the device in one copy with a subclass's own arrays."""
        placed = upload(self.device, row_starts, self.position, self.sizes[self.graph], *own)
        self._row_starts, self._positions, self._partners, *others = placed
        return others

"""Attention in plain torch, for any device and dtype: the graphs of a batch are padded in groups of similar size."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lpcaenc.models.pair_layout import CLIP_BOUND, CLIP_EPSILON, PairLayout, starts

# What one more group costs, in padded node pairs: an estimate from a GPU's launch overhead.
GROUP_COST = 1_000_000


def group_sizes(sizes: np.ndarray, group_cost: int) -> np.ndarray:
    """The ascending padded sizes that minimise the number of padded pairs plus ``group_cost`` for each group."""
    distinct, counts = np.unique(sizes, return_counts=True)
    smaller = np.concatenate([[0], counts.cumsum()])
    cost = np.zeros(len(distinct) + 1, dtype=np.int64)  # cost[i]: the best for the i smallest distinct sizes
    chosen: list[list[int]] = [[]]
    for end, size in enumerate(distinct.tolist(), start=1):
        candidates = cost[:end] + (smaller[end] - smaller[:end]) * size**2
        start = candidates.argmin()
        cost[end] = candidates[start] + group_cost
        chosen.append([*chosen[start], size])
    return np.array(chosen[-1])


class PaddedAttention(PairLayout):
    """Grouping changes no result: attention never crosses graphs, and all else works on the flat rows."""

    key_stride = 1

    def __init__(self, sizes: np.ndarray, heads: int, device: torch.device, group_cost: int = GROUP_COST) -> None:
        super().__init__(sizes, heads, device)
        occupied = np.maximum(sizes, 1)  # An empty graph keeps one key, because a softmax over no keys is NaN.
        group_size = group_sizes(occupied, group_cost)
        group = np.searchsorted(group_size, occupied)
        counts, padded, order = np.bincount(group), group_size[group], np.argsort(group, kind="stable")

        def first_in_groups(lengths: np.ndarray) -> np.ndarray:
            return starts(lengths[order])[order.argsort()][self.graph]

        size = padded[self.graph, None]
        row = np.arange(heads) * size + self.position[:, None]
        self.row_starts = first_in_groups(heads * padded**2)[:, None] + row * size
        self._bias_lengths = (counts * heads * group_size**2).tolist()
        self.bias_length = sum(self._bias_lengths)
        self._node_lengths = (counts * group_size).tolist()
        self._node_slots = self.upload(first_in_groups(padded) + self.position)
        grouped_sizes = self.upload(occupied[order]).view(-1, 1, 1, 1).split(counts.tolist())
        self._real_keys = [
            torch.arange(n, device=device) < of_group for n, of_group in zip(group_size, grouped_sizes, strict=True)
        ]

    @torch.compiler.disable  # The number of groups changes from batch to batch.
    def attend(self, projections: Tensor, bias: Tensor | None, dropout: float = 0.0, clipped: bool = False) -> Tensor:
        padded = projections.new_zeros(sum(self._node_lengths), projections.size(1))
        groups = padded.index_copy_(0, self._node_slots, projections).split(self._node_lengths)
        biases = [None] * len(groups) if bias is None else bias.split(self._bias_lengths)
        outputs = []
        for rows, flat_bias, real in zip(groups, biases, self._real_keys, strict=True):
            count, size = len(real), real.size(-1)
            query, key, value = rows.view(count, size, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            term = None if flat_bias is None else flat_bias.view(count, self.heads, size, size)
            if clipped:
                output = functional.dropout(_clipped_weights(query, key, term, real), dropout).to(value.dtype) @ value
            else:
                mask = real if term is None else term.to(query.dtype).where(real, -torch.inf)
                output = functional.scaled_dot_product_attention(query, key, value, mask, dropout)
            outputs.append(output.transpose(1, 2).reshape(count * size, -1))
        return torch.cat(outputs).index_select(0, self._node_slots)


def _clipped_weights(query: Tensor, key: Tensor, bias: Tensor | None, real_keys: Tensor) -> Tensor:
    """Clipping rules out ``scaled_dot_product_attention``, and makes the plain exponential safe."""
    logits = query @ key.mT * query.size(-1) ** -0.5
    logits = logits if bias is None else logits + bias
    others = real_keys & ~torch.eye(key.size(-2), dtype=torch.bool, device=key.device)
    weights = logits.clamp(-CLIP_BOUND, CLIP_BOUND).exp() * others
    return weights / (weights.sum(dim=-1, keepdim=True) + CLIP_EPSILON)

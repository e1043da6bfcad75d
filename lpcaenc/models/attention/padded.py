"""Attention in plain torch, for any device and dtype: the graphs of a batch are padded in groups of similar size."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from lpcaenc.models.attention.pair_layout import CLIP_BOUND, CLIP_EPSILON, PairLayout, starts

# What one more group costs, in padded node pairs: an estimate from a GPU's launch overhead.
GROUP_COST = 1_000_000
CPU_GROUP_COST = 10_000
# A GPU's attention kernels pad the rows of a bias to a multiple of this anyway, and fewer shapes reuse more memory.
GPU_QUANTUM = 8
# cuDNN's kernel is left out, as it plans anew for each shape.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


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

    def __init__(
        self,
        sizes: np.ndarray,
        heads: int,
        device: torch.device,
        group_cost: int = GROUP_COST,
        log: list[Tensor] | None = None,
    ) -> None:
        super().__init__(sizes, heads, device)
        self._log = log  # gets the weights of each call
        occupied = np.maximum(sizes, 1)  # An empty graph keeps one key, because a softmax over no keys is NaN.
        quantum = 1 if device.type == "cpu" else GPU_QUANTUM
        group_size = group_sizes(-(-occupied // quantum) * quantum, group_cost)
        group = np.searchsorted(group_size, occupied)
        counts, padded, order = np.bincount(group), group_size[group], np.argsort(group, kind="stable")

        def first_in_groups(lengths: np.ndarray) -> np.ndarray:
            return starts(lengths[order])[order.argsort()][self.graph]

        size = padded[self.graph, None]
        row = np.arange(heads) * size + self.position[:, None]
        row_starts = first_in_groups(heads * padded**2)[:, None] + row * size
        self._bias_lengths = (counts * heads * group_size**2).tolist()
        self.bias_length = sum(self._bias_lengths)
        self._node_lengths = (counts * group_size).tolist()
        self._node_slots, ordered = self._place(row_starts, first_in_groups(padded) + self.position, occupied[order])
        grouped_sizes = ordered.view(-1, 1, 1, 1).split(counts.tolist())
        self._real_keys = [
            torch.arange(n, device=device) < of_group for n, of_group in zip(group_size, grouped_sizes, strict=True)
        ]

    def attend(self, projections: Tensor, bias: Tensor | None, dropout: float = 0.0, clipped: bool = False) -> Tensor:
        def attend_group(parts: Tensor, term: Tensor | None, real: Tensor) -> Tensor:
            query, key, value = parts
            if clipped:
                return self._apply(_clipped_weights(_logits(query, key, term), real), value, dropout)
            if self._log is not None:
                return self._apply(_logits(query, key, term).where(real, -torch.inf).softmax(-1), value, dropout)
            mask = real if term is None else term.to(query.dtype).where(real, -torch.inf)
            with sdpa_kernel(_KERNELS):
                return functional.scaled_dot_product_attention(query, key, value, mask, dropout)

        return self._by_group(attend_group, projections, 3, bias)

    def attend_by_kernel(self, projections: Tensor, kernel: Tensor, dropout: float = 0.0) -> Tensor:
        """GraphiT's form, from queries ‖ values: the keys are the queries, and ``kernel`` multiplies the weights."""

        def attend_group(parts: Tensor, term: Tensor, real: Tensor) -> Tensor:
            query, value = parts
            logits = _logits(query, query, None)
            # Padded keys need no mask: their kernel is zero, and their logit of zero is no more than a node's own.
            # The maximum needs its gradient, since it does not cancel where the floor under the sum applies.
            weights = (logits - logits.max(-1, keepdim=True).values).exp_() * term
            return self._apply(weights / weights.sum(-1, keepdim=True).clamp(min=CLIP_EPSILON), value, dropout)

        return self._by_group(attend_group, projections, 2, kernel)

    def _apply(self, weights: Tensor, value: Tensor, dropout: float) -> Tensor:
        if self._log is not None:
            self._log.append(weights)
        return functional.dropout(weights, dropout).to(value.dtype) @ value

    @torch.compiler.disable  # The number of groups changes from batch to batch.
    def _by_group(
        self, attend: Callable[..., Tensor], projections: Tensor, parts: int, per_pair: Tensor | None
    ) -> Tensor:
        padded = projections.new_zeros(sum(self._node_lengths), projections.size(1))
        groups = padded.index_copy_(0, self._node_slots, projections).split(self._node_lengths)
        terms = [None] * len(groups) if per_pair is None else per_pair.split(self._bias_lengths)
        outputs = []
        for rows, flat, real in zip(groups, terms, self._real_keys, strict=True):
            count, size = len(real), real.size(-1)
            term = None if flat is None else flat.view(count, self.heads, size, size)
            output = attend(rows.view(count, size, parts, self.heads, -1).permute(2, 0, 3, 1, 4), term, real)
            outputs.append(output.transpose(1, 2).reshape(count * size, -1))
        return torch.cat(outputs).index_select(0, self._node_slots)


def _logits(query: Tensor, key: Tensor, bias: Tensor | None) -> Tensor:
    logits = query * query.size(-1) ** -0.5 @ key.mT
    return logits if bias is None else logits + bias


def _clipped_weights(logits: Tensor, real_keys: Tensor) -> Tensor:
    """Clipping rules out ``scaled_dot_product_attention``, and makes the plain exponential safe."""
    others = real_keys & ~torch.eye(logits.size(-1), dtype=torch.bool, device=logits.device)
    weights = logits.clamp(-CLIP_BOUND, CLIP_BOUND).exp() * others
    return weights / (weights.sum(dim=-1, keepdim=True) + CLIP_EPSILON)

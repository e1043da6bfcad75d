"""GRIT's attention, which reads and updates a state for each pair: in plain torch, and through the Numba kernel."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from lpcaenc.core.ragged import offsets
from lpcaenc.core.simd.vectors import LANES
from lpcaenc.core.transfers import upload
from lpcaenc.models.attention import pair_state_kernel
from lpcaenc.models.attention.fused import lane_bits, launch_on_graphs
from lpcaenc.models.attention.pair_layout import CLIP_BOUND, starts
from lpcaenc.models.layers.dropout import random_keep
from lpcaenc.results.pairs import checked_pairs


class AllPairs:
    """The n² pairs of each graph of a batch, query by query, as in ``pe_pair``. There is no padding."""

    def __init__(self, sizes: np.ndarray, heads: int, device: torch.device, log: list[Tensor] | None = None) -> None:
        self.sizes, self.heads, self.device, self.count = sizes, heads, device, int(sizes @ sizes)
        self._log = log  # gets the weights of each call on a lone graph
        partners = np.repeat(sizes, sizes)
        # The pair of query i and key j is at shift[i] + j.
        self._shift, self._partners = upload(device, starts(partners) - np.repeat(starts(sizes), sizes), partners)

    def features(self, batch: Data) -> Tensor:
        return checked_pairs(batch, self.sizes)

    def of_edges(self, edge_index: Tensor) -> Tensor:
        """The pair of each edge. Along an edge j → i, node i is the query and j the key."""
        return self._shift.index_select(0, edge_index[1]) + edge_index[0]

    @torch.compiler.disable
    def attend(self, projections: Tensor, gates: Tensor, scorer: Tensor, dropout: float) -> tuple[Tensor, Tensor]:
        """From q ‖ k ‖ v of the nodes, w ‖ b of the pairs and a, to t of the pairs and Σ α v ‖ Σ α t of the nodes.

        t_ij = ReLU(ρ((q_i + k_j) w_ij) + b_ij), where ρ is the signed square root, and α_i is the softmax of
        clip(t_ij · a) in each head. Column c belongs to head c mod ``heads``.
        """
        fills_vectors = len(scorer) % LANES == 0 and LANES % self.heads == 0
        if not (fills_vectors and gates.is_cpu and gates.dtype != torch.float64 and self._log is None):
            return self._attend_in_torch(projections, gates, scorer, dropout)
        keep, keep_scale = random_keep(self.count * self.heads, dropout) if dropout else (np.empty(0, bool), 1.0)
        bits = lane_bits(np.tile(keep.reshape(-1, self.heads), LANES // self.heads))
        plan = (offsets(self.sizes), starts(self.sizes**2), self.heads, bits, keep_scale)
        return _Attend.apply(projections.float().contiguous(), gates.float().contiguous(), scorer, self.sizes, plan)

    @cached_property
    def nodes(self) -> tuple[Tensor, Tensor]:
        """The query and the key of each pair."""
        queries = torch.repeat_interleave(self._partners, output_size=self.count)
        return queries, torch.arange(self.count, device=self.device) - self._shift.index_select(0, queries)

    def _attend_in_torch(
        self, projections: Tensor, gates: Tensor, scorer: Tensor, dropout: float
    ) -> tuple[Tensor, Tensor]:
        queries, keys = self.nodes
        # Sums in half precision would stop growing on large graphs.
        query, key, value = projections.to(scorer.dtype).unflatten(1, (3, -1, self.heads)).unbind(1)
        scale, bias = gates.unflatten(1, (2, -1, self.heads)).unbind(1)
        updates = (_signed_root((query.index_select(0, queries) + key.index_select(0, keys)) * scale) + bias).relu()
        weights = (updates * scorer.view(-1, self.heads)).sum(1).clamp(-CLIP_BOUND, CLIP_BOUND).exp()
        weights = weights / scatter(weights, queries, dim_size=len(query)).index_select(0, queries)
        if self._log is not None:
            self._log.append(weights.T.unflatten(1, (len(query), -1))[None])
        messages = functional.dropout(weights, dropout)[:, None] * torch.cat([value.index_select(0, keys), updates], 1)
        return updates.flatten(1), scatter(messages.flatten(1), queries, dim_size=len(query))


def _signed_root(x: Tensor) -> Tensor:
    """Its slope at 0 is infinite, and is taken for 0."""
    return x.sign() * x.abs().where(x != 0, 1).sqrt()


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projections: Tensor, gates: Tensor, scorer: Tensor, sizes: np.ndarray, plan: tuple[Any, ...]
    ) -> tuple[Tensor, Tensor]:
        updates, logits = (gates.new_empty(len(gates), columns) for columns in (len(scorer), LANES))
        sums = gates.new_zeros(len(projections), 2 * len(scorer))
        tensors = (projections, gates, scorer, updates, logits, sums)
        launch_on_graphs(pair_state_kernel.attend, sizes, updates.numel(), plan, tensors)
        ctx.sizes, ctx.plan = sizes, plan
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        return updates, sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_updates: Tensor | None, d_sums: Tensor | None) -> tuple[Tensor | None, ...]:
        projections, gates, scorer, updates, _, sums = saved = ctx.saved_tensors
        given = (
            updates[:0] if d_updates is None else d_updates.contiguous(),
            torch.zeros_like(sums) if d_sums is None else d_sums.contiguous(),
        )
        found = (torch.zeros_like(projections), torch.empty_like(gates), sums.new_zeros(len(sums), len(scorer)))
        tensors = (*saved, *given, *found)
        launch_on_graphs(pair_state_kernel.attend_backward, ctx.sizes, updates.numel(), ctx.plan, tensors)
        return found[0], found[1], found[2].sum(0), None, None

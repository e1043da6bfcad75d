"""Multi-head attention within each graph, and its bias from a pair encoding."""

from copy import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from lpcaenc.core.checks import check_numbers
from lpcaenc.models.attention.filled import FilledAttention, is_filled
from lpcaenc.models.attention.fused import FusedAttention
from lpcaenc.models.attention.padded import CPU_GROUP_COST, GROUP_COST, PaddedAttention
from lpcaenc.models.attention.pair_layout import PairLayout
from lpcaenc.models.inputs.encoders import Inputs, required


def graph_sizes(batch: Data, h: Tensor) -> np.ndarray:
    """A NumPy array ``batch.node_counts`` saves reading them from a GPU."""
    if "node_counts" in batch:
        sizes = batch.node_counts
    else:
        sizes = np.array([len(h)]) if batch.batch is None else batch.ptr.diff().cpu().numpy()
    if sizes.sum() != len(h):  # The kernel does not check its indices.
        raise ValueError(f"the batch's graphs have {sizes.sum()} nodes in all, but its features have {len(h)} rows")
    return sizes


@torch.compiler.disable
def plan_attention(batch: Data, heads: int, h: Tensor, padded: bool = False) -> PairLayout:
    """The layout for node states like ``h``."""
    if is_filled(batch):
        return FilledAttention(batch, heads)
    sizes = graph_sizes(batch, h)
    if "attention_log" in batch:
        return PaddedAttention(sizes, heads, h.device, log=batch.attention_log)
    if h.is_cpu and h.dtype != torch.float64 and not padded:
        return FusedAttention(sizes, heads)
    return PaddedAttention(sizes, heads, h.device, CPU_GROUP_COST if h.is_cpu else GROUP_COST)


@torch.no_grad()
def attention_maps(model: nn.Module, graph: Data) -> list[Tensor]:
    """Each layer's weights on one graph, averaged over the heads. Row i says where node i attends."""
    graph = copy(graph)
    graph.attention_log = log = []  # type: ignore[var-annotated]
    model(graph)
    if not log:
        raise ValueError(f"{type(model).__name__} has no attention over all nodes to draw; train with model=gps")
    return [weights[0].mean(0) for weights in log]


class PairBias(nn.Module):
    """One attention bias per layer from a pair encoding: on all pairs, or on the edges alone."""

    def __init__(self, inputs: Inputs, num_layers: int, heads: int) -> None:
        super().__init__()
        self.all_pairs = inputs.embedding.all_pairs
        self.network = inputs.embedding.pair_network(inputs.encoding_channels, num_layers * heads)

    @torch.compiler.disable
    def forward(self, batch: Data, layout: PairLayout) -> list[Tensor]:
        values = self.network(layout.features(batch) if self.all_pairs else required(batch, "pe_edge"))
        slots = layout.pair_slots() if self.all_pairs else layout.edge_slots(batch.edge_index)
        return [layout.bias(of_layer, slots) for of_layer in values.split(layout.heads, dim=1)]


class SelfAttention(nn.Module):
    """What ``nn.MultiheadAttention`` computes on each graph, with the same initial distribution of weights."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        check_numbers(0, 1, attention_dropout=dropout)
        self.dropout = dropout
        self.projections = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        nn.init.xavier_uniform_(self.projections.weight)
        nn.init.zeros_(self.projections.bias)
        nn.init.zeros_(self.output.bias)

    def forward(self, h: Tensor, layout: PairLayout, bias: Tensor | None) -> Tensor:
        return self.output(layout.attend(self.projections(h), bias, self.dropout if self.training else 0.0))

"""GTe: attention over all other nodes of a graph, with logits that depend on the edge between the two."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from lpcaenc.core.checks import check_heads, check_integers
from lpcaenc.models.attention.pair_layout import PairLayout
from lpcaenc.models.attention.self_attention import PairBias, plan_attention
from lpcaenc.models.heads import Readout
from lpcaenc.models.inputs.encoders import EdgeEncoder, Inputs, NodeEncoder
from lpcaenc.models.layers.blocks import feed_forward
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.norms import RowNorm


class GTeLayer(nn.Module):
    """One GTe layer, in which the logit of a pair is Σ_c q_ic k_jc r_ijc / √(head width).

    All pairs without an edge share one vector r, so a dense product gives every logit as if there were no edges, and
    the edges then add their difference from it.
    """

    def __init__(self, inputs: Inputs, width: int, out_width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.scale = (width // heads) ** -0.5
        # A product with this matrix sums each head's columns, and has a much quicker gradient than sum().
        self.head_sums = nn.Buffer(torch.eye(heads).repeat_interleave(width // heads, dim=0), persistent=False)
        self.edge_encoder = EdgeEncoder(inputs, width)
        self.no_edge = nn.Parameter(torch.randn(width))
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.output = nn.Linear(width, width)
        self.attention_norm = RowNorm(width)
        self.feed_forward = feed_forward(width, 2 * width, dropout)
        self.resize = nn.Identity() if out_width == width else nn.Linear(width, out_width)
        self.output_norm = RowNorm(out_width)
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, batch: Data, layout: PairLayout, slots: Tensor, pair_bias: Tensor | None) -> Tensor:
        query, key = self.query(h), self.key(h)
        products = query.index_select(0, batch.edge_index[1]) * key.index_select(0, batch.edge_index[0])
        products = products * (self.edge_encoder(batch) + self.no_edge.neg())
        bias = layout.bias(products @ (self.head_sums * self.scale), slots)
        projections = torch.cat([query * self.no_edge, key, self.value(h)], dim=1)
        attended = layout.attend(projections, bias if pair_bias is None else bias + pair_bias, clipped=True)
        h = self.attention_norm(h + self.output(self.dropout(attended)))
        return self.output_norm(self.resize(h + self.feed_forward(h)))


class GTe(nn.Module):
    """The graph transformer with edge features that `MoSE <https://arxiv.org/abs/2410.18676>`_ trains on ZINC.

    Args:
        inputs: What the batches hold.
        num_outputs: Predictions per graph.
        num_layers: The depth, wide layers included.
        width: The width of node states.
        wide_layers: How many of the first layers have ``wide_width`` instead.
        wide_width: The width of those layers.
        heads: Attention heads; they must divide the widths.
        dropout: Dropout after attention and in the feed-forward network.
        pooling: See :class:`Readout`.
        head: See :class:`Readout`.
    """

    def __init__(
        self,
        inputs: Inputs,
        num_outputs: int,
        *,
        num_layers: int = 4,
        width: int = 64,
        wide_layers: int = 0,
        wide_width: int = 92,
        heads: int = 4,
        dropout: float = 0.0,
        pooling: str = "sum",
        head: str = "halving",
    ) -> None:
        super().__init__()
        check_integers(0, wide_layers=wide_layers)
        check_integers(max(wide_layers, 1), num_layers=num_layers)
        widths = [wide_width if depth < wide_layers else width for depth in range(num_layers + 1)]
        for layer_width in widths:
            check_heads(layer_width, heads)
        self.heads = heads
        self.node_encoder = NodeEncoder(inputs, widths[0])
        # The layers' edge encoders already read a pair encoding on the edges.
        self.reads_all_pairs = inputs.encoding_channels > 0 and inputs.embedding.all_pairs
        self.pair_bias = PairBias(inputs, num_layers, heads) if self.reads_all_pairs else None
        self.layers = nn.ModuleList(
            GTeLayer(inputs, widths[depth], widths[depth + 1], heads, dropout) for depth in range(num_layers)
        )
        self.readout = Readout(width, num_outputs, pooling, head)

    def forward(self, batch: Data) -> Tensor:
        h = self.node_encoder(batch)
        layout = plan_attention(batch, self.heads, h)
        edge_slots = layout.edge_slots(batch.edge_index)
        biases = [None] * len(self.layers) if self.pair_bias is None else self.pair_bias(batch, layout)
        for layer, bias in zip(self.layers, biases, strict=True):
            h = layer(h, batch, layout, edge_slots, bias)
        return self.readout(h, batch)

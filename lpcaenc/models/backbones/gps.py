"""GPS: attention within each graph beside an optional message-passing branch."""

from torch import Tensor, nn
from torch_geometric.data import Data

from lpcaenc.core.checks import check_choice, check_heads, check_integers
from lpcaenc.models.attention.pair_layout import PairLayout
from lpcaenc.models.attention.self_attention import PairBias, SelfAttention, plan_attention
from lpcaenc.models.heads import Readout
from lpcaenc.models.inputs.encoders import EdgeEncoder, Inputs, NodeEncoder
from lpcaenc.models.layers.blocks import feed_forward
from lpcaenc.models.layers.convolutions import GINE
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.gated_gcn import GatedGCNLayer
from lpcaenc.models.layers.norms import RowNorm


class _ResidualGINE(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.conv = GINE(feed_forward(width, width))
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, edge_index: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        return h + self.dropout(self.conv(h, edge_index, edges)), edges


class GPSLayer(nn.Module):
    """One GPS layer. ``local`` maps (nodes, edge_index, edges) to new nodes and edges, its residual included."""

    def __init__(self, width: int, local: nn.Module | None, dropout: float, attention_dropout: float) -> None:
        super().__init__()
        self.local = local
        self.local_norm = nn.Identity() if local is None else RowNorm(width)
        self.attention = SelfAttention(width, attention_dropout)
        self.attention_norm = RowNorm(width)
        self.feed_forward = feed_forward(width, 2 * width, dropout)
        self.output_norm = RowNorm(width)
        self.dropout = Dropout(dropout)

    def forward(
        self, h: Tensor, edge_index: Tensor, edges: Tensor | None, layout: PairLayout, bias: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        mixed = self.attention_norm(h + self.dropout(self.attention(h, layout, bias)))
        if self.local is not None:
            local, edges = self.local(h, edge_index, edges)
            mixed = mixed + self.local_norm(local)
        return self.output_norm(mixed + self.dropout(self.feed_forward(mixed))), edges


class GPS(nn.Module):
    """The graph transformer of `Rampášek et al. <https://arxiv.org/abs/2205.12454>`_, from a batch to predictions.

    Args:
        inputs: What the batches hold.
        num_outputs: Predictions per graph.
        local: The message-passing branch: ``"gatedgcn"``, ``"gine"`` or ``"none"``.
        num_layers: The depth.
        width: The width of node and edge states.
        heads: Attention heads; they must divide ``width``.
        dropout: Dropout on both branches and in the feed-forward network.
        attention_dropout: Dropout on the attention weights.
        pooling: See :class:`Readout`.
        head: See :class:`Readout`.
    """

    def __init__(
        self,
        inputs: Inputs,
        num_outputs: int,
        *,
        local: str = "gine",
        num_layers: int = 4,
        width: int = 64,
        heads: int = 4,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        pooling: str = "mean",
        head: str = "mlp",
    ) -> None:
        super().__init__()
        check_choice("local", local, ("gatedgcn", "gine", "none"))
        check_integers(1, num_layers=num_layers)
        check_heads(width, heads)

        def local_layer(depth: int) -> nn.Module | None:
            if local == "gatedgcn":
                return GatedGCNLayer(width, dropout, update_edges=depth < num_layers - 1)
            return _ResidualGINE(width, dropout) if local == "gine" else None

        self.heads = heads
        self.node_encoder = NodeEncoder(inputs, width)
        self.edge_encoder = None if local == "none" else EdgeEncoder(inputs, width)
        self.pair_bias = PairBias(inputs, num_layers, heads) if inputs.encoding_channels else None
        self.reads_all_pairs = self.pair_bias is not None and self.pair_bias.all_pairs
        self.layers = nn.ModuleList(
            GPSLayer(width, local_layer(depth), dropout, attention_dropout) for depth in range(num_layers)
        )
        self.readout = Readout(width, num_outputs, pooling, head)

    def forward(self, batch: Data) -> Tensor:
        h = self.node_encoder(batch)
        edges = None if self.edge_encoder is None else self.edge_encoder(batch)
        layout = plan_attention(batch, self.heads, h)
        biases = [None] * len(self.layers) if self.pair_bias is None else self.pair_bias(batch, layout)
        for layer, bias in zip(self.layers, biases, strict=True):
            h, edges = layer(h, batch.edge_index, edges, layout, bias)
        return self.readout(h, batch)

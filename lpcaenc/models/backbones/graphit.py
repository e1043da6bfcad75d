"""GraphiT, and the two transformers that its paper compares it with."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import degree

from lpcaenc.core.checks import check_choice, check_heads, check_integers
from lpcaenc.models.attention.padded import PaddedAttention
from lpcaenc.models.attention.pair_layout import CLIP_BOUND, CLIP_EPSILON
from lpcaenc.models.attention.self_attention import PairBias, SelfAttention, plan_attention
from lpcaenc.models.heads import Readout
from lpcaenc.models.inputs.encoders import Inputs, NodeEncoder, required
from lpcaenc.models.layers.blocks import feed_forward
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.norms import RowNorm
from lpcaenc.models.layers.sums import summed


class _PostNormLayer(nn.Module):
    def __init__(self, attention: nn.Module, width: int, norm: str, dropout: float) -> None:
        super().__init__()
        self.attention = attention
        self.attention_norm, self.output_norm = (
            RowNorm(width) if norm == "batch" else nn.LayerNorm(width) for _ in range(2)
        )
        self.feed_forward = feed_forward(width, 2 * width, dropout)
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, *context: object) -> Tensor:
        h = self.attention_norm(h + self.dropout(self.attention(h, *context)))
        return self.output_norm(h + self.dropout(self.feed_forward(h)))


class _Stack(nn.Module):
    reads_all_pairs = False

    def __init__(
        self,
        inputs: Inputs,
        num_outputs: int,
        *,
        num_layers: int = 3,
        width: int = 64,
        heads: int = 4,
        norm: str = "layer",
        dropout: float = 0.0,
        pooling: str = "mean",
        head: str = "mlp",
    ) -> None:
        super().__init__()
        check_integers(1, num_layers=num_layers)
        check_heads(width, heads)
        check_choice("norm", norm, ("layer", "batch"))
        self.heads = heads
        self.node_encoder = NodeEncoder(inputs, width, adds=True)
        layer = _PostNormLayer(self._attention(inputs, width, dropout), width, norm, dropout)
        self.layers = nn.ModuleList(deepcopy(layer) for _ in range(num_layers))  # as nn.TransformerEncoder starts
        self.readout = Readout(width, num_outputs, pooling, head)
        if inputs.encoding_channels:
            self._read_pairs(inputs)

    def _read_pairs(self, inputs: Inputs) -> None:
        pass

    def _attention(self, inputs: Inputs, width: int, dropout: float) -> nn.Module:
        raise NotImplementedError

    def _contexts(self, batch: Data, h: Tensor) -> list[tuple[object, ...]]:
        raise NotImplementedError

    def forward(self, batch: Data) -> Tensor:
        h = self.node_encoder(batch)
        for layer, context in zip(self.layers, self._contexts(batch, h), strict=True):
            h = layer(h, *context)
        return self.readout(h, batch)


class Transformer(_Stack):
    """A stock post-norm encoder on the nodes of each graph. It knows of the edges only through an encoding.

    Args:
        inputs: What the batches hold. The embedded encoding is added to the embedded features.
        num_outputs: Predictions per graph.
        num_layers: The depth.
        width: The width of node states.
        heads: Attention heads; they must divide ``width``.
        norm: ``"layer"``, or ``"batch"`` over the real nodes.
        dropout: Dropout on the attention weights, after attention and in the feed-forward network.
        pooling: See :class:`Readout`.
        head: See :class:`Readout`.
    """

    def _attention(self, inputs: Inputs, width: int, dropout: float) -> nn.Module:
        return SelfAttention(width, dropout)

    def _contexts(self, batch: Data, h: Tensor) -> list[tuple[object, ...]]:
        layout = plan_attention(batch, self.heads, h)
        biases = self.pair_bias(batch, layout) if hasattr(self, "pair_bias") else [None] * len(self.layers)
        return [(layout, bias) for bias in biases]

    def _read_pairs(self, inputs: Inputs) -> None:
        self.pair_bias = PairBias(inputs, len(self.layers), self.heads)
        self.reads_all_pairs = self.pair_bias.all_pairs


class _KernelAttention(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.projections = nn.Linear(width, 2 * width, bias=False)
        self.output = nn.Linear(width, width)
        nn.init.xavier_uniform_(self.projections.weight, gain=0.75**0.5)  # as if the keys had their own third
        nn.init.zeros_(self.output.bias)

    def forward(self, h: Tensor, layout: PaddedAttention, kernel: Tensor, scale: Tensor) -> Tensor:
        return (
            self.output(layout.attend_by_kernel(self.projections(h), kernel, self.dropout if self.training else 0.0))
            * scale
        )


class GraphiT(_Stack):
    """The transformer of `Mialon et al. <https://arxiv.org/abs/2106.05667>`_, whose attention a kernel multiplies.

    Keys are the queries, and a node's update is scaled by (1 + degree)^(−1/2). The kernel is the one channel of
    ``pe_pair``. The arguments are those of :class:`Transformer`.
    """

    reads_all_pairs = True

    def _attention(self, inputs: Inputs, width: int, dropout: float) -> nn.Module:
        if inputs.encoding_channels != 1:
            raise ValueError(
                "GraphiT needs one kernel among its encodings: diffusion, pstep, adjacency or lpca_kernel; "
                f"got {inputs.encoding_channels} pair channels. Without a kernel, use the model transformer"
            )
        return _KernelAttention(width, dropout)

    def _contexts(self, batch: Data, h: Tensor) -> list[tuple[object, ...]]:
        layout = plan_attention(batch, self.heads, h, padded=True)
        kernel = layout.bias(layout.features(batch).expand(-1, self.heads), layout.pair_slots())
        return [(layout, kernel, (1 + degree(batch.edge_index[0], len(h), h.dtype)).rsqrt()[:, None])] * len(
            self.layers
        )


class _NeighbourAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.projections = nn.Linear(width, 3 * width, bias=False)
        self.output = nn.Linear(width, width)

    def forward(self, h: Tensor, source: Tensor, target: Tensor, bias: Tensor | float) -> Tensor:
        query, key, value = self.projections(h).unflatten(1, (3, self.heads, -1)).unbind(1)
        logits = torch.linalg.vecdot(query.index_select(0, target), key.index_select(0, source)) * query.size(2) ** -0.5
        weights = (logits + bias).clamp(-CLIP_BOUND, CLIP_BOUND).exp()[:, :, None]
        attended = summed(weights * value.index_select(0, source), target, len(h))
        return self.output((attended / (summed(weights, target, len(h)) + CLIP_EPSILON)).flatten(1))


class NeighbourTransformer(_Stack):
    """The transformer of `Dwivedi and Bresson <https://arxiv.org/abs/2012.09699>`_: attention along the edges alone.

    The arguments are those of :class:`Transformer`, with no dropout on the attention weights.
    """

    def _attention(self, inputs: Inputs, width: int, dropout: float) -> nn.Module:
        return _NeighbourAttention(width, self.heads)

    def _contexts(self, batch: Data, h: Tensor) -> list[tuple[object, ...]]:
        biases = [0.0] * len(self.layers)
        if hasattr(self, "edge_bias"):
            biases = self.edge_bias(required(batch, "pe_edge")).split(self.heads, dim=1)
        return [(*batch.edge_index, bias) for bias in biases]

    def _read_pairs(self, inputs: Inputs) -> None:
        self.edge_bias = inputs.embedding.pair_network(inputs.encoding_channels, len(self.layers) * self.heads)

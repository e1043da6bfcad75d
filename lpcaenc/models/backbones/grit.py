"""GRIT: attention over all pairs of a graph, each of which has a state that the layers update."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import degree

from lpcaenc.core.checks import check_heads, check_integers, check_numbers
from lpcaenc.core.memory import check_memory
from lpcaenc.models.attention.filled import FilledPairs, is_filled
from lpcaenc.models.attention.pair_states import AllPairs
from lpcaenc.models.attention.self_attention import graph_sizes
from lpcaenc.models.heads import Readout
from lpcaenc.models.inputs.encoders import EdgeEncoder, Inputs, NodeEncoder
from lpcaenc.models.layers.blocks import feed_forward
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.norms import RowNorm

# The matrices of the pair states' size that a layer holds for its gradient.
_STATES_PER_LAYER = 5


class GRITLayer(nn.Module):
    """One GRIT layer. A model's last sets ``update_pairs=False``, since nothing would read the result."""

    def __init__(self, width: int, heads: int, dropout: float, attention_dropout: float, update_pairs: bool) -> None:
        super().__init__()
        self.attention_dropout = attention_dropout
        self.query = nn.Linear(width, width)
        self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.gates = nn.Linear(width, 2 * width)
        for linear in (self.query, self.key, self.value, self.gates):
            nn.init.xavier_normal_(linear.weight)
        self.scorer = nn.Parameter(nn.init.xavier_normal_(torch.empty(width // heads, heads)).flatten())
        self.pair_values = nn.Parameter(nn.init.xavier_normal_(torch.empty(width // heads, heads, width // heads)))
        self.degree_scales = nn.Parameter(nn.init.xavier_normal_(torch.empty(1, width, 2))[0].T.contiguous())
        self.output = nn.Linear(width, width)
        self.attention_norm, self.output_norm = RowNorm(width), RowNorm(width)
        self.feed_forward = feed_forward(width, 2 * width, dropout)
        self.pair_output = nn.Linear(width, width, bias=False) if update_pairs else None  # The norm cancels a bias.
        self.pair_norm = RowNorm(width) if update_pairs else nn.Identity()
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, states: Tensor, pairs: AllPairs, log_degree: Tensor) -> tuple[Tensor, Tensor]:
        projections = torch.cat([self.query(h), self.key(h), self.value(h)], dim=1)
        dropout = self.attention_dropout if self.training else 0.0
        updates, sums = pairs.attend(projections, self.gates(states), self.scorer, dropout)
        if self.pair_output is not None:
            states = self.pair_norm(self.pair_output(self.dropout(updates)).add_(states))
        of_nodes, of_pairs = sums.unflatten(1, (2, -1, pairs.heads)).unbind(1)
        return self.update_nodes(h, of_nodes, of_pairs, log_degree), states

    def update_nodes(self, h: Tensor, of_nodes: Tensor, of_pairs: Tensor, log_degree: Tensor) -> Tensor:
        """Take in the attention's two weighted sums, which are [nodes, head width, heads]."""
        messages = self.dropout((of_nodes + torch.einsum("nch,chd->ndh", of_pairs, self.pair_values)).flatten(1))
        messages = messages * (self.degree_scales[0] + log_degree * self.degree_scales[1])
        h = self.attention_norm(h + self.output(messages))
        return self.output_norm(h + self.feed_forward(h))


class GRIT(nn.Module):
    """The graph transformer of `Ma et al. <https://arxiv.org/abs/2305.17589>`_, from a batch to predictions.

    A pair's state starts as its embedded pair encoding, plus the embedded edge where there is one. Time and memory
    grow with the number of pairs, also without an encoding.

    Args:
        inputs: What the batches hold. The embedded node encoding is added to the embedded features. With
            ``embedding.kind="linear"`` pairs get one linear map too, as in the paper.
        num_outputs: Predictions per graph.
        num_layers: The depth.
        width: The width of node and pair states.
        heads: Attention heads; they must divide ``width``.
        dropout: Dropout after attention, on nodes and pairs, and in the feed-forward network.
        attention_dropout: Dropout on the attention weights.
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
        heads: int = 8,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        pooling: str = "sum",
        head: str = "halving",
    ) -> None:
        super().__init__()
        check_integers(1, num_layers=num_layers)
        check_heads(width, heads)
        check_numbers(0, 1, attention_dropout=attention_dropout)
        self.heads, channels, embedding = heads, inputs.encoding_channels, inputs.embedding
        self.reads_all_pairs = channels > 0 and embedding.all_pairs
        self.node_encoder = NodeEncoder(inputs, width, adds=True)
        self.edge_encoder = EdgeEncoder(replace(inputs, encoding_channels=0) if self.reads_all_pairs else inputs, width)
        if self.reads_all_pairs:
            self.pair_encoder = embedding.pair_network(channels, width, is_linear=embedding.kind == "linear")
        self.layers = nn.ModuleList(
            GRITLayer(width, heads, dropout, attention_dropout, update_pairs=depth < num_layers - 1)
            for depth in range(num_layers)
        )
        self.readout = Readout(width, num_outputs, pooling, head)

    def forward(self, batch: Data) -> Tensor:
        h, edges = self.node_encoder(batch), self.edge_encoder(batch)
        pairs = self._plan(batch, h)
        if self.reads_all_pairs:
            states = self.pair_encoder(pairs.features(batch))
        else:
            states = edges.new_zeros(pairs.count, h.size(1))
        states = states.index_add_(0, pairs.of_edges(batch.edge_index), edges.to(states.dtype))
        log_degree = degree(batch.edge_index[1], len(h)).to(self.readout.scale.dtype).log1p()[:, None]
        for layer in self.layers:
            h, states = layer(h, states, pairs, log_degree)
        return self.readout(h, batch)

    @torch.compiler.disable
    def _plan(self, batch: Data, h: Tensor) -> AllPairs:
        if is_filled(batch):
            return FilledPairs(batch, self.heads)
        pairs = AllPairs(graph_sizes(batch, h), self.heads, h.device, batch.get("attention_log"))
        if h.is_cpu:
            copies = _STATES_PER_LAYER * (len(self.layers) + 1 if torch.is_grad_enabled() else 1)
            job = f"GRIT on a batch of {pairs.count:,} node pairs"
            check_memory(4 * copies * pairs.count * h.size(1), job, "lower batch_size, width or num_layers, or use GPS")
        return pairs

"""Plain message-passing networks, to compare the transformers with."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GINConv, LGConv

from lpcaenc.core.checks import check_choice, check_heads, check_integers
from lpcaenc.models.heads import Readout
from lpcaenc.models.inputs.encoders import NO_FEATURES, EdgeEncoder, Inputs, NodeEncoder
from lpcaenc.models.layers.blocks import mlp
from lpcaenc.models.layers.convolutions import GCN, GINE
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.gated_gcn import GatedGCNLayer
from lpcaenc.models.layers.loops import gat_edges, gcn_edges
from lpcaenc.models.layers.norms import RectifiedNorm
from lpcaenc.models.layers.sums import WideSum


class _ResidualLayer(nn.Module):
    def __init__(self, conv: nn.Module, width: int, dropout: float, residual: bool) -> None:
        super().__init__()
        self.conv, self.residual = conv, residual
        self.norm = RectifiedNorm(width, dropout)

    def forward(self, h: Tensor, edge_index: Tensor, edges: Tensor | None) -> tuple[Tensor, Tensor | None]:
        update = self.norm(self._convolve(h, edge_index, edges))
        return h + update if self.residual else update, edges

    def _convolve(self, h: Tensor, edge_index: Tensor, edges: Tensor | None) -> Tensor:
        return self.conv(h, edge_index) if edges is None else self.conv(h, edge_index, edges)


class _GATLayer(_ResidualLayer):
    def _convolve(self, h: Tensor, edge_index: Tensor, edges: Tensor | None) -> Tensor:
        assert edges is not None
        return self.conv(functional.pad(h, (0, 0, 0, 1)), *gat_edges(edge_index, edges, len(h)))[:-1]


class _PlainGCNLayer(nn.Module):
    """The weights of the first layer are the input encoder's, and those of the last are the head's."""

    def __init__(self, width: int, dropout: float, is_first: bool, is_last: bool) -> None:
        super().__init__()
        self.conv = LGConv(normalize=False, aggr=WideSum()) if is_first or is_last else GCN(width)
        self.after = nn.Identity() if is_last else nn.Sequential(nn.ReLU(), Dropout(dropout))

    def forward(self, h: Tensor, edge_index: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return self.after(self.conv(h, edge_index, weights)), weights


class MPNN(nn.Module):
    """Residual layers h + dropout(ReLU(batch norm(conv(h)))), from a batch to predictions.

    GCN and GIN ignore ``edge_attr``. Given a pair encoding, GCN learns edge weights from it and GIN adds it to its
    messages as GINE does; the others add it to their edge features.

    Args:
        inputs: What the batches hold.
        num_outputs: Predictions per graph.
        conv: ``"gcn"``, ``"gin"``, ``"gine"``, ``"gat"`` or ``"gatedgcn"``.
        num_layers: The depth.
        width: The width of node and edge states.
        heads: GAT's attention heads; they must divide ``width``.
        dropout: Dropout on each layer's update.
        input_dropout: Dropout on node features that are floats.
        plain: With GCN and a linear head, `Kipf and Welling's <https://arxiv.org/abs/1609.02907>`_ network: one linear
            map for each layer, and neither residual connections nor batch norm.
        residual: Whether a layer adds its update to h, or replaces h. GatedGCN always adds it.
        pooling: See :class:`Readout`.
        head: See :class:`Readout`.
    """

    reads_all_pairs = False

    def __init__(
        self,
        inputs: Inputs,
        num_outputs: int,
        *,
        conv: str = "gine",
        num_layers: int = 4,
        width: int = 64,
        heads: int = 4,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        plain: bool = False,
        residual: bool = True,
        pooling: str = "mean",
        head: str = "mlp",
    ) -> None:
        super().__init__()
        has_pairs = inputs.encoding_channels > 0
        convs: dict[str, Callable[[], nn.Module]] = {
            "gcn": lambda: GCN(width),
            "gin": lambda: (GINE if has_pairs else partial(GINConv, aggr=WideSum()))(mlp(width, 2 * width, width)),
            "gine": lambda: GINE(mlp(width, 2 * width, width)),
            "gat": lambda: GATConv(width, width // heads, heads, edge_dim=width, add_self_loops=False, aggr=WideSum()),
        }
        check_choice("conv", conv, [*convs, "gatedgcn"])
        check_integers(1, num_layers=num_layers)
        check_heads(width, heads if conv == "gat" else 1)
        if not isinstance(plain, bool) or (plain and conv != "gcn"):
            raise ValueError(f"plain must be true or false, and false unless conv is gcn; got {plain!r}")
        if not isinstance(residual, bool) or (not residual and conv == "gatedgcn"):
            raise ValueError(f"residual must be true or false, and true if conv is gatedgcn; got {residual!r}")

        self.node_encoder = NodeEncoder(inputs, width, dropout=input_dropout)
        self.edge_encoder: nn.Module | None = None
        if conv not in ("gcn", "gin"):
            self.edge_encoder = EdgeEncoder(inputs, width)
        elif has_pairs:
            pairs_only = replace(inputs, edge_features=NO_FEATURES)
            self.edge_encoder = (
                EdgeEncoder(pairs_only, width)
                if conv == "gin"
                else nn.Sequential(EdgeEncoder(pairs_only, 1), nn.Sigmoid(), nn.Flatten(start_dim=0))
            )

        def layer(depth: int) -> nn.Module:
            is_last = depth == num_layers - 1
            if conv == "gatedgcn":
                return GatedGCNLayer(width, dropout, update_edges=not is_last)
            if plain:
                return _PlainGCNLayer(width, dropout, depth == 0, is_last)
            return (_GATLayer if conv == "gat" else _ResidualLayer)(convs[conv](), width, dropout, residual)

        self.is_gcn = conv == "gcn"
        self.layers = nn.ModuleList(map(layer, range(num_layers)))
        self.readout = Readout(width, num_outputs, pooling, head)

    def forward(self, batch: Data) -> Tensor:
        h = self.node_encoder(batch)
        edges = None if self.edge_encoder is None else self.edge_encoder(batch)
        edge_index = batch.edge_index
        if self.is_gcn:
            edge_index, edges = gcn_edges(
                edge_index, h.new_ones(edge_index.size(1)) if edges is None else edges, len(h)
            )
        for layer in self.layers:
            h, edges = layer(h, edge_index, edges)
        return self.readout(h, batch)

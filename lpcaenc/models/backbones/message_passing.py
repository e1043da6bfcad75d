"""Plain message-passing networks, to compare the transformers with."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GCNConv, GINConv, GINEConv, LGConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from lpcaenc.core.checks import check_choice, check_heads, check_integers
from lpcaenc.models.heads import Readout
from lpcaenc.models.inputs.encoders import NO_FEATURES, EdgeEncoder, Inputs, NodeEncoder
from lpcaenc.models.layers.blocks import batch_norm, mlp
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.gated_gcn import GatedGCNLayer


class _ResidualLayer(nn.Module):
    def __init__(self, conv: nn.Module, width: int, dropout: float) -> None:
        super().__init__()
        self.conv = conv
        self.norm = batch_norm(width)
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, edge_index: Tensor, edges: Tensor | None) -> tuple[Tensor, Tensor | None]:
        update = self.conv(h, edge_index) if edges is None else self.conv(h, edge_index, edges)
        return h + self.dropout(self.norm(update).relu_()), edges


class _PlainGCNLayer(nn.Module):
    """The weights of the first layer are the input encoder's, and those of the last are the head's."""

    def __init__(self, width: int, dropout: float, is_first: bool, is_last: bool) -> None:
        super().__init__()
        self.conv = LGConv(normalize=False) if is_first or is_last else GCNConv(width, width, normalize=False)
        self.after = nn.Identity() if is_last else nn.Sequential(nn.ReLU(), Dropout(dropout))

    def forward(self, h: Tensor, edge_index: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor | None]:
        return self.after(self.conv(h, *gcn_norm(edge_index, weights, len(h), dtype=h.dtype))), weights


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
        pooling: str = "mean",
        head: str = "mlp",
    ) -> None:
        super().__init__()
        has_pairs = inputs.encoding_channels > 0
        convs: dict[str, Callable[[], nn.Module]] = {
            "gcn": lambda: GCNConv(width, width),
            "gin": lambda: (GINEConv if has_pairs else GINConv)(mlp(width, 2 * width, width)),
            "gine": lambda: GINEConv(mlp(width, 2 * width, width)),
            "gat": lambda: GATConv(width, width // heads, heads, edge_dim=width),
        }
        check_choice("conv", conv, [*convs, "gatedgcn"])
        check_integers(1, num_layers=num_layers)
        check_heads(width, heads if conv == "gat" else 1)
        if not isinstance(plain, bool) or (plain and conv != "gcn"):
            raise ValueError(f"plain must be true or false, and false unless conv is gcn; got {plain!r}")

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
            return _ResidualLayer(convs[conv](), width, dropout)

        self.layers = nn.ModuleList(map(layer, range(num_layers)))
        self.readout = Readout(width, num_outputs, pooling, head)

    def forward(self, batch: Data) -> Tensor:
        h = self.node_encoder(batch)
        edges = None if self.edge_encoder is None else self.edge_encoder(batch)
        for layer in self.layers:
            h, edges = layer(h, batch.edge_index, edges)
        return self.readout(h, batch)

"""Plain message-passing networks, to compare the transformers with."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GCNConv, GINConv, GINEConv

from lpcaenc.core.checks import check_choice, check_heads, check_integers
from lpcaenc.models.heads import Readout
from lpcaenc.models.inputs.encoders import NO_FEATURES, EdgeEncoder, Inputs, NodeEncoder
from lpcaenc.models.layers.blocks import batch_norm, mlp
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.gated_gcn import GatedGCNLayer


class _Layer(nn.Module):
    def __init__(self, conv: nn.Module, width: int, dropout: float, plain: bool) -> None:
        super().__init__()
        self.conv, self.plain = conv, plain
        self.norm = nn.Identity() if plain else batch_norm(width)
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, edge_index: Tensor, edges: Tensor | None) -> tuple[Tensor, Tensor | None]:
        update = self.conv(h, edge_index) if edges is None else self.conv(h, edge_index, edges)
        update = self.dropout(self.norm(update).relu_())
        return update if self.plain else h + update, edges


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
        plain: Leave out the residual connections and the batch norm, as Kipf and Welling's GCN does.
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
        if not isinstance(plain, bool) or (plain and conv == "gatedgcn"):
            raise ValueError(f"plain must be true or false, and false for gatedgcn; got {plain!r}")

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
        self.layers = nn.ModuleList(
            GatedGCNLayer(width, dropout, update_edges=depth < num_layers - 1)
            if conv == "gatedgcn"
            else _Layer(convs[conv](), width, dropout, plain)
            for depth in range(num_layers)
        )
        self.readout = Readout(width, num_outputs, pooling, head)

    def forward(self, batch: Data) -> Tensor:
        h = self.node_encoder(batch)
        edges = None if self.edge_encoder is None else self.edge_encoder(batch)
        for layer in self.layers:
            h, edges = layer(h, batch.edge_index, edges)
        return self.readout(h, batch)

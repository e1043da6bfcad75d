"""What a model reads from a batch, and the encoders that bring it to the model's width."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from lpcaenc.datasets import FeatureSpec
from lpcaenc.models.inputs.embedding import Embedding, rotate_factors
from lpcaenc.models.layers.convolutions import sum_of_tables
from lpcaenc.models.layers.dropout import Dropout

NO_FEATURES = FeatureSpec()


@dataclass(frozen=True)
class Inputs:
    """The attributes of the batches that a model will get.

    Args:
        node_features: The columns of ``x``.
        edge_features: The columns of ``edge_attr``.
        encoding_width: The columns of ``pe``; 0 without a node encoding.
        encoding_channels: The columns of ``pe_edge`` and ``pe_pair``; 0 without a pair encoding.
        embedding: How the encoding is embedded.
    """

    node_features: FeatureSpec = NO_FEATURES
    edge_features: FeatureSpec = NO_FEATURES
    encoding_width: int = 0
    encoding_channels: int = 0
    embedding: Embedding = field(default_factory=Embedding)


def required(batch: Data, name: str) -> Tensor:
    """An attribute that the model was built to read, as [rows, columns]."""
    if name not in batch:
        hint = "; attach the encoding first" if name.startswith("pe") else ""
        raise ValueError(f"the model reads {name!r}, which the batch lacks{hint}")
    values = batch[name]
    return values.unsqueeze(1) if values.dim() == 1 else values


def graph_of_nodes(batch: Data) -> tuple[Tensor, int]:
    """The graph of each node and the number of graphs, in a batch or a lone graph."""
    if batch.batch is None:
        return batch.edge_index.new_zeros(batch.num_nodes), 1
    return batch.batch, len(batch.ptr) - 1


class FeatureEncoder(nn.Module):
    """Embeds ``batch[name]``: a sum of tables for codes, an affine map for floats, one vector if there is none."""

    def __init__(self, name: str, spec: FeatureSpec, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.name, self.dropout = name, Dropout(dropout)
        self.tables = nn.ParameterList(torch.randn(size, width) for size in spec.vocab_sizes)
        if len(self.tables) > 1:  # As in OGB; a sum of unit-variance tables would drown the encoding.
            for table in self.tables:
                nn.init.xavier_uniform_(table)
        self.linear = nn.Linear(spec.width, width) if spec.width and not spec.vocab_sizes else None
        self.constant = None if spec.width or spec.vocab_sizes else nn.Parameter(torch.randn(width))

    def forward(self, batch: Data, rows: int) -> Tensor:
        if self.constant is not None:
            return self.constant.expand(rows, -1)
        values = required(batch, self.name)
        if self.linear is not None:
            return self.linear(self.dropout(values.to(self.linear.weight.dtype)))
        return sum_of_tables(list(self.tables), values)


class NodeEncoder(nn.Module):
    """The embedded node features and the embedded node encoding, side by side in ``width`` columns, or added."""

    def __init__(self, inputs: Inputs, width: int, adds: bool = False, dropout: float = 0.0) -> None:
        super().__init__()
        columns = inputs.encoding_width
        embedding = replace(inputs.embedding, width=width) if adds else inputs.embedding
        taken = 0 if adds else embedding.sized_for(columns).width or 0
        if taken >= width:
            raise ValueError(f"embedding.width ({taken}) must be less than the model's width ({width})")
        self.features = FeatureEncoder("x", inputs.node_features, width - taken, dropout)
        self.encoding = embedding.node_network(columns) if columns else None
        self.rotate, self.adds = embedding.rotate, adds

    def forward(self, batch: Data) -> Tensor:
        features = self.features(batch, batch.num_nodes)
        if self.encoding is None:
            return features
        encoding = required(batch, "pe")
        if self.rotate and self.training:
            encoding = rotate_factors(encoding, *graph_of_nodes(batch))
        embedded = self.encoding(encoding)
        return features + embedded if self.adds else torch.cat([features, embedded], dim=1)


class EdgeEncoder(nn.Module):
    """The embedded edge features plus the embedded pair encoding on the edges."""

    def __init__(self, inputs: Inputs, width: int) -> None:
        super().__init__()
        channels = inputs.encoding_channels
        self.features = FeatureEncoder("edge_attr", inputs.edge_features, width)
        self.encoding = inputs.embedding.pair_network(channels, width) if channels else None

    def forward(self, batch: Data) -> Tensor:
        features = self.features(batch, batch.edge_index.size(1))
        return features if self.encoding is None else features + self.encoding(required(batch, "pe_edge"))

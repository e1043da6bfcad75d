"""Small networks that several models use."""

from torch import nn
from torch_geometric.nn import BatchNorm

from lpcaenc.models.layers.dropout import Dropout


def batch_norm(width: int) -> nn.Module:
    # The last batch of an epoch may hold a single node or edge.
    return BatchNorm(width, allow_single_element=True)


def mlp(in_width: int, hidden: int, out_width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(in_width, hidden), batch_norm(hidden), nn.ReLU(), nn.Linear(hidden, out_width))


def feed_forward(width: int, hidden: int, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(inplace=True), Dropout(dropout), nn.Linear(hidden, width))

"""From node states to one prediction per graph, or per node."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from lpcaenc.core.checks import check_choice, check_integers
from lpcaenc.models.inputs.encoders import graph_of_nodes
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.norms import RowNorm
from lpcaenc.models.layers.sums import summed


class _UnitNorm(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.normalize(x, dim=-1)


def _smooth_layer(in_width: int, out_width: int) -> list[nn.Module]:
    return [nn.Linear(in_width, out_width), nn.GELU(), Dropout(0.2)]


# The hidden part of each head for a given width, and the width that it ends with.
_HEADS: dict[str, Callable[[int], tuple[list[nn.Module], int]]] = {
    "linear": lambda d: ([], d),
    "mlp": lambda d: ([nn.Linear(d, d), nn.ReLU()], d),
    "unit_norm": lambda d: ([nn.Linear(d, d), nn.ReLU(), _UnitNorm()], d),
    "halving": lambda d: ([nn.Linear(d, d // 2), nn.ReLU(), nn.Linear(d // 2, d // 4), nn.ReLU()], d // 4),
    "wide": lambda d: ([RowNorm(d), *_smooth_layer(d, 2 * d), *_smooth_layer(2 * d, 2 * d)], 2 * d),
}


class Readout(nn.Module):
    """Pools each graph's nodes by ``"sum"`` or ``"mean"`` and applies a head. With ``"none"``, each node gets outputs.

    The heads are ``"linear"``, ``"mlp"`` (one hidden layer), ``"unit_norm"`` (the same, with the hidden vector
    scaled to unit length), ``"halving"`` (hidden layers of a half and a quarter of the width) and ``"wide"`` (batch
    norm, and two hidden layers of twice the width with GELU and a dropout of 0.2).
    """

    def __init__(self, width: int, num_outputs: int, pooling: str, head: str) -> None:
        super().__init__()
        check_choice("pooling", pooling, ("sum", "mean", "none"))
        check_choice("head", head, _HEADS)
        check_integers(1, num_outputs=num_outputs)
        check_integers(4 if head == "halving" else 1, width=width)
        self.pooling = pooling
        hidden_layers, hidden_width = _HEADS[head](width)
        self.head = nn.Sequential(*hidden_layers, nn.Linear(hidden_width, num_outputs))
        self.offset, self.scale = nn.Buffer(torch.zeros(num_outputs)), nn.Buffer(torch.ones(num_outputs))

    def scale_like(self, targets: Tensor) -> None:
        """Give the outputs the mean and spread of ``[graphs, outputs]``, so that the targets' unit does not matter."""
        self.offset.copy_(targets.nanmean(0).nan_to_num())
        self.scale.copy_(spread_of(targets))

    def forward(self, h: Tensor, batch: Data) -> Tensor:
        if self.pooling != "none":
            graph, num_graphs = graph_of_nodes(batch)
            h = summed(h, graph, num_graphs, self.pooling)
        return self.head(h) * self.scale + self.offset


def spread_of(targets: Tensor) -> Tensor:
    """Return the standard deviation of each column's known values, or 1 where there is none."""
    spread = (targets.double() - targets.double().nanmean(0)).square().nanmean(0).sqrt().to(targets.dtype)
    return spread.where(spread > 0, 1)

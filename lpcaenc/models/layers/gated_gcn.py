"""The GatedGCN layer. PyG's ``ResGatedGraphConv`` neither normalises its gates nor updates the edges."""

from torch import Tensor, nn

from lpcaenc.models.layers.norms import RectifiedNorm
from lpcaenc.models.layers.sums import summed


class GatedGCNLayer(nn.Module):
    """The residual gated layer of `Bresson and Laurent <https://arxiv.org/abs/1711.07553>`_, with edge states.

    A model's last layer sets ``update_edges=False``, since nothing would read the result.
    """

    def __init__(self, width: int, dropout: float, update_edges: bool) -> None:
        super().__init__()
        self.target_gate, self.source_gate, self.edge_gate, self.own, self.message = (
            nn.Linear(width, width) for _ in range(5)
        )
        self.node_norm = RectifiedNorm(width, dropout)
        self.edge_norm = RectifiedNorm(width, dropout) if update_edges else None

    def forward(self, h: Tensor, edge_index: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        source, target = edge_index[0], edge_index[1]
        logits = self.edge_gate(edges)
        logits += self.target_gate(h).index_select(0, target)
        logits += self.source_gate(h).index_select(0, source)
        gates = logits.sigmoid()
        messages = summed(gates * self.message(h).index_select(0, source), target, len(h))
        update = self.own(h) + messages / (summed(gates, target, len(h)) + 1e-6)
        if self.edge_norm is not None:
            edges = edges + self.edge_norm(logits)
        return h + self.node_norm(update), edges

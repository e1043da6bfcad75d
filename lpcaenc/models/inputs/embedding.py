"""How an encoding is embedded before a model reads it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from lpcaenc.core.checks import check_choice, check_integers
from lpcaenc.models.layers.blocks import mlp
from lpcaenc.models.layers.norms import RowNorm


@dataclass(frozen=True)
class Embedding:
    """Settings of the networks between an encoding and a model.

    Args:
        kind: The network for node features. ``"mlp"`` is linear, batch norm, ReLU, linear; ``"linear"`` is one
            affine map; ``"eigenpairs"`` is a DeepSet over the columns of :class:`~lpcaenc.LapPE`.
        width: How many of the model's columns the embedded encoding takes. ``None``: as many as the encoding has.
        hidden: The hidden width. ``None``: that of the encoding for ``"mlp"``, twice ``width`` for ``"eigenpairs"``.
        batch_norm: Whether raw node and pair features first pass through batch norm.
        sign_flip: Whether training flips the sign of each eigenvector, or else of each column, at random.
        rotate: Whether training multiplies L and R, the two halves of the encoding, by a new random orthogonal matrix
            for each graph at each step.
        pair_hidden: The hidden width of the networks for pair features.
        all_pairs: Whether models with attention read pair features on all pairs, and not only on edges.
    """

    kind: str = "mlp"
    width: int | None = 16
    hidden: int | None = None
    batch_norm: bool = False
    sign_flip: bool = False
    rotate: bool = False
    pair_hidden: int = 16
    all_pairs: bool = True

    def __post_init__(self) -> None:
        check_choice("embedding.kind", self.kind, ("mlp", "linear", "eigenpairs"))
        sizes = {"width": self.width, "hidden": self.hidden, "pair_hidden": self.pair_hidden}
        check_integers(1, **{f"embedding.{name}": size for name, size in sizes.items() if size is not None})
        if self.batch_norm and self.kind == "eigenpairs":
            raise ValueError("embedding.batch_norm would hide which eigenpairs are absent; turn it off")

    def sized_for(self, columns: int) -> "Embedding":
        """These settings with the sizes that follow from an encoding of ``columns`` node features filled in."""
        if columns == 0:
            return replace(self, width=None, hidden=None)
        width = self.width or columns
        hidden = {"mlp": self.hidden or columns, "eigenpairs": self.hidden or 2 * width}.get(self.kind)
        return replace(self, width=width, hidden=hidden)

    def node_network(self, columns: int) -> nn.Module:
        sized = self.sized_for(columns)
        width, hidden = sized.width or 0, sized.hidden or 0
        if self.rotate and columns % 2:
            raise ValueError(f"embedding.rotate needs the 2k columns of two factors; the encoding has {columns}")
        if self.kind == "eigenpairs":
            if columns % 2:
                raise ValueError(f"embedding.kind=eigenpairs needs LapPE's 2k columns; the encoding has {columns}")
            return EigenpairSet(hidden, width, self.sign_flip)
        network = mlp(columns, hidden, width) if self.kind == "mlp" else nn.Linear(columns, width)
        return nn.Sequential(*([SignFlip()] if self.sign_flip else []), self._input_norm(columns), network)

    def pair_network(self, channels: int, out_width: int, is_linear: bool = False) -> nn.Module:
        if is_linear:
            return nn.Sequential(self._input_norm(channels), nn.Linear(channels, out_width, bias=False))
        return nn.Sequential(
            self._input_norm(channels),
            nn.Linear(channels, self.pair_hidden),
            nn.ReLU(inplace=True),
            nn.Linear(self.pair_hidden, out_width, bias=False),
        )

    def _input_norm(self, columns: int) -> nn.Module:
        return RowNorm(columns) if self.batch_norm else nn.Identity()


def rotate_factors(encoding: Tensor, graph: Tensor, num_graphs: int) -> Tensor:
    """Return L Q ‖ R Q, with Q drawn uniformly from the orthogonal matrices for each graph."""
    rank = encoding.size(1) // 2
    basis, triangle = torch.linalg.qr(torch.randn(num_graphs, rank, rank, device=encoding.device))
    # QR's sign convention would bias the draw.
    rotations = (basis * triangle.diagonal(dim1=1, dim2=2).sign()[:, None]).to(encoding.dtype)
    return (encoding.unflatten(1, (2, rank)) @ rotations[graph]).flatten(1)


class SignFlip(nn.Module):
    """In training, one random sign for each column of a batch."""

    def forward(self, values: Tensor) -> Tensor:
        return values * (2 * torch.randint(2, values.shape[1:], device=values.device) - 1) if self.training else values


class EigenpairSet(nn.Module):
    """Sums one network over a node's (eigenvector entry, eigenvalue) pairs; a negative eigenvalue marks no pair."""

    def __init__(self, hidden: int, out_width: int, sign_flip: bool) -> None:
        super().__init__()
        self.flip = SignFlip() if sign_flip else nn.Identity()
        self.network = nn.Sequential(nn.Linear(2, hidden), nn.ReLU(), nn.Linear(hidden, out_width), nn.ReLU())

    def forward(self, encoding: Tensor) -> Tensor:
        vectors, values = encoding.chunk(2, dim=1)
        embedded = self.network(torch.stack([self.flip(vectors), values], dim=-1))
        return (embedded * (values >= 0).unsqueeze(-1).to(embedded.dtype)).sum(dim=1)

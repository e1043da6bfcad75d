"""The objective and its gradient on padded batches, in PyTorch. The fused kernels are held to this.

Where a function takes ``rows``, its n × n arguments hold only those rows, and it returns their share of the whole.
"""

import torch
from torch.nn.functional import softplus

from .backends.base import MARGIN_CAP

EVERYTHING = slice(0, None)


def similarity_laplacian(adjacency: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return Λ, the Laplacian of the weights 1 / (d_ij + 1)², with zeros in the padding."""
    return laplacian_rows(adjacency @ adjacency.mT, adjacency.sum(2), mask, EVERYTHING)


def laplacian_rows(shared: torch.Tensor, degrees: torch.Tensor, mask: torch.Tensor, rows: slice) -> torch.Tensor:
    """Return rows of Λ, given those of A Aᵀ, which it overwrites."""
    weights = shared.mul_(-2).add_(degrees[:, rows, None] + 1).add_(degrees[:, None])
    weights.pow_(-2).mul_(mask[:, rows, None]).mul_(mask[:, None])
    weights.diagonal(rows.start, 1, 2).zero_()
    totals = weights.sum(2)
    weights.neg_().diagonal(rows.start, 1, 2).copy_(totals)
    return weights


def signed_adjacency(adjacency: torch.Tensor, mask: torch.Tensor, rows: slice = EVERYTHING) -> torch.Tensor:
    """Return S = 2A − 1, with zeros in the padding."""
    return (2 * adjacency - 1).mul_(mask[:, rows, None]).mul_(mask[:, None])


def shortfalls(
    factors: torch.Tensor, signs: torch.Tensor, padding: torch.Tensor, rows: slice = EVERYTHING
) -> torch.Tensor:
    """Return the negated margins −S ⊙ L Rᵀ. ``padding`` is 0 at real pairs and −∞ elsewhere."""
    left, right = factors.tensor_split(2, dim=2)
    logits = left[:, rows] @ right.mT
    return torch.addcmul(padding, logits, signs, value=-1, out=logits)


def add_logistic_gradient(
    gradient: torch.Tensor,
    factors: torch.Tensor,
    shortfall: torch.Tensor,
    signs: torch.Tensor,
    rows: slice = EVERYTHING,
    floor: float = 0.0,
) -> None:
    """Add the gradient of the logistic term, with every pull weakened by ``floor``. Overwrites ``shortfall``."""
    (left, right), (to_left, to_right) = factors.tensor_split(2, dim=2), gradient.tensor_split(2, dim=2)
    pull = shortfall.clamp_(min=-MARGIN_CAP).sigmoid_()
    if floor:
        pull.sub_(floor).clamp_(min=0)
    pull.mul_(signs)
    to_left[:, rows].sub_(pull @ right)
    to_right.sub_(pull.mT @ left[:, rows])


def logistic_term(shortfall: torch.Tensor) -> torch.Tensor:
    return softplus(shortfall).sum(1).sum(1, dtype=torch.float64)


def add_similarity_gradient(
    gradient: torch.Tensor,
    centred: torch.Tensor,
    laplacian: torch.Tensor,
    weight: torch.Tensor,
    rows: slice = EVERYTHING,
) -> torch.Tensor:
    """Add the gradient of the similarity term, and return that term. ``weight`` is each graph's γ.

    ``centred`` is the factors less their mean. Where most nodes are alike, any other origin loses digits.
    """
    smoothed = (laplacian @ centred).mul_(2 * weight[:, None, None])
    gradient[:, rows] += smoothed
    return (smoothed * centred[:, rows]).sum(1).sum(1, dtype=torch.float64) / 2


def similarity_weights(degrees: torch.Tensor, mask: torch.Tensor, gamma: float, is_scaled: bool) -> torch.Tensor:
    """Return each graph's γ, given the diagonal of its Λ."""
    trace = degrees.sum(1)
    return gamma * mask.sum(1) / trace.where(trace > 0, 1) if is_scaled else torch.full_like(trace, gamma)

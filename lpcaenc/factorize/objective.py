"""The objective and its gradient on padded batches, in PyTorch. The fused kernels are held to this."""

import torch
from torch.nn.functional import softplus

from .backend import MARGIN_CAP


def similarity_laplacian(adjacency: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return Λ, the Laplacian of the weights 1 / (d_ij + 1)², with zeros in the padding."""
    degrees = adjacency.sum(2)
    weights = torch.baddbmm(degrees[:, :, None] + 1, adjacency, adjacency.mT, alpha=-2).add_(degrees[:, None])
    weights.pow_(-2).mul_(mask[:, :, None]).mul_(mask[:, None])
    weights.diagonal(dim1=1, dim2=2).zero_()
    totals = weights.sum(2)
    weights.neg_().diagonal(dim1=1, dim2=2).copy_(totals)
    return weights


def signed_adjacency(adjacency: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Return S = 2A − 1, with zeros in the padding."""
    return (2 * adjacency - 1).mul_(mask[:, :, None]).mul_(mask[:, None])


def shortfalls(factors: torch.Tensor, signs: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
    """Return the negated margins −S ⊙ L Rᵀ. ``padding`` is 0 at real pairs and −∞ elsewhere."""
    left, right = factors.tensor_split(2, dim=2)
    logits = left @ right.mT
    return torch.addcmul(padding, logits, signs, value=-1, out=logits)


def similarity_gradient(factors: torch.Tensor, laplacian: torch.Tensor, gamma: float) -> torch.Tensor:
    # Λ ignores a common shift, and taking one out avoids cancellation.
    return (laplacian @ (factors - factors[:, :1])).mul_(2 * gamma)


def logistic_gradient(factors: torch.Tensor, shortfall: torch.Tensor, signs: torch.Tensor) -> torch.Tensor:
    """Return the gradient of the logistic term. Overwrites ``shortfall``."""
    left, right = factors.tensor_split(2, dim=2)
    pull = shortfall.clamp_(min=-MARGIN_CAP).sigmoid_().mul_(signs)
    return torch.cat([pull @ right, pull.mT @ left], dim=2).neg_()


def objective(
    factors: torch.Tensor, shortfall: torch.Tensor, laplacian: torch.Tensor | None, gamma: float
) -> torch.Tensor:
    total = softplus(shortfall).sum((1, 2))
    if laplacian is not None:
        total += (similarity_gradient(factors, laplacian, gamma) * (factors - factors[:, :1])).sum((1, 2)) / 2
    return total

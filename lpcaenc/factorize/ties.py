"""Factorisations with one free matrix. Both solvers treat L and R alike, so a tied start and gradient keep it."""

import numpy as np
import torch

TIES = ("fixed", "signs")


def tie_start(factors: torch.Tensor, tie: str, seed: int, bound: float) -> None:
    """Overwrite the dependent half of ``[graphs, size, 2k]``."""
    left, right = factors.tensor_split(2, dim=2)
    if tie == "signs":
        right.copy_(left * _signs(left))
        return
    # Row i is the same for every graph. The constant column lets R express a node's density.
    shared = np.random.default_rng(seed).uniform(-1, 1, left.shape[1:]) * min(bound, 2)
    shared[:, 0] = min(bound, 2)
    left.copy_(torch.from_numpy(shared))


def tie_gradient(gradient: torch.Tensor, tie: str) -> None:
    left, right = gradient.tensor_split(2, dim=2)
    if tie == "signs":
        signs = _signs(left)
        right.copy_(left.addcmul_(right, signs) * signs)
    else:
        left.zero_()


def _signs(factor: torch.Tensor) -> torch.Tensor:
    """−1, +1, −1, …: the first column carries the bias, which is negative in a sparse graph."""
    return torch.arange(factor.shape[2], device=factor.device) % 2 * 2.0 - 1

"""Spread noise along the edges, so that the two ends of an edge start out alike."""

from functools import partial

import torch

from lpcaenc.graphs import GraphBatch

from . import tiles

#: Each row's magnitudes sum to about this. Whole numbers add up exactly in any order, so all back ends agree.
GRID = 256


def spread(batch: GraphBatch, factors: torch.Tensor, rounds: int) -> None:
    """Set R to Aᵀ L and then L to A R, in place and ``rounds`` times, normalising the rows. L holds whole numbers."""
    left, right = factors.tensor_split(2, dim=2)
    pieces = partial(tiles.neighbour_tiles, batch, factors.device, with_shared=False)
    held = list(pieces()) if batch.size < tiles.TILED_FROM else None
    for _ in range(rounds):
        right.zero_()
        for graphs, rows, adjacency, *_ in held or pieces():
            right[graphs] += adjacency.mT @ left[graphs, rows]
        _normalise(right)
        for graphs, rows, adjacency, *_ in held or pieces():
            left[graphs, rows] = adjacency @ right[graphs]
        _normalise(left)


def _normalise(rows: torch.Tensor) -> None:
    rows.div_(rows.abs().sum(2, keepdim=True).clamp_(min=1)).mul_(GRID).round_()

"""A batch's n × n matrices in pieces: whole for small graphs, and a few rows at a time for large ones."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from lpcaenc.graphs import GraphBatch

from . import objective
from .objective import EVERYTHING
from .problem import Problem

#: From this padded size, no n × n matrix is stored.
TILED_FROM = 4097
_TILE_PAIRS = {"cpu": 2**21, "cuda": 2**26}


class Tile(NamedTuple):
    """Some rows of the constant matrices of some graphs."""

    graphs: slice
    rows: slice
    signs: torch.Tensor  # S, with zeros at the pairs that do not count
    padding: torch.Tensor  # −∞ at those pairs, and 0 elsewhere
    laplacian: torch.Tensor | None = None


def row_ranges(batch: GraphBatch, device: torch.device) -> list[slice]:
    height = batch.size if batch.size < TILED_FROM else max(1, _TILE_PAIRS[device.type] // batch.size)
    return [slice(first, min(first + height, batch.size)) for first in range(0, batch.size, height)]


def neighbour_tiles(
    batch: GraphBatch, device: torch.device, with_shared: bool = True
) -> Iterator[tuple[slice, slice, torch.Tensor, torch.Tensor | None, torch.Tensor]]:
    """Yield which graphs and rows, those rows of A and of A Aᵀ, and the out-degrees of all nodes of those graphs."""
    if batch.size < TILED_FROM:
        adjacency = batch.adjacency(device)
        yield EVERYTHING, EVERYTHING, adjacency, adjacency @ adjacency.mT if with_shared else None, adjacency.sum(2)
        return
    for position in range(len(batch)):
        graphs = slice(position, position + 1)
        one = batch[graphs]
        ends = torch.stack(one.edges(device))
        degrees, ones = ends[0].bincount(minlength=one.size).float()[None], torch.ones(ends.shape[1], device=device)
        sparse = torch.sparse_coo_tensor(ends, ones, (one.size, one.size), is_coalesced=True, check_invariants=False)
        for rows in row_ranges(one, device):
            adjacency = one.adjacency(device, rows=rows)
            yield graphs, rows, adjacency, (sparse @ adjacency[0].T).T[None] if with_shared else None, degrees


def build_tiles(batch: GraphBatch, problem: Problem, device: torch.device) -> Iterator[Tile]:
    mask = batch.mask(device)
    for graphs, rows, adjacency, shared, degrees in neighbour_tiles(batch, device, bool(problem.gamma)):
        signs = objective.signed_adjacency(adjacency, mask[graphs], rows)
        if not problem.diagonal:
            signs.diagonal(rows.start, 1, 2).zero_()
        laplacian = None if shared is None else objective.laplacian_rows(shared, degrees, mask[graphs], rows)
        yield Tile(graphs, rows, signs, torch.zeros_like(signs).masked_fill_(signs == 0, -math.inf), laplacian)


def wrong_entries(batch: GraphBatch, factors: torch.Tensor, threshold: float, diagonal: bool = True) -> np.ndarray:
    """Count where ``L Rᵀ > threshold`` differs from A, in float64. The padding of ``factors`` must be zero."""
    left, right = factors.double().tensor_split(2, dim=2)
    wrong = torch.zeros(len(batch), dtype=torch.long, device=factors.device)
    for rows in row_ranges(batch, factors.device):
        differs = (left[:, rows] @ right.mT > threshold) != batch.adjacency(factors.device, torch.bool, rows)
        if not diagonal:
            differs.diagonal(rows.start, 1, 2).zero_()
        wrong += differs.count_nonzero((1, 2))
    return wrong.numpy(force=True)

"""Starting points. A graph's depends only on its own structure, the settings and the seed."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from lpcaenc.factorize.backends.base import Array, Backend
from lpcaenc.factorize.spreading import GRID
from lpcaenc.factorize.ties import tie_start
from lpcaenc.graphs import GraphBatch

#: Takes the back end, the batch, the seed and the number of the cycle.
type Start = Callable[[Backend, GraphBatch, int, int], Array]

_OFFSETS = 1021


def from_density(backend: Backend, batch: GraphBatch, seed: int, cycle: int) -> Array:
    """Return noise, with the graph's density as a bias in the first column."""
    problem, log_odds = backend.problem, _log_odds(batch)
    # The cap leaves room for the noise within the bound.
    bias = np.minimum(np.sqrt(np.abs(log_odds) * 1.1 + 0.25), 0.75 * problem.bound)
    factors = _biased_noise(
        backend, batch, seed, cycle, 0.1 if problem.ridge else 0.45, bias, np.copysign(bias, log_odds)
    )
    if problem.tie:
        tie_start(factors, problem.tie, seed, problem.bound)
    return factors


def from_degrees(backend: Backend, batch: GraphBatch, seed: int, cycle: int) -> Array:
    """Return noise with a bias that is smaller on the side whose degrees vary more.

    That side's first column must follow the degrees, and the larger the other is, the less it has to vary to do so.
    """
    log_odds, (out_variance, in_variance) = _log_odds(batch), batch.degree_variances
    bias = np.sqrt(np.abs(log_odds) ** 0.66 + 0.25)
    tilt = ((in_variance + 0.08) / (out_variance + 0.08)) ** 0.25
    left, right = (np.minimum(side, 0.95 * backend.problem.bound) for side in (bias * tilt, bias / tilt))
    return _biased_noise(backend, batch, seed, cycle, 0.53, left, np.copysign(right, log_odds))


def with_large_means(backend: Backend, batch: GraphBatch, seed: int, cycle: int) -> Array:
    """Return :func:`from_density` with means near the bound, in pairs of columns whose products cancel."""
    rank, factors = backend.problem.rank, from_density(backend, batch, seed, cycle)
    paired = np.arange(rank) <= (rank - 1) // 2 * 2
    means = 0.85 * backend.problem.bound * np.stack([paired, paired * (-1) ** np.arange(rank)])
    means[:, 0] = 0
    if rank == 2:  # There is no pair, so L alone gets a mean.
        means[0, 1] = 0.5 * backend.problem.bound
    shrinking, shift = backend.put(*(row.astype(np.float32).ravel() for row in (np.where(means, 0.3, 1), means)))
    factors *= shrinking
    factors += shift
    return factors


def from_neighbours(backend: Backend, batch: GraphBatch, seed: int, cycle: int) -> Array:
    """Return large factors that are alike across each edge, under a bias of −16 that keeps most other pairs apart."""
    rank, (noise,) = backend.problem.rank, _noise(backend, batch, seed, cycle)
    factors = (noise * GRID).round()
    factors[:, :, 0] = 0
    backend.spread(batch, factors, 3)
    factors *= 3.3 * math.sqrt(rank - 1) / GRID  # which makes a row about 4.1 long
    noise *= 0.45
    factors += noise
    factors[:, :, 0], factors[:, :, rank] = 4, -4
    return factors.clip(-4, 4)


def _log_odds(batch: GraphBatch) -> np.ndarray:
    ones = batch.graphs.num_edges[batch.indices]
    return np.log((ones + 0.5) / (batch.num_nodes**2 - ones + 0.5))


def _biased_noise(
    backend: Backend, batch: GraphBatch, seed: int, cycle: int, size: float, left: np.ndarray, right: np.ndarray
) -> Array:
    problem = backend.problem
    factors, biases = _noise(backend, batch, seed, cycle, np.array([left, right], dtype=np.float32)[:, :, None])
    factors *= size * problem.rank_scale**0.5 * problem.bound_scale
    for column, bias in zip((0, problem.rank), biases, strict=True):
        if not problem.ridge:
            factors[:, :, column] *= 0.3
        factors[:, :, column] += bias
    return factors


def _noise(backend: Backend, batch: GraphBatch, seed: int, cycle: int, *others: np.ndarray) -> list[Array]:
    """Return for each graph a window of one seeded table in ±1, at an offset that its own structure picks.

    Any ``others`` follow it, in the back end's form. They share its upload.
    """
    graphs = batch.graphs
    keys = graphs.target_sums[batch.indices] * 31 + graphs.num_edges[batch.indices] * 7 + batch.num_nodes * 131
    table = _noise_table(backend.problem.rank, seed, cycle, 2 ** math.ceil(math.log2(_OFFSETS + batch.size)))
    placed, firsts, window, *rest = backend.put(table, keys[:, None] % _OFFSETS, np.arange(batch.size), *others)
    return [backend.take(placed, firsts + window), *rest]


@lru_cache(maxsize=8)
def _noise_table(rank: int, seed: int, cycle: int, rows: int) -> np.ndarray:
    # The generator fills row after row, so a longer table begins with the shorter one.
    return np.random.default_rng([seed, cycle]).random((rows, 2 * rank), dtype=np.float32) * 2 - 1

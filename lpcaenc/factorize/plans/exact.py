"""The plan of the rank search: exact factors of one rank, under an ever steeper sigmoid."""

from collections.abc import Iterator

import numpy as np
import torch

from lpcaenc.factorize.backends.base import Array, Backend, Steps
from lpcaenc.factorize.problem import Problem, Solution
from lpcaenc.factorize.tiles import wrong_entries
from lpcaenc.graphs import GraphBatch

from . import starts
from .base import Course, Cycle
from .margin import EPSILON

# Steepening the sigmoid is the same as letting the factors and their bound grow.
_FIRST_BOUND, _GROWTH, _STAGES = 2.0, 1.25, 12
# The steps of a stage, and how much longer each attempt is than the last.
_LENGTH, _SLOWDOWN = 60, 1.3
# Small graphs tend to want the higher rate, and large ones the lower.
_RATES, _SIZE_EXPONENT = (0.15, 0.25), 0.57
# Only signs matter, but the factors may be large, and their rounding errors too.
_MARGIN = 1e-2


def find_exact(
    backend: Backend, batch: GraphBatch, solution: Solution, tries: int, above: np.ndarray | None
) -> Iterator[Course]:
    """Start from the factors of the rank ``above``, if they are given, and then afresh."""

    def from_above(backend: Backend, batch: GraphBatch, seed: int, cycle: int) -> Array:
        assert above is not None
        return backend.put(_without_weakest(batch.read_nodes(above, torch.device("cpu")).numpy()))[0]

    members, fewest = np.ones(len(batch), dtype=bool), np.full(len(batch), np.inf)
    for attempt in range(0 if above is None else -1, tries):
        first, *later = _stages(backend.problem, batch.size, attempt)
        start = from_above if attempt < 0 else starts.from_density
        yield Course(members, [first._replace(start=start, growth=1.0), *later], max(attempt, 0), is_inspected=True)
        if len(claimed := batch[members & (solution.wrong[batch.indices] == 0)]):
            proof = claimed.read_nodes(solution.factors, backend.device)
            solution.wrong[claimed.indices] = wrong_entries(claimed, proof, 0.0, backend.problem.diagonal)
        fewest = np.minimum(fewest, solution.wrong[batch.indices])
        is_near_miss = fewest <= 6 + 0.02 * batch.graphs.num_edges[batch.indices]
        members = members & (fewest > 0) & (is_near_miss | (attempt < 3))
        if not members.any():
            return


def _stages(problem: Problem, size: int, attempt: int) -> list[Cycle]:
    """Attempt −1 starts from good factors, and later ones are slower."""
    length = round(_LENGTH * _SLOWDOWN ** min(max(attempt, 0), 5))
    rates = np.linspace(1, 0.3, length, dtype=np.float32) * _RATES[attempt > 0 and attempt % 2]
    rates *= min(1, (100 / size) ** _SIZE_EXPONENT)
    bounds = [_FIRST_BOUND * _GROWTH**number for number in range(3 if attempt < 0 else 0, _STAGES)]
    return [
        Cycle(Steps(rates * bound * problem.rank_scale, 0.9, 0.85, EPSILON, _MARGIN, bound), growth=_GROWTH)
        for bound in bounds
    ]


def _without_weakest(factors: np.ndarray) -> np.ndarray:
    """Return balanced factors of the best approximation of L Rᵀ that has one rank less."""
    (left, of_left), (right, of_right) = (np.linalg.qr(half) for half in np.split(factors.astype(float), 2, axis=2))
    u, values, vt = np.linalg.svd(of_left @ of_right.mT)
    rank = factors.shape[2] // 2 - 1
    halves = [(basis * np.sqrt(values)[:, None])[:, :, :rank] for basis in (left @ u, right @ vt.mT)]
    missing = [(0, 0), (0, 0), (0, rank - halves[0].shape[2])]
    return np.concatenate([np.pad(half, missing) for half in halves], axis=2).astype(np.float32)

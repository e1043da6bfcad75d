"""The solver's tuned choices: starting points, step sizes, and when to stop."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from lpcaenc.graphs import GraphBatch

from .backend import Array, Backend, Steps
from .problem import Problem
from .ties import tie_start

#: Without a margin, a graph has converged once a whole cycle changes its objective by less than this share. A small γ
#: makes progress slow, and gets down to 0.4 of it.
TOLERANCE = 1.3e-3
#: The same where the factors themselves must agree between seeds. Their error is about the root of this.
UNIQUE_TOLERANCE = 1e-4

_START_OFFSETS = 1021
_EPSILON = 1e-8
# Asked of the kernels on top of the margin, so that it also holds when checked in float64.
_MARGIN_SLACK = 1e-4
# The same where only signs matter, and the factors may be large.
_EXACT_MARGIN = 1e-2


class Cycle(NamedTuple):
    """A run of Adam with fresh moments and a rate that ends at zero.

    A ``rival`` is one of several starts. Only the best of them goes on, and none shows that the graph has stalled.
    ``large_means`` is passed to :func:`starting_factors`.
    """

    steps: Steps
    restarts: bool
    is_rival: bool = False
    large_means: bool = False


class Stage(NamedTuple):
    """A part of the search for exact factors. It starts by multiplying them by ``growth``."""

    steps: Steps
    growth: float
    bound: float


def sharpening(problem: Problem, size: int, attempt: int) -> list[Stage]:
    """Return the stages of one attempt. Attempt −1 starts from good factors, and later ones are slower."""
    length, growth = round(60 * 1.3 ** min(max(attempt, 0), 5)), 1.25
    # Small graphs tend to want the higher rate, and large ones the lower.
    rates = np.linspace(1, 0.3, length, dtype=np.float32) * (0.25 if attempt > 0 and attempt % 2 else 0.15)
    rates *= min(1, (100 / size) ** 0.57)
    bounds = [2 * growth**number for number in range(3 if attempt < 0 else 0, 12)]
    return [
        Stage(
            Steps(rates * bound * _rank_scale(problem), 0.9, 0.85, _EPSILON, _EXACT_MARGIN),
            growth if number else 1,
            bound,
        )
        for number, bound in enumerate(bounds)
    ]


def deserves_another_attempt(fewest_wrong: np.ndarray, num_edges: np.ndarray, attempt: int) -> np.ndarray:
    return (attempt < 3) | (fewest_wrong <= 6 + 0.02 * num_edges)


@lru_cache(maxsize=256)
def cycles(problem: Problem, size: int) -> tuple[Cycle, ...]:
    """Return the cycles that a graph of this padded size may take, as many as fit within ``max_steps``."""
    plan = _unique_cycles if problem.ridge else _converging_cycles if problem.margin is None else _separating_cycles
    chosen, total = [], 0
    for cycle in plan(problem, size):
        total += len(cycle.steps.rates)
        if total > problem.max_steps:
            break
        chosen.append(cycle)
    return tuple(chosen)


def has_stalled(problem: Problem, before: np.ndarray, after: np.ndarray, wrong_share: np.ndarray) -> np.ndarray:
    """Tell which graphs gain nothing from further cycles, given their best objective so far and a cycle's outcome."""
    if problem.ridge:
        return before - after <= UNIQUE_TOLERANCE * np.maximum(after, 1)
    if problem.margin is None:
        # A cycle that ends clearly worse has not come to rest. Without γ, the objective may fall towards zero for ever.
        tolerance = TOLERANCE * min(max(problem.gamma / 0.25, 0.4), 1)
        return np.abs(before - after) <= tolerance * np.maximum(after, 0.01 if problem.gamma else 1)
    # A near miss deserves every restart. Otherwise, the rank is simply too low.
    return (after > 0.9 * before) & (wrong_share > 0.05)


def starting_factors(backend: Backend, batch: GraphBatch, seed: int, cycle: int, large_means: bool = False) -> Array:
    """Return noise, with the graph's density as a bias in the first column.

    A graph's noise is a window of one seeded table, at an offset that its own structure picks.
    """
    problem, graphs = backend.problem, batch.graphs
    n, ones = batch.num_nodes, graphs.num_edges[batch.indices]
    offsets = (graphs.target_sums[batch.indices] * 31 + ones * 7 + n * 131) % _START_OFFSETS
    table = _noise_table(problem.rank, seed, cycle, 2 ** math.ceil(math.log2(_START_OFFSETS + batch.size)))
    factors = backend.take(backend.put(table), offsets[:, None] + np.arange(batch.size))
    factors *= (0.1 if problem.ridge else 0.45) * _rank_scale(problem) ** 0.5 * _bound_scale(problem)

    log_odds = np.log((ones + 0.5) / (n * n - ones + 0.5))
    # The cap leaves room for the noise within the bound.
    bias = np.minimum(np.sqrt(np.abs(log_odds) * 1.1 + 0.25), 0.75 * problem.bound)
    if not problem.ridge:
        factors[:, :, :: problem.rank] *= 0.3
    factors[:, :, 0] += backend.put(bias.astype(np.float32)[:, None])
    factors[:, :, problem.rank] += backend.put(np.copysign(bias, log_odds).astype(np.float32)[:, None])
    if large_means:
        # In pairs of columns whose products cancel.
        paired = np.arange(problem.rank) <= (problem.rank - 1) // 2 * 2
        means = 0.85 * problem.bound * np.stack([paired, paired * (-1) ** np.arange(problem.rank)])
        means[:, 0] = 0
        factors *= backend.put(np.where(means, 0.3, 1).astype(np.float32).ravel())
        factors += backend.put(means.astype(np.float32).ravel())
    if problem.tie:
        tie_start(factors, problem.tie, seed, problem.bound)
    return factors


@lru_cache(maxsize=8)
def _noise_table(rank: int, seed: int, cycle: int, rows: int) -> np.ndarray:
    # The generator fills row after row, so a longer table begins with the shorter one.
    return np.random.default_rng([seed, cycle]).random((rows, 2 * rank), dtype=np.float32) * 2 - 1


def _separating_cycles(problem: Problem, size: int) -> Iterator[Cycle]:
    """Most graphs reach the margin early in the first cycle. The rest alternate between going on and restarting."""
    assert problem.margin is not None
    first = (0.43, 0.72) if size < 130 else (0.43 * (130 / size) ** 0.35, 0.77)
    for number in count():
        length = min(150 * 2 ** min((number + 1) // 2, 2), problem.max_steps)
        peak, beta1 = (0.4, 0.9) if number else first
        rates = peak * (1 - np.arange(length) / length)
        yield Cycle(_adam(problem, rates, beta1, 0.9, problem.margin + _MARGIN_SLACK), restarts=number % 2 == 0)


def _converging_cycles(problem: Problem, size: int) -> Iterator[Cycle]:
    """One fast descent and a short, gentle cycle that tests it. Stiff problems go on with ever longer ones."""
    gamma, rank = problem.gamma, problem.rank
    # The smoothing that a node feels grows with γ · n. The less there is, the flatter the objective.
    flatness = min(max(1, 12 / max(gamma * size, 1e-9)), 30)
    length = 32 * (size / 25) ** 0.25 * flatness**0.5 * max(1, 8 / rank) ** 0.4

    def patient(length: float) -> Steps:
        return _annealed(problem, length, 0.25 * (50 / length) ** 0.27, 3, 1, 0.85, 1 - 0.27 * (50 / length) ** 0.6)

    descent = Cycle(_annealed(problem, length, 1.15, 3, 0.7, 1.35, 0.75), restarts=True)
    test = Cycle(_annealed(problem, 0.22 * length, 0.08, 3.5, 1.35, 1.35, 0.75), restarts=False)
    # Λ ignores the factors' means. Where columns are to spare, the minimum has them at the bound, beyond a long, flat
    # valley. A high γ leaves columns to spare in any graph, and hides the valley behind a saddle.
    beyond = [Cycle(patient(10 * length), True, is_rival=True, large_means=True)]
    if not (gamma and rank > 2 and math.isfinite(problem.bound)) or problem.tie or 12 * length > problem.max_steps:
        beyond = []

    yield descent
    # Local minima differ most where few columns, or little smoothing, meet a graph too small to average them out.
    if (rank < 8 or 0 < gamma < 0.1) and size <= 128:
        yield from 3 * [descent._replace(is_rival=True)]
    if gamma >= 3:
        yield from beyond
    elif size <= 1.5 * rank and beyond:
        yield from [test, *beyond]
    yield test
    for number in count():
        yield Cycle(patient(length * 2 ** min(number, 5)), restarts=False)


def _unique_cycles(problem: Problem, size: int) -> Iterator[Cycle]:
    """With a ridge there is one minimum, which must be found precisely: a descent, and ever longer gentle cycles."""
    length = 18 * size**0.2 * min(problem.gamma, 1) ** -0.33
    for number in count():
        share, peak = (0.35 * 2 ** min(number - 1, 4), 0.04) if number else (1, 0.5)
        yield Cycle(_annealed(problem, length * share, peak, 5, 1.2, 1.3, 0.8, 0.93), restarts=number == 0)


def _annealed(
    problem: Problem,
    length: float,
    peak: float,
    warm_up: float,
    decay: float,
    damping: float,
    beta2: float,
    most_momentum: float = 1,
) -> Steps:
    time = np.arange(min(round(length), problem.max_steps))
    rates = peak * (1 - time / len(time)) ** decay * np.minimum((time + 1) / warm_up, 1)
    # Momentum pays only where there are enough steps left to damp it.
    beta1 = min(max(1 - damping / math.sqrt(len(time)), 0.5), most_momentum)
    return _adam(problem, rates, beta1, beta2, math.inf)


def _adam(problem: Problem, rates: np.ndarray, beta1: float, beta2: float, stop_margin: float) -> Steps:
    time = np.arange(1, len(rates) + 1)
    corrected = rates * np.sqrt(1 - beta2**time) / (1 - beta1**time) * _rank_scale(problem) * _bound_scale(problem)
    return Steps(corrected.astype(np.float32), beta1, beta2, _EPSILON, stop_margin)


def _rank_scale(problem: Problem) -> float:
    # Adam moves every entry equally far, and a logit sums k such moves.
    return min(1.0, math.sqrt(8 / problem.rank))


def _bound_scale(problem: Problem) -> float:
    return min(1.0, problem.bound / 2)

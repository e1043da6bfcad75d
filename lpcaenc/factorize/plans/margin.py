"""The plan for a margin: Adam, whose long, even steps separate the pairs sooner than a descent to the minimum."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from lpcaenc.factorize.backends.base import Backend, Report, Steps
from lpcaenc.factorize.problem import Problem, Solution
from lpcaenc.graphs import GraphBatch

from . import starts
from .base import Course, Cycle


class Tuning(NamedTuple):
    """``python -m benchmarks.tuning --plan margin`` fits these."""

    #: The shortcut is for graphs with at least this many pairs for each edge, and this many nodes.
    sparse_from: int = 40
    shortcut_rate: float = 0.42
    #: Its rate rises over this many steps times the root of the size, and decays over ``shortcut_decay`` steps.
    shortcut_rise: float = 2.3 / 160**0.5
    shortcut_decay: float = 35.0
    shortcut_beta1: float = 0.63
    shortcut_beta2: float = 0.86
    #: How far past the margin a pair still pulls there.
    shortcut_reach: float = 0.6
    #: The first cycle of the long way. Graphs from ``large_from`` nodes want a lower rate and more momentum.
    rate: float = 0.43
    boost: float = 1.25
    beta1: float = 0.72
    large_from: int = 130
    large_exponent: float = 0.35
    large_beta1: float = 0.77
    length: int = 150
    later_rate: float = 0.4


TUNED = Tuning()
EPSILON = 1e-8
_SHORTCUT_STEPS = 80
_USUAL_BETA = 0.9
# Asked of the kernels on top of the margin, so that it also holds when checked in float64.
_MARGIN_SLACK = 1e-4


def reach_margin(backend: Backend, batch: GraphBatch, solution: Solution) -> Iterator[Course]:
    problem, n, ones = backend.problem, batch.num_nodes, batch.graphs.num_edges[batch.indices]
    if _has_shortcut(problem) and batch.size >= TUNED.sparse_from:
        # In a sparse graph, few pairs stay near the margin.
        yield Course(TUNED.sparse_from * ones <= n * n, [_shortcut(problem, batch.size, TUNED)])
    yield Course(~solution.converged[batch.indices], _cycles(problem, batch.size, TUNED), gives_up=_is_hopeless)


def _has_shortcut(problem: Problem) -> bool:
    is_usual = problem.margin is not None and problem.margin <= 2 and problem.bound >= 4 and problem.rank >= 6
    return problem.start != "noise" and is_usual and not problem.tie and problem.max_steps >= 5 * _SHORTCUT_STEPS


@lru_cache(maxsize=256)
def _shortcut(problem: Problem, size: int, tuned: Tuning) -> Cycle:
    """Return a quick try for the margin, in which pairs that are well past it do not pull."""
    assert problem.margin is not None
    time, room = np.arange(1, _SHORTCUT_STEPS + 1), problem.rank_scale**2
    rise = np.minimum(time / (tuned.shortcut_rise * room * size**0.5), 1)
    rates = tuned.shortcut_rate * problem.rank_scale * rise * np.exp(-time / tuned.shortcut_decay)
    steps = adam_steps(problem, rates, tuned.shortcut_beta1, tuned.shortcut_beta2)
    return Cycle(steps._replace(reach=problem.margin + min(tuned.shortcut_reach / room, 2)), starts.from_neighbours)


@lru_cache(maxsize=256)
def _cycles(problem: Problem, size: int, tuned: Tuning) -> tuple[Cycle, ...]:
    """Most graphs reach the margin early in the first cycle. The rest alternate between going on and restarting."""
    cycles, left = [], problem.max_steps - _SHORTCUT_STEPS * _has_shortcut(problem)
    for number in count():
        length = min(tuned.length * 2 ** min((number + 1) // 2, 2), problem.max_steps)
        if left < length / 2:
            break
        rates, beta1 = 1 - np.arange(length) / length, _USUAL_BETA
        if number:
            rates *= tuned.later_rate
        elif size >= tuned.large_from:
            rates, beta1 = rates * tuned.rate * (tuned.large_from / size) ** tuned.large_exponent, tuned.large_beta1
        else:
            rates, beta1 = rates * tuned.rate, tuned.beta1
            if problem.start != "noise":
                rates[1:] *= tuned.boost  # The first step is the bare sign of the gradient, and cannot be as long.
        cycles.append(
            Cycle(adam_steps(problem, rates[:left], beta1, _USUAL_BETA), None if number % 2 else starts.from_density)
        )
        left -= length
    return tuple(cycles)


def _is_hopeless(batch: GraphBatch, before: np.ndarray, report: Report) -> np.ndarray:
    """A near miss deserves every restart. Otherwise, the rank is simply too low."""
    return (report.objective > 0.9 * before) & (
        report.wrong > 0.05 * np.maximum(batch.graphs.num_edges[batch.indices], 1)
    )


def adam_steps(problem: Problem, rates: np.ndarray, beta1: float, beta2: float) -> Steps:
    time, margin = np.arange(1, len(rates) + 1), np.inf if problem.margin is None else problem.margin
    corrected = rates * np.sqrt(1 - beta2**time) / (1 - beta1**time) * problem.rank_scale * problem.bound_scale
    return Steps(corrected.astype(np.float32), beta1, beta2, EPSILON, margin + _MARGIN_SLACK, problem.bound)

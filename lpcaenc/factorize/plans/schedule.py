"""The solver's tuned choices: where each cycle starts, its step sizes, and when to stop."""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from lpcaenc.factorize.backends.base import Steps
from lpcaenc.factorize.problem import Problem
from lpcaenc.graphs import GraphBatch

from . import starts

#: Without a margin, a graph has converged once a whole cycle changes its objective by less than this share. A small γ
#: makes progress slow, and gets down to 0.4 of it.
TOLERANCE = 1.3e-3
#: The same after a start from the graph, whose cycles were tuned together with it.
GRAPH_TOLERANCE = 1.9e-3
#: The same where the factors themselves must agree between seeds. Their error is about the root of this.
UNIQUE_TOLERANCE = 1e-4

_SHORTCUT_STEPS = 80
_EPSILON = 1e-8
# Asked of the kernels on top of the margin, so that it also holds when checked in float64.
_MARGIN_SLACK = 1e-4
# The same where only signs matter, and the factors may be large.
_EXACT_MARGIN = 1e-2


class Degrees(IntEnum):
    """How widely a graph's degrees vary. The many twins of a starlike graph make the similarity term stiff."""

    EVEN = 0
    UNEVEN = 1
    STARLIKE = 2


class Cycle(NamedTuple):
    """A run of Adam with fresh moments and a falling rate.

    Without a ``start``, it goes on from the last one. A ``rival`` is one of several starts. Only the best of them goes
    on, and none shows that the graph has stalled.
    """

    steps: Steps
    start: starts.Start | None = None
    is_rival: bool = False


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
            Steps(rates * bound * problem.rank_scale, 0.9, 0.85, _EPSILON, _EXACT_MARGIN),
            growth if number else 1,
            bound,
        )
        for number, bound in enumerate(bounds)
    ]


def deserves_another_attempt(fewest_wrong: np.ndarray, num_edges: np.ndarray, attempt: int) -> np.ndarray:
    return (attempt < 3) | (fewest_wrong <= 6 + 0.02 * num_edges)


def plans(problem: Problem, batch: GraphBatch) -> Iterator[tuple[np.ndarray, tuple[Cycle, ...]]]:
    """Yield some graphs of the batch, and the cycles for those of them that no earlier plan has finished."""
    n, ones = batch.num_nodes, batch.graphs.num_edges[batch.indices]
    if _has_shortcut(problem) and batch.size >= 40:
        # In a sparse graph, few pairs stay near the margin.
        yield 40 * ones <= n * n, (shortcut(problem, batch.size),)
    kinds = np.full(len(batch), Degrees.EVEN)
    if _is_informed(problem) and batch.size > 40:
        out_variance, in_variance = batch.degree_variances
        lesser, mean_square = np.minimum(out_variance, in_variance), (ones / n) ** 2
        # In a directed graph, the two degrees each need a column, so less variation counts.
        kinds[lesser > np.where(out_variance == in_variance, 0.18, 0.08) * mean_square] = Degrees.UNEVEN
        kinds[lesser > 4 * mean_square] = Degrees.STARLIKE
    for kind in Degrees:
        if (is_member := kinds == kind).any():
            yield is_member, cycles(problem, batch.size, kind)


@lru_cache(maxsize=256)
def shortcut(problem: Problem, size: int) -> Cycle:
    """Return a quick try for the margin, in which pairs that are well past it do not pull."""
    assert problem.margin is not None
    time, room = np.arange(1, _SHORTCUT_STEPS + 1), problem.rank_scale**2
    rates = 0.42 * problem.rank_scale * np.minimum(time / (2.3 * room * (size / 160) ** 0.5), 1) * np.exp(-time / 35)
    steps = _adam(problem, rates, 0.63, 0.86, problem.margin + _MARGIN_SLACK)
    return Cycle(steps._replace(reach=problem.margin + min(0.6 / room, 2)), starts.from_neighbours)


def _has_shortcut(problem: Problem) -> bool:
    is_usual = problem.margin is not None and problem.margin <= 2 and problem.bound >= 4 and problem.rank >= 6
    return problem.starts_from_graph and is_usual and not problem.tie and problem.max_steps >= 5 * _SHORTCUT_STEPS


@lru_cache(maxsize=256)
def cycles(problem: Problem, size: int, degrees: Degrees) -> tuple[Cycle, ...]:
    """Return the cycles that a graph of this padded size may take, as many as fit within ``max_steps``."""
    if problem.ridge:
        plan = _unique_cycles(problem, size)
    elif problem.margin is None:
        plan = _converging_cycles(problem, size, degrees)
    else:
        plan = _separating_cycles(problem, size)
    chosen, left = [], problem.max_steps - (_SHORTCUT_STEPS if _has_shortcut(problem) else 0)
    for cycle in plan:
        rates = cycle.steps.rates
        # The margin may come at any step, but a cycle that tests convergence must run to its end.
        if left < len(rates) * (1 if problem.margin is None else 0.5):
            break
        chosen.append(cycle._replace(steps=cycle.steps._replace(rates=rates[:left])))
        left -= len(rates)
    return tuple(chosen)


def has_stalled(problem: Problem, before: np.ndarray, after: np.ndarray, wrong_share: np.ndarray) -> np.ndarray:
    """Tell which graphs gain nothing from further cycles, given their best objective so far and a cycle's outcome."""
    if problem.ridge:
        return before - after <= UNIQUE_TOLERANCE * np.maximum(after, 1)
    if problem.margin is None:
        # A cycle that ends clearly worse has not come to rest. Without γ, the objective may fall towards zero for ever.
        tolerance = (GRAPH_TOLERANCE if _is_informed(problem) else TOLERANCE) * min(max(problem.gamma / 0.25, 0.4), 1)
        return np.abs(before - after) <= tolerance * np.maximum(after, 0.01 if problem.gamma else 1)
    # A near miss deserves every restart. Otherwise, the rank is simply too low.
    return (after > 0.9 * before) & (wrong_share > 0.05)


def _separating_cycles(problem: Problem, size: int) -> Iterator[Cycle]:
    """Most graphs reach the margin early in the first cycle. The rest alternate between going on and restarting."""
    assert problem.margin is not None
    first = (0.43, 0.72) if size < 130 else (0.43 * (130 / size) ** 0.35, 0.77)
    for number in count():
        length = min(150 * 2 ** min((number + 1) // 2, 2), problem.max_steps)
        peak, beta1 = (0.4, 0.9) if number else first
        rates = peak * (1 - np.arange(length) / length)
        if problem.starts_from_graph and number == 0 and size < 130:
            rates[1:] *= 1.25  # The first step is the bare sign of the gradient, and cannot be as long as the rest.
        yield Cycle(
            _adam(problem, rates, beta1, 0.9, problem.margin + _MARGIN_SLACK),
            None if number % 2 else starts.from_density,
        )


def _converging_cycles(problem: Problem, size: int, degrees: Degrees) -> Iterator[Cycle]:
    """One fast descent and a short, gentle cycle that tests it. Stiff problems go on with ever longer ones."""
    gamma, rank = problem.gamma, problem.rank
    # The smoothing that a node feels grows with γ · n. The less there is, the flatter the objective.
    smoothing = max(gamma * size, 1e-9)
    length = 32 * (size / 25) ** 0.25 * min(max(1, 12 / smoothing), 30) ** 0.5 * max(1, 8 / rank) ** 0.4

    def patient(length: float, damping: float = 1.8) -> Steps:
        return _annealed(problem, length, 0.3 * (50 / length) ** 0.3, 3, 1, damping, 1 - 0.18 * (50 / length) ** 0.6)

    descent = plain = Cycle(_annealed(problem, length, 1.15, 3, 0.7, 1.35, 0.75), starts.from_density)
    test = Cycle(_annealed(problem, 0.22 * length, 0.08, 3.5, 1.35, 1.35, 0.75))
    rivals = 3 * [plain]
    if _is_informed(problem):
        # Every logit feels the bias column in full, so the others can go faster if it goes slower.
        fast = 25.6 * (size / 25) ** 0.18 * min(max(1, 16 / smoothing), 30) ** 0.45 * max(1, 8 / rank) ** 0.4
        fast *= max(1, size / 150) ** 0.32
        steps = _annealed(problem, fast, 1.27 * (40 / fast) ** 0.16, 2.6, 0.55, 1.5, 0.7)
        descent = Cycle(steps._replace(bias_share=0.12), starts.from_degrees)
        test = Cycle(_annealed(problem, max(6, 0.1 * fast), 0.07, 3.5, 1.2, 1.35, 0.75)._replace(bias_share=0.5))
        leaning = (plain._replace(start=partial(starts.from_degrees, lean=lean)) for lean in (3, 1 / 3))
        rivals = [plain, *leaning]
    # Λ ignores the factors' means. Where columns are to spare, the minimum has them at the bound, beyond a long, flat
    # valley. A high γ leaves columns to spare in any graph, and hides the valley behind a saddle.
    beyond = [Cycle(patient(10 * length), starts.with_large_means, is_rival=True)]
    if not (gamma and rank > 1 and math.isfinite(problem.bound)) or problem.tie or 12 * length > problem.max_steps:
        beyond = []

    yield descent
    # Local minima differ most where few columns, or little smoothing, meet a graph too small to average them out.
    if (rank < 8 or 0 < gamma < 0.1) and size <= 128:
        yield from (rival._replace(is_rival=True) for rival in rivals)
    if gamma >= 3 or degrees == Degrees.STARLIKE:
        yield from beyond
    elif size <= (2 if gamma < 0.25 else 1.5) * rank and beyond:
        yield from [test, *beyond]
    elif degrees == Degrees.UNEVEN:
        yield from (cycle._replace(steps=patient(3 * length)) for cycle in beyond)
    # Large means pay where the degrees vary, and the way there is too flat for a short test to see.
    if degrees == Degrees.EVEN:
        yield test
    for number in count(2 if degrees == Degrees.STARLIKE else 0):
        # What is still moving after two of these is stiff, and wants more momentum.
        yield Cycle(patient(1.2 * length * 2 ** min(number, 5), 1.8 if number < 2 else 0.85))


def _is_informed(problem: Problem) -> bool:
    return problem.starts_from_graph and problem.gamma > 0 and not problem.tie


def _unique_cycles(problem: Problem, size: int) -> Iterator[Cycle]:
    """With a ridge there is one minimum, which must be found precisely: a descent, and ever longer gentle cycles."""
    length = 18 * size**0.2 * min(problem.gamma, 1) ** -0.33
    for number in count():
        share, peak = (0.35 * 2 ** min(number - 1, 4), 0.04) if number else (1, 0.5)
        yield Cycle(
            _annealed(problem, length * share, peak, 5, 1.2, 1.3, 0.8, 0.93), None if number else starts.from_density
        )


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
    corrected = rates * np.sqrt(1 - beta2**time) / (1 - beta1**time) * problem.rank_scale * problem.bound_scale
    return Steps(corrected.astype(np.float32), beta1, beta2, _EPSILON, stop_margin)

"""The plan without a margin: one descent, and a second start where that is likely to find a lower minimum."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lpcaenc.factorize.backends.base import Backend, Descent, Steps
from lpcaenc.factorize.problem import Problem, Solution
from lpcaenc.graphs import GraphBatch

from . import starts
from .base import Course, Cycle
from .margin import adam_steps


class Tuning(NamedTuple):
    """The same for every γ, k and graph. ``python -m benchmarks.tuning`` fits them. See :class:`Descent` too."""

    tolerance: float = 4e-4
    window: float = 0.2
    least_window: int = 3
    #: A second start begins far from balance, and its first steps say little.
    second_window: int = 8
    hope: float = 0.25
    curvature: float = 1.0
    radius: float = 1.5
    shrink: float = 0.4
    #: Columns are to spare in a graph that gets more than this many entries wrong for each edge, and more than 1 less
    #: ``spare_rate`` times its columns for each node,
    collapsed_from: float = 0.6
    spare_rate: float = 1.2
    #: or that has at most this many nodes for each column.
    nodes_per_column: float = 1.75
    #: Large means also pay where the variance of the degrees is this share of their squared mean.
    uneven_from: float = 0.25
    #: From this share a graph is like a star. Its way to large means is so flat that a slow start may still win.
    starlike_from: float = 4.0
    #: Local minima differ most where fewer columns than this meet a graph too small to average them out.
    few_columns: int = 8
    few_nodes: int = 128


TUNED = Tuning()
#: With a ridge the factors themselves must agree between seeds. Their error is about the root of this.
UNIQUE_TOLERANCE = 1e-7
# The kernel holds an objective for each step.
_MOST_STEPS = 2**20


def converge(backend: Backend, batch: GraphBatch, solution: Solution) -> Iterator[Course]:
    problem, everyone = backend.problem, np.ones(len(batch), dtype=bool)
    is_informed = problem.start != "noise" and problem.gamma > 0 and not problem.tie
    start = starts.from_degrees if is_informed else starts.from_density
    if problem.start == "graph_0.2" and not problem.gamma:
        steps = _adam_of_0_2(problem, batch.size)
        yield Course(everyone, [Cycle(steps, start), Cycle(descent(problem, problem.max_steps - len(steps.rates)))])
    else:
        yield Course(everyone, [Cycle(descent(problem, problem.max_steps), start)])
    if problem.ridge:  # There is only one minimum.
        return

    def second(members: np.ndarray, start: starts.Start, number: int, hope: float = TUNED.hope) -> Course:
        # A third of the steps for each start keeps a graph within the limit, whatever its batch mates took.
        has_room = solution.steps[batch.indices] <= problem.max_steps - problem.max_steps // 3
        rule = descent(problem, problem.max_steps // 3)._replace(least_window=TUNED.second_window, hope=hope)
        cycle = Cycle(rule, start)
        return Course(members & has_room & solution.converged[batch.indices], [cycle], number, competes=True)

    if problem.rank < TUNED.few_columns and batch.size <= TUNED.few_nodes:
        yield second(everyone, starts.from_density, 1)
    has_free_means = problem.gamma and problem.rank > 1 and math.isfinite(problem.bound) and not problem.tie
    if has_free_means and (gains := _gains_from_large_means(problem, batch, solution)).any():
        is_starlike = _varies_by(batch, TUNED.starlike_from)
        yield second(gains & ~is_starlike, starts.with_large_means, 2)
        yield second(gains & is_starlike, starts.with_large_means, 2, hope=0.0)


def descent(problem: Problem, max_steps: int) -> Descent:
    return Descent(
        max_steps=min(max_steps, _MOST_STEPS),
        tolerance=UNIQUE_TOLERANCE if problem.ridge else TUNED.tolerance,
        # Without γ, the objective may fall towards zero for ever.
        least_objective=0.01 if problem.gamma else 1.0,
        **{name: getattr(TUNED, name) for name in Descent._fields[3:]},
    )


def _adam_of_0_2(problem: Problem, size: int) -> Steps:
    """Without γ the objective leaves the factors' size open, and models of version 0.2 have learnt this one."""
    length = min(round(175 * (size / 25) ** 0.25 * max(1, 8 / problem.rank) ** 0.4), problem.max_steps)
    time = np.arange(length)
    rates = 1.15 * (1 - time / length) ** 0.7 * np.minimum((time + 1) / 3, 1)
    return adam_steps(problem, rates, max(1 - 1.35 / math.sqrt(length), 0.5), 0.75)


def _gains_from_large_means(problem: Problem, batch: GraphBatch, solution: Solution) -> np.ndarray:
    """Λ ignores the factors' means. Where columns are to spare, the minimum has them at the bound, behind a saddle."""
    n, ones = batch.num_nodes, batch.graphs.num_edges[batch.indices]
    gains = n <= TUNED.nodes_per_column * problem.rank
    if problem.start == "graph" or problem.gamma >= 3:  # Models of version 0.2 have seen large means only there.
        gains |= solution.wrong[batch.indices] > ones * np.maximum(
            TUNED.collapsed_from, 1 - TUNED.spare_rate * problem.rank / n
        )
    if problem.start == "graph" or (problem.start == "graph_0.2" and batch.size > 40):
        gains |= _varies_by(batch, TUNED.uneven_from)
    return gains


def _varies_by(batch: GraphBatch, share: float) -> np.ndarray:
    return np.minimum(*batch.degree_variances) > share * (batch.graphs.num_edges[batch.indices] / batch.num_nodes) ** 2

"""The one solver loop. It owns batching, cycles, stopping and the removal of finished graphs."""

from collections.abc import Iterator

import numpy as np

from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from .backends.base import Array, Backend, Descent, Report, Steps
from .backends.selection import choose_backend
from .backends.torch import TorchBackend
from .plans.base import Course, Plan
from .plans.converging import converge
from .plans.margin import reach_margin
from .problem import Problem, Solution

#: Goes up whenever a change moves the factors.
SOLVER_VERSION = 3


def solve(graphs: GraphSet, problem: Problem, run: Run, plan: Plan | None = None) -> Solution:
    """Factorise every graph, by default to the problem's margin or else to convergence.

    No decision about one graph looks at another.
    """
    chosen = choose_backend(run.backend, problem, run.device)
    solution = Solution.blank(graphs, problem.rank, chosen.name)

    def work(batch: GraphBatch) -> None:
        backend = chosen
        if run.backend == "auto" and not chosen.suits(batch):
            backend, solution.backend = TorchBackend(problem, run.device), f"{chosen.name}+torch"
        solve_batch(backend, solution, run.seed, batch, plan)

    map_batches(graphs, work, run, bytes_per_graph=chosen.bytes_per_graph, threads=chosen.threads)
    return solution


def solve_batch(backend: Backend, solution: Solution, seed: int, batch: GraphBatch, plan: Plan | None = None) -> None:
    """Solve the graphs of one batch, and write their part of ``solution``."""
    plan = plan or (converge if backend.problem.margin is None else reach_margin)
    # Set afresh, because a batch that ran out of memory comes back in halves.
    solution.steps[batch.indices], solution.converged[batch.indices] = 0, False
    solution.objective[batch.indices] = np.inf
    constants = backend.prepare(batch)
    for course in plan(backend, batch, solution):
        if course.members.all():
            _follow(course, backend, solution, seed, batch, constants)
        elif len(rows := np.flatnonzero(course.members)):
            _follow(course, backend, solution, seed, batch[rows], [backend.take(array, rows) for array in constants])


def _follow(
    course: Course, backend: Backend, solution: Solution, seed: int, batch: GraphBatch, constants: list[Array]
) -> None:
    state: list[Array] = []
    if not course.competes:
        solution.objective[batch.indices] = np.inf
    for number, cycle in enumerate(course.cycles, course.first_number):
        factors = cycle.start(backend, batch, seed, number) if cycle.start else state[0]
        if cycle.growth is None:
            state = [factors] if isinstance(cycle.steps, Descent) else backend.first_state(factors)
        else:
            factors *= cycle.growth
            state = state or [factors, backend.zeros_like(factors), backend.zeros_like(factors)]

        for steps, ends_cycle in _strides(cycle.steps, backend.stride):
            before = solution.objective[batch.indices]
            if isinstance(steps, Descent):
                report = backend.descend(batch, constants, state[0], steps, before)
            else:
                report = backend.advance(batch, constants, state, steps)
            solution.steps[batch.indices] += report.steps.astype(np.int64)
            is_finished = report.is_done > 0
            is_best = is_finished & isinstance(steps, Steps)
            if ends_cycle:
                is_best |= ~(report.objective >= before) if cycle.growth is None else cycle is course.cycles[-1]
                is_finished |= course.gives_up(batch, before, report)
            _record(backend, solution, batch, state[0], report, np.flatnonzero(is_best))

            remaining = np.flatnonzero(~is_finished)
            if len(remaining) == 0:
                return
            if len(remaining) < len(batch):
                batch = batch[remaining]
                constants, state = ([backend.take(array, remaining) for array in group] for group in (constants, state))


def _strides(steps: Steps | Descent, stride: int | None) -> Iterator[tuple[Steps | Descent, bool]]:
    """Yield the steps in pieces, each with whether it is the last. Pieces grow, as late finishes are rare."""
    if isinstance(steps, Descent):
        yield steps, True
        return
    start = 0
    while stride and (end := start + max(stride, start // 4)) < len(steps.rates):
        yield steps._replace(rates=steps.rates[start:end]), False
        start = end
    yield steps._replace(rates=steps.rates[start:]), True


def _record(
    backend: Backend, solution: Solution, batch: GraphBatch, factors: Array, report: Report, rows: np.ndarray
) -> None:
    if len(rows) == 0:
        return
    if len(rows) < len(batch):
        batch, factors = batch[rows], backend.take(factors, rows)
    batch.write_nodes(solution.factors, factors)
    solution.objective[batch.indices] = report.objective[rows]
    solution.wrong[batch.indices] = report.wrong[rows]
    solution.converged[batch.indices] = report.is_done[rows]

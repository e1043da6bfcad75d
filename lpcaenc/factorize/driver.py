"""The one solver loop. It owns batching, cycles, stopping and the removal of finished graphs."""

from collections.abc import Iterator

import numpy as np
import torch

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
# Factors that stay on a GPU come down into pinned memory, which the system cannot page out, so they must be modest.
_RESIDENT_SHARE = 16


def solve(graphs: GraphSet, problem: Problem, run: Run, plan: Plan | None = None) -> Solution:
    """Factorise every graph, by default to the problem's margin or else to convergence.

    No decision about one graph looks at another. Without a plan, a GPU keeps the factors if it has room for them.
    """
    chosen = choose_backend(run.backend, problem, run.device, graphs.num_nodes.max(initial=0))
    solution = Solution.blank(graphs, problem.rank, chosen.name)
    if plan is None and run.device.type != "cpu" and _RESIDENT_SHARE * solution.factors.nbytes <= run.memory_budget:
        solution.factors = torch.empty(graphs.total_nodes + 1, 2 * problem.rank, device=run.device)

    def work(batch: GraphBatch) -> None:
        backend = chosen
        if run.backend == "auto" and not chosen.suits(batch):
            backend, solution.backend = TorchBackend(problem, run.device), f"{chosen.name}+torch"
        solve_batch(backend, solution, run.seed, batch, plan)

    map_batches(graphs, work, run, bytes_per_graph=chosen.bytes_per_graph, threads=chosen.threads)
    solution.factors = solution.factors[: graphs.total_nodes]
    return solution


def solve_batch(backend: Backend, solution: Solution, seed: int, batch: GraphBatch, plan: Plan | None = None) -> None:
    """Solve the graphs of one batch, and write their part of ``solution``."""
    plan = plan or (converge if backend.problem.margin is None else reach_margin)
    # Set afresh, because a batch that ran out of memory comes back in halves.
    solution.steps[batch.indices], solution.converged[batch.indices] = 0, False
    solution.objective[batch.indices] = np.inf
    constants, best = backend.prepare(batch), _Best(backend, batch, solution)
    for course in plan(backend, batch, solution):
        if len(rows := np.flatnonzero(course.members)):
            _follow(course, best, seed, rows, constants if course.members.all() else backend.select(constants, rows))
        if course.is_inspected:
            best.write_factors()
    best.write_factors()


class _Best:
    """The best outcome for each graph of a batch. Its factors stay with the back end until they are asked for."""

    def __init__(self, backend: Backend, batch: GraphBatch, solution: Solution) -> None:
        self.backend, self.batch, self.solution = backend, batch, solution
        self._factors: Array = None
        self._is_written = True

    def keep(self, rows: np.ndarray, chosen: np.ndarray, factors: Array, report: Report) -> None:
        """Take the ``chosen`` ones of the graphs ``rows``. The caller must not change ``factors`` afterwards."""
        indices, solution = self.batch.indices[rows[chosen]], self.solution
        solution.objective[indices], solution.wrong[indices] = report.objective[chosen], report.wrong[chosen]
        solution.converged[indices], self._is_written = report.is_done[chosen], False
        if len(indices) == len(self.batch):
            self._factors = factors
            return
        if self._factors is None:
            self._factors = self.backend.select([factors], np.zeros(len(self.batch), dtype=np.int64))[0]
        places, sources = self.backend.put(rows[chosen], np.flatnonzero(chosen))
        self._factors[places] = self.backend.take(factors, sources)

    def write_factors(self) -> None:
        if not self._is_written:
            out = self.solution.factors
            (self.batch.write_nodes if isinstance(out, np.ndarray) else self.batch.place_nodes)(out, self._factors)
        self._is_written = True


def _follow(course: Course, best: _Best, seed: int, rows: np.ndarray, constants: list[Array]) -> None:
    backend, solution = best.backend, best.solution
    batch = best.batch if len(rows) == len(best.batch) else best.batch[rows]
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

        for steps, ends_cycle in _strides(cycle.steps, backend.stride(batch)):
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
            if is_best.any():
                best.keep(rows, is_best, state[0], report)

            remaining = np.flatnonzero(~is_finished)
            if len(remaining) == 0 or (ends_cycle and cycle is course.cycles[-1]):
                return
            if is_finished.any() or is_best.any():
                batch, rows, kept = batch[remaining], rows[remaining], backend.select(constants + state, remaining)
                constants, state = kept[: len(constants)], kept[len(constants) :]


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

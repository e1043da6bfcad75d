"""The one solver loop. It owns batching, cycles, stopping and the removal of finished graphs."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from .backends.base import Array, Backend, Report, Steps
from .backends.selection import choose_backend
from .backends.torch import TorchBackend
from .plans import schedule
from .problem import Problem, Solution

#: Goes up whenever a change moves the factors.
SOLVER_VERSION = 2


def solve(graphs: GraphSet, problem: Problem, run: Run) -> Solution:
    """Factorise every graph. No decision about one graph looks at another."""
    chosen = choose_backend(run.backend, problem, run.device)
    solution = Solution.blank(graphs, problem.rank, chosen.name)

    def work(batch: GraphBatch) -> None:
        backend = backend_for(batch, chosen, run)
        if backend is not chosen:
            solution.backend = f"{chosen.name}+{backend.name}"
        solve_batch(backend, solution, run.seed, batch)

    map_batches(graphs, work, run, bytes_per_graph=chosen.bytes_per_graph, threads=chosen.threads)
    return solution


def backend_for(batch: GraphBatch, chosen: Backend, run: Run) -> Backend:
    return TorchBackend(chosen.problem, run.device) if run.backend == "auto" and not chosen.suits(batch) else chosen


def solve_batch(backend: Backend, solution: Solution, seed: int, batch: GraphBatch) -> None:
    """Solve the graphs of one batch, and write their part of ``solution``."""
    problem = backend.problem
    # Set afresh, because a batch that ran out of memory comes back in halves.
    solution.steps[batch.indices], solution.converged[batch.indices] = 0, False
    for is_member, cycles in schedule.plans(problem, batch):
        is_open = is_member & ~solution.converged[batch.indices]
        if is_open.any():
            _follow(cycles, backend, solution, seed, batch if is_open.all() else batch[is_open])


def _follow(
    cycles: Sequence[schedule.Cycle], backend: Backend, solution: Solution, seed: int, batch: GraphBatch
) -> None:
    problem, constants = backend.problem, backend.prepare(batch)
    solution.objective[batch.indices] = np.inf
    state: list[Array] = []
    follows_rival = False

    for number, cycle in enumerate(cycles):
        if cycle.start:
            factors = cycle.start(backend, batch, seed, number)
        elif follows_rival:
            factors = backend.put(batch.read_nodes(solution.factors, torch.device("cpu")).numpy())
        else:
            factors = state[0]
        follows_rival = cycle.is_rival
        state = backend.first_state(factors)

        for steps, ends_cycle in _strides(cycle.steps, backend.stride):
            report = backend.advance(batch, constants, state, steps)
            solution.steps[batch.indices] += report.steps.astype(np.int64)
            is_finished = is_converged = is_best = report.least_margin >= steps.stop_margin
            if ends_cycle:
                before = solution.objective[batch.indices]
                wrong_share = report.wrong / np.maximum(batch.graphs.num_edges[batch.indices], 1)
                is_stalled = schedule.has_stalled(problem, before, report.objective, wrong_share)
                is_stalled &= not cycle.is_rival
                is_best = is_best | (report.objective < before) | (number == 0)
                is_finished = is_finished | is_stalled
                if problem.margin is None:
                    is_converged = is_stalled
            solution.converged[batch.indices] = is_converged
            _record(backend, solution, batch, state[0], report, np.flatnonzero(is_best))

            remaining = np.flatnonzero(~is_finished)
            if len(remaining) == 0:
                return
            if len(remaining) < len(batch):
                batch = batch[remaining]
                constants, state = ([backend.take(array, remaining) for array in group] for group in (constants, state))


def _strides(steps: Steps, stride: int | None) -> Iterator[tuple[Steps, bool]]:
    """Yield the steps in pieces, each with whether it is the last. Pieces grow, as late finishes are rare."""
    start = 0
    while stride and np.isfinite(steps.stop_margin) and (end := start + max(stride, start // 4)) < len(steps.rates):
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

"""The lowest rank at which each graph is found exact, with the factors that prove it."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from lpcaenc.core.ragged import ranges
from lpcaenc.factorize.backends.base import Array, Backend
from lpcaenc.factorize.backends.selection import choose_backend
from lpcaenc.factorize.driver import backend_for
from lpcaenc.factorize.problem import Problem, Solution
from lpcaenc.factorize.svd import THRESHOLD, svd_factors
from lpcaenc.factorize.tiles import wrong_entries
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from . import schedule, starts

_FIRST_RANK = 8


@dataclass
class Ranks:
    """Each graph's rank, and its factors in the first columns of ``[nodes, 2, widest]``."""

    graphs: GraphSet
    rank: np.ndarray
    factors: np.ndarray
    wrong: np.ndarray
    steps: np.ndarray
    backend: str = "torch"

    @classmethod
    def blank(cls, graphs: GraphSet, rank: int, widest: int) -> "Ranks":
        ranks, wrong, steps = (np.full(len(graphs), value) for value in (rank, 0, 0))
        return cls(graphs, ranks, np.zeros((graphs.total_nodes, 2, widest), dtype=np.float32), wrong, steps)

    def rows(self, members: np.ndarray) -> np.ndarray:
        return ranges(self.graphs.node_ptr[members], self.graphs.num_nodes[members])

    def keep(self, members: np.ndarray, solution: Solution, chosen: np.ndarray) -> None:
        """Take over the ``chosen`` ones from a solution of the graphs ``members``."""
        rank, rows = solution.factors.shape[1] // 2, self.rows(members[chosen])
        if rank > self.factors.shape[2]:
            self.factors = np.pad(self.factors, [(0, 0), (0, 0), (0, rank - self.factors.shape[2])])
        self.factors[rows] = 0
        self.factors[rows, :, :rank] = solution.factors[chosen.repeat(self.graphs.num_nodes[members])].reshape(
            -1, 2, rank
        )
        self.rank[members[chosen]], self.wrong[members[chosen]] = rank, solution.wrong[chosen]
        self.steps[members] += solution.steps
        self.backend = solution.backend


def lpca_ranks(graphs: GraphSet, problem: Problem, least: int, effort: int, run: Run) -> Ranks:
    """Double the rank until a graph is exact, then lower it by one for as long as the graph stays exact.

    ``problem.rank`` is the highest to try. A graph that is wrong even there keeps that rank and its last factors.
    """
    found = Ranks.blank(graphs, least, least)
    members, rank = np.arange(len(graphs)), min(max(_FIRST_RANK, least), problem.rank)
    while len(members):
        # Below the highest rank, going up is cheaper than trying again.
        tries = effort if rank == problem.rank else 1
        solution = _attempt(graphs.select(members), replace(problem, rank=rank), tries, run.uncounted())
        found.keep(members, solution, np.ones(len(members), dtype=bool))
        members, rank = members[(solution.wrong > 0) & (rank < problem.rank)], min(2 * rank, problem.rank)

    for rank in range(found.rank.max(initial=0) - 1, least - 1, -1):
        members = np.flatnonzero((found.rank == rank + 1) & (found.wrong == 0))
        above = found.factors[found.rows(members), :, : rank + 1].reshape(-1, 2 * rank + 2)
        solution = _attempt(graphs.select(members), replace(problem, rank=rank), effort, run.uncounted(), above)
        found.keep(members, solution, solution.wrong == 0)
        run.count_done(int(np.count_nonzero(solution.wrong)))
    run.count_done(int(np.count_nonzero((found.rank == least) | (found.wrong > 0))))
    return found


def svd_ranks(graphs: GraphSet, least: int, most: int, run: Run) -> Ranks:
    """Try each rank in turn: a reconstruction that is exact may be wrong again one rank higher."""
    found = Ranks.blank(graphs, least, max(least, min(most, graphs.num_nodes.max(initial=0))))

    def work(batch: GraphBatch) -> None:
        left, right = (factor.float() for factor in svd_factors(batch, most, run.device))
        highest = left.shape[2]
        for position, graph in enumerate(batch.indices):
            one, factors = batch[position : position + 1], torch.stack([left[position], right[position]], dim=1)
            source, target = one.edges(run.device)
            # Most ranks fail on the edges alone, which are cheap to check.
            on_edges = (factors[source, 0].double() * factors[target, 1]).cumsum(1)
            plausible = (on_edges > THRESHOLD - 1e-9).all(0).nonzero().flatten() + 1
            for rank in [*plausible[plausible >= least].tolist(), highest]:
                found.wrong[graph] = wrong_entries(one, factors[None, :, :, :rank].flatten(2), THRESHOLD)[0]
                if not found.wrong[graph]:
                    break
            found.rank[graph] = max(rank, least)
            found.factors[one.node_rows, :, :rank] = factors[:, :, :rank].numpy(force=True)

    map_batches(graphs, work, run, bytes_per_graph=lambda n: 56 * n * n, pad=False, threads=run.threads)
    return found


def _attempt(graphs: GraphSet, problem: Problem, tries: int, run: Run, above: np.ndarray | None = None) -> Solution:
    """Look for exact factors of one rank: first from those of the rank ``above``, if given, and then afresh."""
    chosen = choose_backend(run.backend, problem, run.device)
    solution = Solution.blank(graphs, problem.rank, chosen.name)

    def work(batch: GraphBatch) -> None:
        backend = backend_for(batch, chosen, run)
        solution.steps[batch.indices], fewest = 0, np.full(len(batch), np.inf)
        for number in range(0 if above is None else -1, tries):
            if above is not None and number < 0:
                factors = backend.put(_without_weakest(batch.read_nodes(above, torch.device("cpu")).numpy()))
            else:
                factors = starts.from_density(backend, batch, run.seed, number)
            _sharpen(backend, batch, factors, schedule.sharpening(problem, batch.size, number), solution)
            fewest = np.minimum(fewest, solution.wrong[batch.indices])
            goes_on = (fewest > 0) & schedule.deserves_another_attempt(fewest, graphs.num_edges[batch.indices], number)
            batch, fewest = batch[np.flatnonzero(goes_on)], fewest[goes_on]
            if len(batch) == 0:
                return

    map_batches(graphs, work, run, bytes_per_graph=chosen.bytes_per_graph, threads=chosen.threads)
    return solution


def _sharpen(backend: Backend, batch: GraphBatch, factors: Array, stages: list[schedule.Stage], out: Solution) -> None:
    """Solve under an ever steeper sigmoid, which is the same as letting the factors and their bound grow."""
    problem, constants = backend.problem, backend.prepare(batch)
    state = [factors, backend.zeros_like(factors), backend.zeros_like(factors)]
    for stage in stages:
        state[0] *= stage.growth
        report = type(backend)(replace(problem, bound=stage.bound), backend.device).advance(
            batch, constants, state, stage.steps
        )
        out.steps[batch.indices] += report.steps.astype(np.int64)
        out.wrong[batch.indices] = report.wrong
        is_over = (report.least_margin >= stage.steps.stop_margin) | (stage is stages[-1])
        if is_over.any():
            over = batch[np.flatnonzero(is_over)]
            over.write_nodes(out.factors, backend.take(state[0], np.flatnonzero(is_over)))
            if len(claimed := over[np.flatnonzero(out.wrong[over.indices] == 0)]):
                proof = claimed.read_nodes(out.factors, backend.device)
                out.wrong[claimed.indices] = wrong_entries(claimed, proof, 0.0, problem.diagonal)
            if is_over.all():
                return
            batch, remaining = batch[np.flatnonzero(~is_over)], np.flatnonzero(~is_over)
            constants, state = ([backend.take(array, remaining) for array in group] for group in (constants, state))


def _without_weakest(factors: np.ndarray) -> np.ndarray:
    """Return balanced factors of the best approximation of L Rᵀ that has one rank less."""
    (left, of_left), (right, of_right) = (np.linalg.qr(half) for half in np.split(factors.astype(float), 2, axis=2))
    u, values, vt = np.linalg.svd(of_left @ of_right.mT)
    rank = factors.shape[2] // 2 - 1
    halves = [(basis * np.sqrt(values)[:, None])[:, :, :rank] for basis in (left @ u, right @ vt.mT)]
    missing = [(0, 0), (0, 0), (0, rank - halves[0].shape[2])]
    return np.concatenate([np.pad(half, missing) for half in halves], axis=2).astype(np.float32)

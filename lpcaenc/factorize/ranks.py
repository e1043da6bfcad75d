"""The lowest rank at which each graph is found exact, with the factors that prove it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from lpcaenc.core.devices import eigensolver_bytes
from lpcaenc.core.ragged import ranges
from lpcaenc.factorize.driver import solve
from lpcaenc.factorize.problem import Problem, Solution
from lpcaenc.factorize.svd import THRESHOLD, svd_factors
from lpcaenc.factorize.tiles import wrong_entries
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from .plans.exact import find_exact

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


def lpca_ranks(graphs: GraphSet, least: int, most: int, effort: int, diagonal: bool, run: Run) -> Ranks:
    """Double the rank until a graph is exact, then lower it by one for as long as the graph stays exact.

    A graph that is wrong even at the rank ``most`` keeps that rank and its last factors.
    """

    def attempt(members: np.ndarray, rank: int, tries: int, above: np.ndarray | None = None) -> Solution:
        problem = Problem(rank, margin=0.0, diagonal=diagonal)
        return solve(graphs.select(members), problem, run.uncounted(), partial(find_exact, tries=tries, above=above))

    found = Ranks.blank(graphs, least, least)
    members, rank = np.arange(len(graphs)), min(max(_FIRST_RANK, least), most)
    while len(members):
        # Below the highest rank, going up is cheaper than trying again.
        tries = effort if rank == most else 1
        solution = attempt(members, rank, tries)
        found.keep(members, solution, np.ones(len(members), dtype=bool))
        members, rank = members[(solution.wrong > 0) & (rank < most)], min(2 * rank, most)

    for rank in range(found.rank.max(initial=0) - 1, least - 1, -1):
        members = np.flatnonzero((found.rank == rank + 1) & (found.wrong == 0))
        above = found.factors[found.rows(members), :, : rank + 1].reshape(-1, 2 * rank + 2)
        solution = attempt(members, rank, effort, above)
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

    workspace = eigensolver_bytes(run.device)
    map_batches(graphs, work, run, bytes_per_graph=lambda n: 56 * n * n + workspace, pad=False, threads=run.threads)
    return found

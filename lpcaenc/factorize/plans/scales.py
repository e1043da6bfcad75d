"""LPCA-sim at several γ and at a rank that grows with the graph, where its answer is unique up to a rotation."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lpcaenc.factorize.backends.selection import choose_backend
from lpcaenc.factorize.driver import solve_batch
from lpcaenc.factorize.problem import Problem, Solution
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches


def solve_at_scales(
    graphs: GraphSet,
    problem: Problem,
    gammas: Sequence[float],
    run: Run,
    use: Callable[[GraphBatch, GraphBatch, list[Solution]], None],
    bytes_per_pair: int,
) -> str:
    """Solve batch by batch, since all the factors together would take more room than the pairs that they describe.

    Args:
        graphs: The collection.
        problem: Its rank is the most that any graph gets, and its γ is ignored.
        gammas: The scales.
        run: Where and how to work.
        use: Gets each batch, the same graphs as a collection of their own, and their solutions at each scale.
        bytes_per_pair: The memory that ``use`` needs.

    Returns:
        The name of the back end.
    """
    chosen = choose_backend(run.backend, replace(problem, gamma=gammas[0]), run.device)

    def work(batch: GraphBatch) -> None:
        # L Rᵀ has rank n at most, and the objective is convex in it. So at k ≥ n no local minimum is spurious.
        rank = min(problem.rank, batch.size)
        alone = GraphBatch(graphs.select(batch.indices), np.arange(len(batch)), batch.size)
        solutions = [Solution.blank(alone.graphs, rank, chosen.name) for _ in gammas]
        for gamma, solution in zip(gammas, solutions, strict=True):
            solve_batch(type(chosen)(replace(problem, rank=rank, gamma=gamma), run.device), solution, run.seed, alone)
        use(batch, alone, solutions)

    def bytes_per_graph(size: int) -> int:
        backend = type(chosen)(replace(problem, rank=min(problem.rank, size)), run.device)
        return backend.bytes_per_graph(size) + size * size * (bytes_per_pair + 8 * len(gammas))

    map_batches(graphs, work, run, bytes_per_graph=bytes_per_graph, threads=chosen.threads)
    return chosen.name

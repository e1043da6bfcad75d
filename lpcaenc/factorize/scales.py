"""LPCA-sim at several γ and at a rank that grows with the graph, where its answer is unique up to a rotation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lpcaenc.factorize.backends.selection import choose_backend
from lpcaenc.factorize.driver import solve_batch
from lpcaenc.factorize.problem import Problem, Solution
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches


def solve_at_scales(
    graphs: GraphSet,
    gammas: Sequence[float],
    run: Run,
    use: Callable[[GraphBatch, GraphBatch, list[Solution]], None],
    bytes_per_pair: int,
    *,
    ridge: float,
    most_rank: int | None = None,
    max_steps: int = Problem.max_steps,
) -> str:
    """Solve batch by batch, since all the factors together would take more room than the pairs that they describe.

    Args:
        graphs: The collection.
        gammas: The scales.
        run: Where and how to work.
        use: Gets each batch, the same graphs as a collection of their own, and their solutions at each scale.
        bytes_per_pair: The memory that ``use`` needs.
        ridge, max_steps: As in :class:`Problem`.
        most_rank: The most columns that any graph gets.

    Returns:
        The name of the back end.
    """

    def problem(size: int, gamma: float) -> Problem:
        # L Rᵀ has rank n at most, and the objective is convex in it. So at k ≥ n no local minimum is spurious.
        return Problem(min(most_rank or size, size), gamma, max_steps=max_steps, is_scaled=True, ridge=ridge)

    chosen = choose_backend(run.backend, problem(int(graphs.num_nodes.max(initial=1)), gammas[0]), run.device)

    def work(batch: GraphBatch) -> None:
        problems = [problem(batch.size, gamma) for gamma in gammas]
        alone = GraphBatch(graphs.select(batch.indices), np.arange(len(batch)), batch.size)
        solutions = [Solution.blank(alone.graphs, one.rank, chosen.name) for one in problems]
        for done, (one, solution) in enumerate(zip(problems, solutions, strict=True)):
            report = partial(_report_share, batch, done, len(gammas))
            solve_batch(type(chosen)(one, run.device), solution, run.seed, replace(alone, report=report))
        use(batch, alone, solutions)

    def bytes_per_graph(size: int) -> int:
        backend = type(chosen)(problem(size, gammas[0]), run.device)
        return backend.bytes_per_graph(size) + size * size * (bytes_per_pair + 8 * len(gammas))

    map_batches(graphs, work, run, bytes_per_graph=bytes_per_graph, threads=chosen.threads)
    return chosen.name


def _report_share(batch: GraphBatch, done: int, scales: int, share: float) -> None:
    batch.report((done + share) / scales)

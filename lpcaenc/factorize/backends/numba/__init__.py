"""The fused CPU back end."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import torch

from lpcaenc.core.simd.vectors import LANES, aligned_zeros
from lpcaenc.factorize import tiles
from lpcaenc.factorize.backends.base import Array, Backend, Descent, Report, Steps, edges_per_node, share_done
from lpcaenc.graphs import GraphBatch

from . import adam, descent
from .layout import IS_CANCELLED, STEPS_TAKEN, Space, panel_area, round_up, shared_scratch
from .similarity import build_programs
from .spreading import spread_graphs

_MOST_SHARED_PAIRS = 2**26
# From this many pairs times columns, one graph may take more than a moment.
_WATCHED_FROM = 2**20


class NumbaBackend(Backend):
    """The kernel releases the GIL and runs on plain threads.

    Numba's own thread pools are unsafe after a fork, which is how PyTorch starts loader workers. The
    state is held in NumPy because PyTorch's idle threads spin, and would take cores from the kernel.
    """

    name = "numba"

    @property
    def threads(self) -> int:
        return torch.get_num_threads()

    def suits(self, batch: GraphBatch) -> bool:
        if self.problem.gamma and batch.size >= tiles.TILED_FROM:
            # The similarity term is stored for each pair with a common neighbour, and a hub makes very many.
            sharing = np.bincount(batch.edges(self.device)[1].numpy()) ** 2
            return int(sharing.sum()) <= _MOST_SHARED_PAIRS
        return super().suits(batch)

    def put(self, *arrays: np.ndarray) -> list[Array]:
        return list(arrays)

    def take(self, array: Array, rows: Array) -> Array:
        return array.take(rows, axis=0)

    def zeros_like(self, array: Array) -> Array:
        return np.zeros_like(array)

    def bytes_per_graph(self, size: int) -> int:
        if self.problem.gamma and size >= tiles.TILED_FROM:
            return 8 * min(size * size, _MOST_SHARED_PAIRS) + 200 * size * self.problem.rank
        return 4 * size * (8 * self.problem.rank + (2 * size if self.problem.gamma else 0))

    def first_state(self, factors: Array) -> list[Array]:
        return [factors]  # A cycle is one call here, so its moments need not leave the kernel.

    def prepare(self, batch: GraphBatch) -> list[Array]:
        problem = self.problem
        stiffness = np.zeros((len(batch), round_up(batch.size, LANES)), dtype=np.float32)
        if problem.gamma:
            programs = build_programs(*batch.rows, problem.rank, problem.gamma, problem.is_scaled, stiffness)
        else:
            programs = [np.empty((len(batch), 0), kind) for kind in (np.int32, np.int32, np.float32)]
        return [*programs, stiffness + np.float32(problem.weight_decay)]

    def spread(self, batch: GraphBatch, factors: Array, rounds: int) -> None:
        halves = aligned_zeros(2, batch.size, round_up(self.problem.rank, LANES))
        spread_graphs(*batch.rows, factors, rounds, halves)

    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        parts = (state[0], *(state[1:] or [state[0][:0]] * 2))
        near_rows = np.empty((batch.size + LANES) * math.isfinite(steps.reach), dtype=np.int64)

        def launch(space: Space, report: np.ndarray) -> None:
            adam.advance_graphs(batch.rows, parts, steps, self.problem.diagonal, space, near_rows, report)

        return self._run(launch, batch, adam.PANELS)

    def descend(
        self, batch: GraphBatch, constants: list[Array], factors: Array, rule: Descent, to_beat: np.ndarray
    ) -> Report:
        problem, curvatures = self.problem, rule.curvature * edges_per_node(batch)

        def launch(space: Space, report: np.ndarray) -> None:
            descent.descend_graphs(
                batch.rows, tuple(constants), factors, rule, curvatures, to_beat,
                problem.weight_decay, problem.bound, problem.diagonal, space, report,
            )  # fmt: skip

        return self._run(launch, batch, descent.PANELS)

    def _run(self, launch: Callable[[Space, np.ndarray], None], batch: GraphBatch, panels: int) -> Report:
        size, rank, is_tiled = batch.size, self.problem.rank, batch.size >= tiles.TILED_FROM
        space = Space(
            aligned_zeros(panels * panel_area(size, rank) + shared_scratch(size, rank)),
            np.empty(size * (1 if is_tiled else size // LANES + 1) + LANES, dtype=np.uint16),
            np.empty(size * is_tiled, dtype=np.int64),
            np.zeros(2, dtype=np.int64),
        )
        report = np.empty((len(Report._fields), len(batch)))
        if size * size * rank < _WATCHED_FROM:
            launch(space, report)
            return Report(*report)
        # This thread stays in Python, where it can show progress and be interrupted.
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(launch, space, report)
            try:
                while wait([running], timeout=0.2).not_done:
                    batch.report(share_done(space.control[STEPS_TAKEN]) / len(batch))
            finally:
                space.control[IS_CANCELLED] = True
        running.result()
        return Report(*report)

"""The fused CPU back end."""

import math

import numpy as np
import torch

from lpcaenc.core.simd.vectors import LANES, aligned_zeros
from lpcaenc.factorize import tiles
from lpcaenc.factorize.backends.base import Array, Backend, Report, Steps
from lpcaenc.graphs import GraphBatch

from .kernel import advance_graphs, scratch_size
from .layout import round_up
from .similarity import build_programs
from .spreading import spread_graphs

_MOST_SHARED_PAIRS = 2**26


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
            return sharing.sum() <= _MOST_SHARED_PAIRS
        return super().suits(batch)

    def put(self, array: np.ndarray) -> Array:
        return array

    def take(self, array: Array, rows: np.ndarray) -> Array:
        return array.take(rows, axis=0)

    def zeros_like(self, array: Array) -> Array:
        return np.zeros_like(array)

    def bytes_per_graph(self, size: int) -> int:
        if self.problem.gamma and size >= tiles.TILED_FROM:
            return 8 * min(size * size, _MOST_SHARED_PAIRS) + 64 * size * self.problem.rank
        return 4 * size * (8 * self.problem.rank + (2 * size if self.problem.gamma else 0))

    def first_state(self, factors: Array) -> list[Array]:
        return [factors]  # A cycle is one call here, so its moments need not leave the kernel.

    def prepare(self, batch: GraphBatch) -> list[Array]:
        problem = self.problem
        if not problem.gamma:
            return [np.empty((len(batch), 0), kind) for kind in (np.int32, np.int32, np.float32)]
        return list(build_programs(*batch.rows, problem.rank, problem.gamma, problem.ridge > 0))

    def spread(self, batch: GraphBatch, factors: Array, rounds: int) -> None:
        halves = aligned_zeros(2, batch.size, round_up(self.problem.rank, LANES))
        spread_graphs(*batch.rows, factors, rounds, halves)

    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        problem, factors = self.problem, state[0]
        moments = state[1:] or [factors[:0], factors[:0]]
        scratch = aligned_zeros(scratch_size(batch.size, problem.rank))
        is_tiled = batch.size >= tiles.TILED_FROM
        edge_bits = np.empty(batch.size * (1 if is_tiled else batch.size // LANES + 1) + LANES, dtype=np.uint16)
        cursors = np.empty(batch.size * is_tiled, dtype=np.int64)
        near_rows = np.empty((batch.size + LANES) * math.isfinite(steps.reach), dtype=np.int64)
        report = np.empty((len(Report._fields), len(batch)))
        advance_graphs(
            *batch.rows, *constants, factors, *moments, *steps, problem.weight_decay, problem.bound, problem.diagonal,
            scratch, edge_bits, cursors, near_rows, report,
        )  # fmt: skip
        return Report(*report)

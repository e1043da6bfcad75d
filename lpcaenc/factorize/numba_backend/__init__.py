"""The fused CPU back end."""

import numpy as np
import torch

from lpcaenc.graphs import GraphBatch

from .. import tiles
from ..backend import Array, Backend, Report, Steps
from .kernel import advance_graphs, scratch_size
from .simd import LANES

_CACHE_LINE = 64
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
            return 2**62  # alone in its batch, so that its neighbours have no say in its back end
        return 4 * size * 12 * self.problem.rank

    def prepare(self, batch: GraphBatch) -> list[Array]:
        return []  # the kernel reads the sparse rows themselves

    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        graphs, problem = batch.graphs, self.problem
        scratch = np.zeros(scratch_size(batch.size, problem.rank) + _CACHE_LINE, dtype=np.float32)
        aligned = scratch[-scratch.ctypes.data % _CACHE_LINE // scratch.itemsize :]
        is_tiled = batch.size >= tiles.TILED_FROM
        edge_bits = np.empty(batch.size * (1 if is_tiled else batch.size // LANES + 1), dtype=np.uint16)
        cursors = np.empty(batch.size * is_tiled, dtype=np.int64)
        report = np.empty((len(Report._fields), len(batch)))
        advance_graphs(
            graphs.node_ptr, graphs.row_ptr, graphs.targets, batch.indices, *state,
            *steps, problem.gamma, problem.weight_decay, problem.bound, problem.diagonal,
            aligned, edge_bits, cursors, report,
        )  # fmt: skip
        return Report(*report)

"""The fused CUDA back end. It keeps the loops of the PyTorch one, and replaces the steps."""

from typing import Any

import torch
import triton
from torch import Tensor

from lpcaenc.factorize import objective, tiles
from lpcaenc.factorize.backends.base import MOST_NODES_IN_ONE_PROGRAM, Array, Descent, Steps
from lpcaenc.factorize.backends.descent import State
from lpcaenc.factorize.backends.torch import TorchBackend
from lpcaenc.graphs import GraphBatch

from .adam import advance_graphs
from .blocks import measure_blocks
from .descent import descend_graphs

_MOST_STEPS_IN_ONE_LAUNCH = 8192
_STREAMS = 4


def launch_settings(rank: int) -> dict[str, Any]:
    """Return the kernels' compile-time settings: the largest tiles that leave room for several programs at once."""
    width = max(16, triton.next_power_of_2(2 * rank))  # tl.dot takes no side below 16
    # The tiles come from cache, so loading ahead would only take registers.
    return {
        "WIDTH": width,
        "ROWS": 64 if width == 16 else 16,
        "num_warps": 4,
        "num_stages": 1,
        "enable_fp_fusion": True,
    }


class TritonBackend(TorchBackend):
    """Its constants are the mask, the node counts, the stiffness, S beside Sᵀ, and with a γ, 2γΛ."""

    name = "triton"
    max_auto_size = 32_768  # It stores 6 bytes for each pair.

    @property
    def threads(self) -> int:
        """A batch ends with its slowest graph, and meanwhile other batches can fill the GPU."""
        return _STREAMS if self.device.type == "cuda" else 1

    def stride(self, batch: GraphBatch) -> int | None:
        return None if batch.size <= MOST_NODES_IN_ONE_PROGRAM else super().stride(batch)

    def look_every(self, batch: GraphBatch) -> int:
        return _MOST_STEPS_IN_ONE_LAUNCH if batch.size <= MOST_NODES_IN_ONE_PROGRAM else super().look_every(batch)

    def bytes_per_graph(self, size: int) -> int:
        objectives = 8 * min(self.problem.max_steps, _MOST_STEPS_IN_ONE_LAUNCH)
        return size * (6 * size + 16 * min(size, tiles.TILED_FROM) + 128 * self.problem.rank) + objectives

    def prepare(self, batch: GraphBatch) -> list[Array]:
        problem, mask, size = self.problem, batch.mask(self.device), batch.size
        signs = torch.empty(len(batch), 2, size, size, dtype=torch.int8, device=self.device)
        laplacian = signs.new_zeros(
            (len(batch), size, size) if problem.gamma else (len(batch), 1, 1), dtype=torch.float32
        )
        for tile in tiles.build_tiles(batch, problem, self.device):
            signs[tile.graphs, 0, tile.rows] = tile.signs
            if tile.laplacian is not None:
                laplacian[tile.graphs, tile.rows] = tile.laplacian
        signs[:, 1] = signs[:, 0].mT
        degrees = laplacian.diagonal(dim1=1, dim2=2)
        laplacian *= 2 * objective.similarity_weights(degrees, mask, problem.gamma, problem.is_scaled)[:, None, None]
        return [mask, mask.sum(1), degrees.expand_as(mask).contiguous(), signs, laplacian]

    def _adam_steps(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Tensor:
        (rates,), found = self.put(steps.rates), torch.empty_like(state[0])
        least, taken = found.new_empty(self._grid(batch)), found.new_zeros(len(batch), dtype=torch.int32)
        self._take_steps(
            advance_graphs, batch, range(len(rates)), constants[1], constants[3], *state, found, least, taken, rates,
            steps.beta1, steps.beta2, steps.epsilon, steps.stop_margin, steps.floor, steps.bound,
        )  # fmt: skip
        return taken

    def _descent_steps(
        self, batch: GraphBatch, constants: list[Array], state: State, steps: range, rule: Descent
    ) -> None:
        found, values = torch.empty_like(state.trial), state.numbers.new_empty(self._grid(batch))
        self._take_steps(
            descend_graphs, batch, steps, *state, found, values, *constants[2:], state.objectives.size(1), rule.window,
            rule.least_window, rule.tolerance, rule.least_objective, rule.hope, rule.radius, rule.shrink,
            self.problem.bound, HAS_SIMILARITY=bool(self.problem.gamma),
        )  # fmt: skip

    def _take_steps(self, kernel: Any, batch: GraphBatch, steps: range, *arguments: Any, **options: Any) -> None:
        graphs, blocks = self._grid(batch)
        options |= {"size": batch.size, "rank": self.problem.rank}

        def launch(programs: int, first: int, end: int, **parts: bool) -> None:
            self._launch(kernel, (graphs, programs), *arguments, first=first, end=end, **parts, **options)

        if batch.size <= MOST_NODES_IN_ONE_PROGRAM:
            launch(1, steps.start, steps.stop, EVALUATES=True, UPDATES=True)
            return
        for step in steps:
            launch(blocks, step, step + 1, EVALUATES=True, UPDATES=False)
            launch(1, step, step + 1, EVALUATES=False, UPDATES=True)

    def _measure(self, batch: GraphBatch, constants: list[Array], factors: Tensor) -> Tensor:
        grid = self._grid(batch)
        measures = factors.new_empty(*grid, 3, dtype=torch.float64)
        self._launch(measure_blocks, grid, constants[1], constants[3], factors, measures, batch.size, self.problem.rank)
        return torch.cat([measures[:, :, :2].sum(1), measures[:, :, 2:].amin(1)], dim=1).T

    def _grid(self, batch: GraphBatch) -> tuple[int, int]:
        return len(batch), triton.cdiv(batch.size, launch_settings(self.problem.rank)["ROWS"])

    def _launch(self, kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
        with torch.cuda.device_of(arguments[0]):  # Triton launches on the current device
            kernel[grid](*arguments, **options, **launch_settings(self.problem.rank))

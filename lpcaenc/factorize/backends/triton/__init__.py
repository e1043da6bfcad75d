"""The fused CUDA back end. It keeps the loops of the PyTorch one, and replaces each step."""

from typing import Any

import torch
import triton
from torch import Tensor

from lpcaenc.factorize import objective, tiles
from lpcaenc.factorize.backends.base import Array, Descent, Steps
from lpcaenc.factorize.backends.descent import State
from lpcaenc.factorize.backends.torch import TorchBackend
from lpcaenc.graphs import GraphBatch

from .adam import adam_blocks
from .blocks import measure_blocks
from .descent import evaluate_blocks, update_graphs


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
    look_every = 16
    max_auto_size = 32_768  # It stores 6 bytes for each pair.

    def bytes_per_graph(self, size: int) -> int:
        return size * (6 * size + 16 * min(size, tiles.TILED_FROM) + 128 * self.problem.rank)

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

    def _adam_step(
        self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps, rate: float
    ) -> Tensor:
        moved, is_short = torch.empty_like(state[0]), torch.zeros_like(constants[1], dtype=torch.bool)
        self._launch(
            adam_blocks, self._grid(batch), constants[1], constants[3], *state, moved, is_short, batch.size,
            self.problem.rank, rate, steps.beta1, steps.beta2, steps.epsilon, steps.stop_margin, steps.floor,
            steps.bound,
        )  # fmt: skip
        torch.where(is_short[:, None, None], moved, state[0], out=state[0])
        return is_short

    def _descent_step(self, batch: GraphBatch, constants: list[Array], state: State, step: int, rule: Descent) -> None:
        problem, grid, (_, _, stiffness, signs, laplacian) = self.problem, self._grid(batch), constants
        found, values = torch.empty_like(state.trial), state.numbers.new_empty(grid)
        self._launch(
            evaluate_blocks, grid, state.numbers, signs, laplacian, state.moments, state.trial, found, values,
            batch.size, problem.rank, HAS_SIMILARITY=bool(problem.gamma),
        )  # fmt: skip
        self._launch(
            update_graphs, grid[:1], *state, found, values, stiffness, batch.size, problem.rank, grid[1], step,
            rule.window_at(step), state.objectives.size(1), rule.tolerance, rule.least_objective, rule.hope,
            rule.radius, rule.shrink, problem.bound,
        )  # fmt: skip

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

"""The fused CUDA back end."""

from typing import Any

import torch
import triton

from lpcaenc.factorize import objective, spreading
from lpcaenc.factorize.backends.base import Array, Backend, Report, Steps
from lpcaenc.factorize.problem import Problem
from lpcaenc.graphs import GraphBatch

from .kernel import advance_graphs


def launch_settings(problem: Problem, size: int) -> dict[str, Any]:
    """Return the kernel's compile-time settings. They depend on the padded size, and so on n alone."""
    width = max(16, triton.next_power_of_2(2 * problem.rank))  # tl.dot takes no side below 16
    # The largest tiles that build for sm_90 without spilling registers.
    if width > 32:
        rows, warps = 16, 4
    elif width == 16 and size <= 32:
        rows, warps = 32, 4 if problem.gamma else 2
    else:
        rows, warps = 64, 4
    return {
        "HAS_SIMILARITY": bool(problem.gamma),
        "WIDTH": width,
        "ROWS": rows,
        "COLUMNS": 16,
        "num_warps": warps,
        # Loading ahead could cross the barriers between steps, and the tiles come from cache anyway.
        "num_stages": 1,
        "enable_fp_fusion": True,
    }


class TritonBackend(Backend):
    name = "triton"
    max_auto_size = 2048  # a graph gets one multiprocessor here, and the whole device from PyTorch

    def bytes_per_graph(self, size: int) -> int:
        return 4 * size * (4 * size + 16 * self.problem.rank)

    def prepare(self, batch: GraphBatch) -> list[Array]:
        adjacency, mask = batch.adjacency(self.device), batch.mask(self.device)
        signs = objective.signed_adjacency(adjacency.to(torch.int8), mask)
        constants = [self.put(batch.num_nodes), torch.stack([signs, signs.mT], dim=1).contiguous()]
        if self.problem.gamma:
            constants.append(objective.similarity_laplacian(adjacency, mask).contiguous())
        return constants

    def spread(self, batch: GraphBatch, factors: Array, rounds: int) -> None:
        spreading.spread(batch, factors, rounds)

    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        problem = self.problem
        num_nodes, signs = constants[:2]
        laplacian = constants[2] if problem.gamma else state[0]  # never read without a similarity term
        report = torch.empty(len(Report._fields), len(batch), dtype=torch.float64, device=self.device)
        with torch.cuda.device_of(report):  # Triton launches on the current device
            advance_graphs[(len(batch),)](
                num_nodes, signs, laplacian, *state, torch.empty_like(state[0]), self.put(steps.rates), report,
                batch.size, problem.rank, len(steps.rates),
                steps.beta1, steps.beta2, steps.epsilon, steps.stop_margin, steps.floor, steps.bias_share,
                problem.gamma, problem.bound,
                HAS_FLOOR=steps.floor > 0, **launch_settings(problem, batch.size),
            )  # fmt: skip
        return Report(*report.numpy(force=True))

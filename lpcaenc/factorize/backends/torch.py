"""The step in plain PyTorch: the specification, for any device, rank and size."""

import math
from collections.abc import Iterable

import torch

from lpcaenc.factorize import objective, spreading, tiles
from lpcaenc.factorize.objective import EVERYTHING
from lpcaenc.factorize.ties import tie_gradient
from lpcaenc.factorize.tiles import Tile
from lpcaenc.graphs import GraphBatch

from .base import Array, Backend, Report, Steps


class TorchBackend(Backend):
    name = "torch"
    stride = 8

    def bytes_per_graph(self, size: int) -> int:
        return 4 * size * (6 * min(size, tiles.TILED_FROM) + 16 * self.problem.rank)

    def prepare(self, batch: GraphBatch) -> list[Array]:
        if batch.size >= tiles.TILED_FROM:
            return []
        return [
            matrix for matrix in next(tiles.build_tiles(batch, self.problem, self.device))[2:] if matrix is not None
        ]

    def spread(self, batch: GraphBatch, factors: Array, rounds: int) -> None:
        spreading.spread(batch, factors, rounds)

    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        problem = self.problem
        factors, mean, variance = state
        mask = batch.mask(self.device)[:, :, None]
        decay = mask * problem.weight_decay if problem.ridge else None
        can_stop = math.isfinite(steps.stop_margin)
        taken = factors.new_full((len(batch),), 0 if can_stop else len(steps.rates))

        def each_tile() -> Iterable[Tile]:
            return (
                [Tile(EVERYTHING, EVERYTHING, *constants)]
                if constants
                else tiles.build_tiles(batch, problem, self.device)
            )

        for rate in steps.rates.tolist():
            gradient = torch.zeros_like(factors) if decay is None else factors * decay
            # Masking stopped graphs, rather than asking which they are, keeps a GPU from waiting on the host.
            is_moving = torch.zeros_like(taken, dtype=torch.bool)
            for graphs, rows, signs, padding, laplacian in each_tile():
                shortfall = objective.shortfalls(factors[graphs], signs, padding, rows)
                if can_stop:
                    is_moving[graphs].logical_or_(shortfall.amax((1, 2)) > -steps.stop_margin)
                objective.add_logistic_gradient(gradient[graphs], factors[graphs], shortfall, signs, rows, steps.floor)
                if laplacian is not None:
                    gradient[graphs, rows].add_(
                        objective.similarity_gradient(factors[graphs], laplacian, problem.gamma)
                    )
            if problem.tie:
                tie_gradient(gradient, problem.tie)
            taken += is_moving
            mean.lerp_(gradient, 1 - steps.beta1)
            variance.lerp_(gradient.square_(), 1 - steps.beta2)
            direction = mean * is_moving[:, None, None] if can_stop else mean
            divisor = variance.sqrt().add_(steps.epsilon)
            if steps.bias_share != 1:
                divisor[:, :, :: problem.rank] /= steps.bias_share
            factors.addcdiv_(direction, divisor, value=-rate)
            factors.clamp_(-problem.bound, problem.bound)

        report = torch.zeros(len(Report._fields), len(batch), dtype=torch.float64, device=self.device)
        counted, value, wrong, least_margin = report
        counted += taken
        least_margin += math.inf
        centred = factors - (factors * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
        if decay is not None:
            value += (decay * factors.square()).sum((1, 2)) / 2
        for graphs, rows, signs, padding, laplacian in each_tile():
            shortfall = objective.shortfalls(factors[graphs], signs, padding, rows)
            value[graphs] += objective.objective(centred[graphs], shortfall, laplacian, problem.gamma, rows)
            # A logit of exactly zero reconstructs a non-edge.
            wrong[graphs] += torch.where(signs > 0, shortfall >= 0, shortfall > 0).sum((1, 2))
            least_margin[graphs].clamp_(max=-shortfall.amax((1, 2)))
        return Report(*report.numpy(force=True))

"""The steps in plain PyTorch: the specification, for any device, rank and size."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from lpcaenc.core.transfers import download
from lpcaenc.factorize import objective, spreading, tiles
from lpcaenc.factorize.objective import EVERYTHING
from lpcaenc.factorize.ties import tie_gradient
from lpcaenc.factorize.tiles import Tile
from lpcaenc.graphs import GraphBatch

from . import descent
from .base import HISTORY, Array, Backend, Descent, Report, Steps, edges_per_node, share_done


class TorchBackend(Backend):
    """Its constants are the mask, each graph's γ, the stiffness of each node, and unless it is tiled, one tile."""

    name = "torch"

    def stride(self, batch: GraphBatch) -> int | None:
        return 8

    def look_every(self, batch: GraphBatch) -> int:
        """Say how many steps of a descent to take between two looks at which graphs have stalled."""
        return 4 if self.device.type == "cpu" else 16

    def bytes_per_graph(self, size: int) -> int:
        height = size if size < tiles.TILED_FROM else tiles.TILED_FROM // 4
        return 4 * size * (7 * height + (24 + 4 * HISTORY) * self.problem.rank)

    def prepare(self, batch: GraphBatch) -> list[Array]:
        problem, mask, held = self.problem, batch.mask(self.device), []
        degrees = torch.zeros_like(mask, dtype=torch.float32)
        if problem.gamma or batch.size < tiles.TILED_FROM:
            for tile in tiles.build_tiles(batch, problem, self.device):
                batch.report(0)
                if tile.laplacian is not None:
                    degrees[tile.graphs, tile.rows] = tile.laplacian.diagonal(tile.rows.start, 1, 2)
                if tile.rows == EVERYTHING:
                    held = [matrix for matrix in tile[2:] if matrix is not None]
        gammas = objective.similarity_weights(degrees, mask, problem.gamma, problem.is_scaled)
        return [mask, gammas, 2 * gammas[:, None] * degrees + problem.weight_decay, *held]

    def spread(self, batch: GraphBatch, factors: Array, rounds: int) -> None:
        spreading.spread(batch, factors, rounds)

    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        taken = self._adam_steps(batch, constants, state, steps)
        value, wrong, least = self._measure(batch, constants, state[0])
        return _report(taken, value, wrong, least, least >= steps.stop_margin)

    def descend(
        self, batch: GraphBatch, constants: list[Array], factors: Array, rule: Descent, to_beat: np.ndarray
    ) -> Report:
        (given,) = self.put(np.stack([batch.num_nodes, rule.curvature * edges_per_node(batch), to_beat], axis=1))
        factors.clamp_(-self.problem.bound, self.problem.bound).mul_(constants[0][:, :, None])
        state = descent.State.start(factors.clone(), rule, given)
        outcome, all_steps = given.new_empty(3, len(batch)), range(rule.max_steps + 1)
        rows, active, held = torch.arange(len(batch), device=self.device), batch, constants
        for first in all_steps[:: self.look_every(batch)]:
            steps, remaining = all_steps[first : first + self.look_every(batch)], np.arange(0)
            state = state._replace(objectives=torch.nn.functional.pad(state.objectives, (0, len(steps))))
            self._descent_steps(active, held, state, steps, rule)
            batch.report(share_done(first))
            if steps.stop < all_steps.stop:
                remaining = np.flatnonzero(download(state.numbers[:, descent.IS_DONE])[0] == 0)
            if len(remaining) <= 0.75 * len(active):
                factors[rows], outcome[:, rows] = state.factors, state.outcome()
                if len(remaining) == 0:
                    break
                active, (rows, *kept) = active[remaining], self.select([rows, *held, *state], remaining)
                held, state = kept[: len(held)], descent.State(*kept[len(held) :])
        (taken, is_done, value), (_, wrong, least) = outcome, self._measure(batch, constants, factors)
        return _report(taken, value, wrong, least, is_done)

    def _adam_steps(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Tensor:
        """Return how many steps each graph took."""
        taken = state[0].new_zeros(len(batch))
        for rate in steps.rates.tolist():
            taken += self._adam_step(batch, constants, state, steps, rate)
        return taken

    def _descent_steps(
        self, batch: GraphBatch, constants: list[Array], state: descent.State, steps: range, rule: Descent
    ) -> None:
        for step in steps:
            self._descent_step(batch, constants, state, step, rule)

    def _adam_step(
        self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps, rate: float
    ) -> Tensor:
        """Return which graphs moved. Masking the others, rather than asking which they are, spares a GPU a wait."""
        factors, mean, variance = state
        gradient, is_moving = torch.zeros_like(factors), factors.new_zeros(len(batch), dtype=torch.bool)
        for graphs, rows, signs, padding, _ in self._tiles(batch, constants):
            shortfall = objective.shortfalls(factors[graphs], signs, padding, rows)
            is_moving[graphs].logical_or_(shortfall.amax((1, 2)) > -steps.stop_margin)
            objective.add_logistic_gradient(gradient[graphs], factors[graphs], shortfall, signs, rows, steps.floor)
        if self.problem.tie:
            tie_gradient(gradient, self.problem.tie)
        mean.lerp_(gradient, 1 - steps.beta1)
        variance.lerp_(gradient.square_(), 1 - steps.beta2)
        factors.addcdiv_(mean * is_moving[:, None, None], variance.sqrt().add_(steps.epsilon), value=-rate)
        factors.clamp_(-steps.bound, steps.bound)
        return is_moving

    def _descent_step(
        self, batch: GraphBatch, constants: list[Array], state: descent.State, step: int, rule: Descent
    ) -> None:
        problem, factors, (mask, gammas, stiffness) = self.problem, state.trial, constants[:3]
        gradient = factors * problem.weight_decay
        value = (gradient * factors).sum(1).sum(1, dtype=torch.float64) / 2
        centred = factors - factors.sum(1, keepdim=True) / mask.sum(1)[:, None, None]
        for graphs, rows, signs, padding, laplacian in self._tiles(batch, constants):
            shortfall = objective.shortfalls(factors[graphs], signs, padding, rows)
            value[graphs] += objective.logistic_term(shortfall)
            objective.add_logistic_gradient(gradient[graphs], factors[graphs], shortfall, signs, rows)
            if laplacian is not None:
                value[graphs] += objective.add_similarity_gradient(
                    gradient[graphs], centred[graphs], laplacian, gammas[graphs], rows
                )
        if problem.tie:
            tie_gradient(gradient, problem.tie)
        if problem.ridge and step:
            value = descent.refined(state, step, value, gradient)
        descent.update(state, step, value, gradient, stiffness, rule, problem.bound)

    def _measure(self, batch: GraphBatch, constants: list[Array], factors: Tensor) -> Tensor:
        """Return the logistic term, the number of wrong entries and the least margin."""
        value, wrong, least_margin = measures = factors.new_zeros(3, len(batch), dtype=torch.float64)
        least_margin += math.inf
        for graphs, rows, signs, padding, _ in self._tiles(batch, constants):
            shortfall = objective.shortfalls(factors[graphs], signs, padding, rows)
            value[graphs] += objective.logistic_term(shortfall)
            # A logit of exactly zero reconstructs a non-edge.
            wrong[graphs] += torch.where(signs > 0, shortfall >= 0, shortfall > 0).sum((1, 2))
            least_margin[graphs].clamp_(max=-shortfall.amax((1, 2)))
        return measures

    def _tiles(self, batch: GraphBatch, constants: list[Array]) -> Iterator[Tile]:
        if held := constants[3:]:
            yield Tile(EVERYTHING, EVERYTHING, *held)
            return
        for tile in tiles.build_tiles(batch, self.problem, self.device):
            batch.report(0)
            yield tile


def _report(*fields: Tensor) -> Report:
    return Report(*download(torch.stack(fields))[0])

"""The step in plain PyTorch: the specification, for any device, rank and size."""

import math

import torch

from lpcaenc.graphs import GraphBatch

from . import objective
from .backend import Array, Backend, Report, Steps


class TorchBackend(Backend):
    name = "torch"
    stride = 8

    def bytes_per_graph(self, size: int) -> int:
        return 4 * size * (6 * size + 16 * self.problem.rank)

    def prepare(self, batch: GraphBatch) -> list[Array]:
        adjacency, mask = batch.adjacency(self.device), batch.mask(self.device)
        signs = objective.signed_adjacency(adjacency, mask)
        constants = [signs, torch.zeros_like(signs).masked_fill_(signs == 0, -math.inf)]
        if self.problem.gamma:
            constants.append(objective.similarity_laplacian(adjacency, mask))
        return constants

    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        gamma, bound = self.problem.gamma, self.problem.bound
        signs, padding = constants[:2]
        laplacian = constants[2] if gamma else None
        factors, mean, variance = state
        can_stop = math.isfinite(steps.stop_margin)
        taken = factors.new_full((len(batch),), 0 if can_stop else len(steps.rates))

        for rate in steps.rates.tolist():
            shortfall = objective.shortfalls(factors, signs, padding)
            if can_stop:
                # Masking stopped graphs, rather than asking which they are, keeps a GPU from waiting on the host.
                is_moving = shortfall.amax((1, 2)) > -steps.stop_margin
                taken += is_moving
            gradient = objective.logistic_gradient(factors, shortfall, signs)
            if laplacian is not None:
                gradient += objective.similarity_gradient(factors, laplacian, gamma)
            mean.lerp_(gradient, 1 - steps.beta1)
            variance.lerp_(gradient.square_(), 1 - steps.beta2)
            direction = mean * is_moving[:, None, None] if can_stop else mean
            factors.addcdiv_(direction, variance.sqrt().add_(steps.epsilon), value=-rate).clamp_(-bound, bound)

        shortfall = objective.shortfalls(factors, signs, padding)
        # A logit of exactly zero reconstructs a non-edge.
        wrong = torch.where(signs > 0, shortfall >= 0, shortfall > 0).sum((1, 2))
        columns = [taken, objective.objective(factors, shortfall, laplacian, gamma), wrong, -shortfall.amax((1, 2))]
        return Report(*torch.stack([column.double() for column in columns]).numpy(force=True))

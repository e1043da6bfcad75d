"""One step of preconditioned L-BFGS on a padded batch, in PyTorch. The fused kernels are held to this.

A step is one evaluation, at a trial point. It is kept if it lowers the objective, and its curvature is learnt either
way, so there is no line search and all graphs of a batch do the same work.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .base import HISTORY, LEAST_CURVATURE, LEAST_RADIUS, LEAST_STIFFNESS, REFRESH_EVERY, SMALL_CHANGE, Descent


class State(NamedTuple):
    """Each tensor has a row for each graph. The padding of the factors and the gradient is zero."""

    trial: Tensor  # [graphs, size, 2k], as are the next two
    factors: Tensor
    gradient: Tensor
    moves: Tensor  # [graphs, HISTORY, size, 2k]
    changes: Tensor  # of the gradient, likewise
    inverse_curvatures: Tensor  # [graphs, HISTORY]: 1 / (move · change), or 0
    moments: Tensor  # [graphs, 2, k + 1]: the means of L's and R's columns, and their mean variance
    numbers: Tensor  # [graphs, 8] float64: see start
    objectives: Tensor  # [graphs, steps so far or more] float64

    @classmethod
    def start(cls, factors: Tensor, rule: Descent, given: Tensor) -> "State":
        """``given`` holds each graph's number of nodes, curvature and objective to beat."""
        count, history = len(factors), factors.new_zeros(len(factors), HISTORY, *factors.shape[1:])
        numbers = given.new_zeros(count, 8)
        # The first step learns no curvature, and so doubles the scale.
        numbers[:, SCALE], numbers[:, RADIUS], numbers[:, NODES:] = 0.5, rule.radius, given
        kept = (factors.clone(), torch.zeros_like(factors), history, history.clone(), factors.new_zeros(count, HISTORY))
        return cls(
            factors, *kept, factors.new_zeros(count, 2, factors.size(2) // 2 + 1), numbers, given.new_zeros(count, 0)
        )

    def outcome(self) -> Tensor:
        """Return each graph's steps, whether it has stalled, and its objective."""
        steps = self.numbers[:, STEPS]
        return torch.stack([steps, self.numbers[:, IS_DONE], self.objectives.gather(1, steps.long()[:, None])[:, 0]])


STEPS, IS_DONE, SCALE, RADIUS, LENGTH, NODES, CURVATURE, TO_BEAT = range(8)


def refined(state: State, step: int, value: Tensor, gradient: Tensor) -> Tensor:
    """Return the objective at the trial point, with a small change taken by the trapezoid rule."""
    before, change = state.objectives[:, step - 1], _dot(state.trial - state.factors, gradient + state.gradient) / 2
    return torch.where((value - before).abs() < SMALL_CHANGE * before, before + change, value)


def update(
    state: State, step: int, value: Tensor, gradient: Tensor, stiffness: Tensor, rule: Descent, bound: float
) -> None:
    """Take in the objective and the gradient at the trial point, and choose the next one.

    ``stiffness`` is the diagonal of the penalty's Hessian, ``[graphs, size]``.
    """
    steps, is_done, scale, radius, length, nodes, curvature, to_beat = state.numbers.T
    move, change = state.trial - state.factors, (gradient - state.gradient) * _free(state, bound)
    bend = _dot(move, change)
    is_convex = bend > LEAST_CURVATURE * _dot(move, state.gradient).abs()
    slot = step % HISTORY
    state.moves[:, slot], state.changes[:, slot] = move, change
    state.inverse_curvatures[:, slot] = bend.reciprocal().where(is_convex, 0)

    is_open = is_done == 0
    before = state.objectives[:, step - 1] if step else torch.full_like(value, torch.inf)
    is_better = is_open & (value < before)
    state.factors.lerp_(state.trial, is_better.float()[:, None, None])
    state.gradient.lerp_(gradient, is_better.float()[:, None, None])
    state.objectives[:, step] = best = value.where(is_better, before)
    radius.copy_(torch.where(is_better, (2 * radius).clamp(max=rule.radius), rule.shrink * length))
    steps.masked_fill_(is_open, step)
    if step >= (window := rule.window_at(step)):
        needed = torch.maximum(rule.tolerance * best.clamp(min=rule.least_objective), rule.hope * (best - to_beat))
        has_stalled = (state.objectives[:, step - window] - best < needed) & (is_better | (radius < LEAST_RADIUS))
        is_done.masked_fill_(has_stalled, 1)

    if step % REFRESH_EVERY == 0:
        halves, count = state.factors.unflatten(2, (2, -1)), nodes.float()[:, None, None]
        state.moments[:, :, :-1] = means = halves.sum(1) / count
        state.moments[:, :, -1] = (halves.square().sum(1) / count - means.square()).mean(2).clamp_(min=0)
    precondition = _Preconditioner(state.moments, stiffness, curvature.float())
    spread = _dot(change, precondition(change))
    scale.copy_(torch.where(is_convex & (spread > 0), bend / spread, (2 * scale).clamp(max=1e12)))
    free, slots = _free(state, bound), [(step - age) % HISTORY for age in range(HISTORY)]
    direction, shares = state.gradient * free, {}
    for slot in slots:
        shares[slot] = state.inverse_curvatures[:, slot] * _dot(state.moves[:, slot], direction)
        direction.addcmul_(state.changes[:, slot], shares[slot][:, None, None], value=-1)
    direction = precondition(direction.mul_(free)).mul_(scale.float()[:, None, None])
    for slot in reversed(slots):
        share = shares[slot] - state.inverse_curvatures[:, slot] * _dot(state.changes[:, slot], direction)
        direction.addcmul_(state.moves[:, slot], share[:, None, None])
    largest = direction.mul_(free).abs().amax((1, 2)).clamp_(min=1e-30)
    length.copy_(torch.minimum(largest, radius))
    torch.addcmul(state.factors, direction, (length / largest).float()[:, None, None], value=-1, out=state.trial)
    state.trial.clamp_(-bound, bound)


class _Preconditioner:
    """Multiplies row i of L by (d C + stiffness_i I)⁻¹, and R likewise, where d is the curvature.

    C is the second moment of the other factor's rows, taken as μ μᵀ + v I with their mean μ and mean variance v. That
    needs no eigendecomposition, and takes as few steps as the whole C.
    """

    def __init__(self, moments: Tensor, stiffness: Tensor, curvature: Tensor) -> None:
        mean, variance = moments.flip(1)[:, None].tensor_split([-1], dim=3)
        square, curvature = mean.square().sum(3, keepdim=True), curvature[:, None, None, None]
        self.diagonal = curvature * variance + stiffness[:, :, None, None] + LEAST_STIFFNESS
        self.along_mean = (curvature / (self.diagonal + curvature * square))[..., 0]
        # A row for each factor, which is zero in the other's columns.
        self.means = (mean * torch.eye(2, device=moments.device)[:, :, None]).flatten(2)

    def __call__(self, values: Tensor) -> Tensor:
        shares = (values @ self.means.mT).mul_(self.along_mean)
        return torch.baddbmm(values, shares, self.means, alpha=-1).unflatten(2, (2, -1)).div_(self.diagonal).flatten(2)


def _free(state: State, bound: float) -> Tensor:
    """Return 0 for the entries that are pressed against a bound, and 1 for the others."""
    return state.gradient.sign().mul_(state.factors).gt_(-bound)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((1, 2))

"""The Muon optimiser, with the matrices of one shape in one batch.

``torch.optim.Muon`` takes them one by one and in bfloat16, which costs a small model more than its gradient does.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch_geometric.nn import Linear

# Jordan's quintic, which takes singular values to about 1 in five steps.
_QUINTIC, _STEPS = (3.4445, -4.7750, 2.0315), 5
# A map with fewer inputs or outputs than this reads features or gives predictions.
_NARROWEST = 16


def orthogonalized(matrices: Tensor) -> Tensor:
    """Return matrices [count, rows ≤ columns] with the same singular vectors, and singular values near 1."""
    linear, cubic, quintic = _QUINTIC
    matrices = nn.functional.normalize(matrices, dim=(1, 2), eps=1e-7)  # type: ignore[arg-type]
    for _ in range(_STEPS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices


class Muon(torch.optim.Optimizer):
    """`Muon <https://kellerjordan.github.io/posts/muon/>`_ for a model's hidden linear maps, and AdamW for the rest.

    Muon's steps are scaled to the size of AdamW's (Liu et al., 2025), so the two share a rate and a decay.
    """

    def __init__(self, model: nn.Module, lr: float, weight_decay: float) -> None:
        weights = (module.weight for module in model.modules() if isinstance(module, nn.Linear | Linear))
        hidden = {weight for weight in weights if min(weight.shape) >= _NARROWEST}
        groups = [
            {"params": [one for one in model.parameters() if one not in hidden], "betas": (0.9, 0.999)},
            {"params": [one for one in model.parameters() if one in hidden], "betas": (0.95, 0.0)},
        ]
        # With "fused", a loaded state keeps its step counts on the device.
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay, "betas": None, "fused": True})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        for group, update in zip(self.param_groups, (self._step_adamw, self._step_muon), strict=True):
            if parameters := [one for one in group["params"] if one.grad is not None]:
                update(parameters, [one.grad for one in parameters], group)

    def _step_adamw(self, parameters: list[Tensor], gradients: list[Tensor], group: dict[str, Any]) -> None:
        means, squares = (self._kept(parameters, name, torch.zeros_like) for name in ("exp_avg", "exp_avg_sq"))
        steps = self._kept(parameters, "step", lambda one: torch.zeros((), device=one.device))
        settings = dict(zip(("beta1", "beta2"), group["betas"], strict=True))
        settings |= {"lr": group["lr"], "weight_decay": group["weight_decay"], "eps": 1e-8}
        adamw(parameters, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False, **settings)

    def _step_muon(self, parameters: list[Tensor], gradients: list[Tensor], group: dict[str, Any]) -> None:
        momentum, averages = group["betas"][0], self._kept(parameters, "exp_avg", torch.zeros_like)
        torch._foreach_lerp_(averages, gradients, 1 - momentum)
        by_shape = defaultdict(list)
        for weight, ahead in zip(parameters, torch._foreach_lerp(gradients, averages, momentum), strict=True):
            by_shape[tuple(sorted(weight.shape))].append((weight, ahead))
        torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
        for (rows, columns), members in by_shape.items():
            steps = orthogonalized(torch.stack([ahead if len(ahead) == rows else ahead.T for _, ahead in members]))
            # A GPU adds a list in one launch only if the strides agree.
            forms = {columns: steps.mT.contiguous().unbind(), rows: steps.unbind()}
            weights = [weight for weight, _ in members]
            updates = [forms[len(weight)][place] for place, weight in enumerate(weights)]
            torch._foreach_add_(weights, updates, alpha=-0.2 * columns**0.5 * group["lr"])

    def _kept(self, parameters: list[Tensor], name: str, make: Callable[[Tensor], Tensor]) -> list[Tensor]:
        for parameter in parameters:
            if name not in self.state[parameter]:
                self.state[parameter][name] = make(parameter)
        return [self.state[parameter][name] for parameter in parameters]

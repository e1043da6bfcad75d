"""A moving average of a model's weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn


class Average:
    """The mean of all updates at first, and from ``steps`` updates on, an exponential one with that time constant."""

    def __init__(self, model: nn.Module, steps: float) -> None:
        self._live = [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
        self._means, self._steps, self._updates = [tensor.clone() for tensor in self._live], max(steps, 1), 0

    def update(self) -> None:
        self._updates += 1
        torch._foreach_lerp_(self._means, self._live, 1 / min(self._updates, self._steps))

    @contextmanager
    def swapped_in(self) -> Iterator[None]:
        """Copy the values, since the optimiser and a recorded step hold on to the model's tensors."""
        before = [tensor.clone() for tensor in self._live]
        torch._foreach_copy_(self._live, self._means)
        try:
            yield
        finally:
            torch._foreach_copy_(self._live, before)

    def state_dict(self) -> dict[str, Any]:
        return {"means": self._means, "updates": self._updates}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._updates = state["updates"]
        for mean, stored in zip(self._means, state["means"], strict=True):
            mean.copy_(stored)

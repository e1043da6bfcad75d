"""What a back end does: advance a padded batch by some steps, and report each graph's state."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import torch
from scipy.special import expit

from lpcaenc.factorize.problem import Problem
from lpcaenc.graphs import GraphBatch

#: A NumPy array or a tensor, as the back end prefers. The driver handles it only through the back end.
Array: TypeAlias = Any

#: Margins are capped at this in the gradient, which keeps it and its square clear of slow denormal numbers.
MARGIN_CAP = 30.0


class Steps(NamedTuple):
    """Projected Adam steps. Each does, with the gradient g of the objective at the factors x::

        m = beta1 · m + (1 − beta1) · g
        v = beta2 · v + (1 − beta2) · g²
        x = clip(x − rate · m / (√v + epsilon), ±bound)

    A graph whose least margin is at least ``stop_margin`` takes no further step.

    A pair with the margin z pulls with the strength sigmoid(−z) − sigmoid(−reach), or not at all from ``reach`` on.
    A finite ``reach`` makes the gradient sparse. It must lie between ``stop_margin`` and ``MARGIN_CAP``.

    The first column of L and of R, which starts as a bias, moves at ``bias_share`` of the rate.
    """

    rates: np.ndarray  # float32, one per step
    beta1: float
    beta2: float
    epsilon: float
    stop_margin: float
    reach: float = math.inf
    bias_share: float = 1.0

    @property
    def floor(self) -> float:
        return float(expit(-self.reach))


class Report(NamedTuple):
    """A value per graph, on the host, at the factors as the steps left them."""

    steps: np.ndarray
    objective: np.ndarray
    wrong: np.ndarray
    least_margin: np.ndarray


class Backend(ABC):
    """The steps of one problem on one device.

    The state is the factors and Adam's two moments, each ``[graphs, size, 2k]`` with L beside R. Its padding
    may hold any finite values; they have no effect. ``first_state`` may leave out the moments.
    """

    name: ClassVar[str]
    #: How many steps to take between two chances to drop the graphs that have reached their margin.
    #: ``None`` where such graphs cost nothing, because the kernel leaves each one by itself.
    stride: ClassVar[int | None] = None
    #: ``auto`` leaves larger graphs to PyTorch.
    max_auto_size: ClassVar[float] = math.inf

    def __init__(self, problem: Problem, device: torch.device) -> None:
        self.problem = problem
        self.device = device

    @property
    def threads(self) -> int:
        """How many batches to advance at once."""
        return 1

    def suits(self, batch: GraphBatch) -> bool:
        """Tell whether ``auto`` should use this back end for the batch, and not PyTorch."""
        return batch.size <= self.max_auto_size

    def put(self, array: np.ndarray) -> Array:
        """Return a host array in this back end's form."""
        return torch.from_numpy(array).to(self.device)

    def take(self, array: Array, rows: np.ndarray) -> Array:
        return array[self.put(rows)]

    def zeros_like(self, array: Array) -> Array:
        return torch.zeros_like(array)

    def first_state(self, factors: Array) -> list[Array]:
        """Return the state at the start of a cycle."""
        return [factors, self.zeros_like(factors), self.zeros_like(factors)]

    @abstractmethod
    def bytes_per_graph(self, size: int) -> int:
        """Return the working memory of one graph of this padded size."""

    @abstractmethod
    def prepare(self, batch: GraphBatch) -> list[Array]:
        """Return what ``advance`` needs to know of the graphs, as arrays with a row per graph."""

    @abstractmethod
    def spread(self, batch: GraphBatch, factors: Array, rounds: int) -> None:
        """Do what :func:`lpcaenc.factorize.spreading.spread` does."""

    @abstractmethod
    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        """Take the steps, updating the state in place. The moments of a graph that stops are undefined."""

"""What a back end does: advance a padded batch by some steps, and report each graph's state."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from lpcaenc.core.transfers import upload
from lpcaenc.factorize.problem import Problem
from lpcaenc.graphs import GraphBatch

#: A NumPy array or a tensor, as the back end prefers. The driver handles it only through the back end.
type Array = Any

#: Margins are capped at this in the gradient, which keeps it and its square clear of slow denormal numbers.
MARGIN_CAP = 30.0
#: The pairs of a move and a change of the gradient that L-BFGS keeps. More save no steps, and the kernels assume two.
HISTORY = 2
#: The preconditioner takes the factors' moments anew after this many steps.
REFRESH_EVERY = 4
#: A pair whose curvature is less than this share of its slope says nothing.
LEAST_CURVATURE = 1e-3
#: Keeps the preconditioner finite where the factors are constant.
LEAST_STIFFNESS = 0.05
#: A step this short can only fail through rounding.
LEAST_RADIUS = 1e-4
#: With a ridge, a change of less than this share of the objective is taken from the gradients, which keep more digits.
SMALL_CHANGE = 1e-4
#: Up to this size, one Triton program takes a graph through a whole cycle. A larger graph is spread over many
#: programs, and as they cannot wait for each other, each of its steps is two launches.
MOST_NODES_IN_ONE_PROGRAM = 512


class Steps(NamedTuple):
    """Projected Adam steps. Each does, with the gradient g of the logistic term at the factors x::

        m = beta1 · m + (1 − beta1) · g
        v = beta2 · v + (1 − beta2) · g²
        x = clip(x − rate · m / (√v + epsilon), ±bound)

    A graph whose least margin is at least ``stop_margin`` takes no further step.

    A pair with the margin z pulls with the strength sigmoid(−z) − sigmoid(−reach), or not at all from ``reach`` on.
    A finite ``reach`` makes the gradient sparse. It must lie between ``stop_margin`` and ``MARGIN_CAP``.
    """

    rates: np.ndarray  # float32, one per step
    beta1: float
    beta2: float
    epsilon: float
    stop_margin: float
    bound: float
    reach: float = math.inf

    @property
    def floor(self) -> float:
        return 1 / (1 + math.exp(self.reach))


class Descent(NamedTuple):
    """Preconditioned L-BFGS steps, until a graph stalls. :mod:`.descent` defines them.

    Attributes:
        tolerance: A graph has stalled once its latest steps gained less than this share of its objective.
        least_objective: A smaller objective counts as this much.
        window: The share of all its steps that count as the latest.
        least_window: The fewest that do.
        hope: It has also stalled once they gained less than this share of what it lacks to beat an earlier start.
        curvature: The logistic term's, for each edge of a node, as the preconditioner takes it.
        radius: The most that a step moves any entry.
        shrink: After a step that failed, the next moves at most this share as far.
    """

    max_steps: int
    tolerance: float
    least_objective: float
    window: float
    least_window: int
    hope: float
    curvature: float
    radius: float
    shrink: float

    def window_at(self, step: int) -> int:
        return max(self.least_window, int(step * self.window))


class Report(NamedTuple):
    """A value per graph, on the host, at the factors as the steps left them."""

    steps: np.ndarray
    objective: np.ndarray
    wrong: np.ndarray
    least_margin: np.ndarray
    is_done: np.ndarray  # whether it has reached the margin, or stalled


class Backend(ABC):
    """The steps of one problem on one device.

    Adam's state is the factors and its two moments, each ``[graphs, size, 2k]`` with L beside R. Its padding
    may hold any finite values; they have no effect. ``first_state`` may leave out the moments.
    """

    name: ClassVar[str]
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

    def stride(self, batch: GraphBatch) -> int | None:
        """Say how many steps to take between two chances to drop the graphs that have reached their margin.

        ``None`` where such graphs cost nothing, because the kernel leaves each one by itself.
        """
        return None

    def put(self, *arrays: np.ndarray) -> list[Array]:
        """Return host arrays in this back end's form."""
        return upload(self.device, *arrays)

    def take(self, array: Array, rows: Array) -> Array:
        return array[rows]

    def select(self, arrays: list[Array], rows: np.ndarray) -> list[Array]:
        """Return a copy of some rows of each array."""
        (placed,) = self.put(rows)
        return [self.take(array, placed) for array in arrays]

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
        """Return what the steps need to know of the graphs, as arrays with a row per graph."""

    @abstractmethod
    def spread(self, batch: GraphBatch, factors: Array, rounds: int) -> None:
        """Do what :func:`lpcaenc.factorize.spreading.spread` does."""

    @abstractmethod
    def advance(self, batch: GraphBatch, constants: list[Array], state: list[Array], steps: Steps) -> Report:
        """Take the steps, updating the state in place. The moments of a graph that stops are undefined."""

    @abstractmethod
    def descend(
        self, batch: GraphBatch, constants: list[Array], factors: Array, rule: Descent, to_beat: np.ndarray
    ) -> Report:
        """Move the factors in place until each graph stalls. ``to_beat`` is its best objective so far."""


def edges_per_node(batch: GraphBatch) -> np.ndarray:
    """Return the mean number of a row's rarer entries, which is about how many of its pairs bend the objective."""
    ones, n = batch.graphs.num_edges[batch.indices], batch.num_nodes
    return np.maximum(np.minimum(ones, n * n - ones) / n, 0.5)


def share_done(steps: float) -> float:
    """Guess how far a solve has got. Most take about a hundred steps, and a long one will probably go on for long."""
    return steps / (steps + 50)

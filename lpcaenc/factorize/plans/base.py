"""What a plan tells the driver."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lpcaenc.factorize.backends.base import Backend, Descent, Report, Steps
from lpcaenc.factorize.problem import Solution
from lpcaenc.graphs import GraphBatch

from .starts import Start


class Cycle(NamedTuple):
    """Some steps, from a new ``start`` or from where the last cycle ended. The best outcome of any cycle is kept.

    With a ``growth``, the factors are multiplied by it and Adam keeps its moments. Then only the last outcome counts.
    """

    steps: Steps | Descent
    start: Start | None = None
    growth: float | None = None


class Course(NamedTuple):
    """Cycles for some graphs of a batch. A graph leaves the course once it is done, or gives up.

    Attributes:
        members: A mask over the batch.
        cycles: They are numbered from ``first_number``, which picks their noise.
        competes: Whether an earlier course's outcome stays unless this one beats it.
        is_inspected: Whether the plan reads the factors afterwards. Otherwise they stay on the device.
        gives_up: Takes the graphs, their best objective before a cycle, and its report.
    """

    members: np.ndarray
    cycles: Sequence[Cycle]
    first_number: int = 0
    competes: bool = False
    is_inspected: bool = False
    gives_up: Callable[[GraphBatch, np.ndarray, Report], np.ndarray | bool] = lambda batch, before, report: False


#: Yields the courses for a batch. Each time it goes on, the solution holds the statistics so far.
type Plan = Callable[[Backend, GraphBatch, Solution], Iterator[Course]]

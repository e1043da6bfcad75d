"""Encodings that say nothing about the graph, as controls in experiments."""

from dataclasses import dataclass

import numpy as np
import xxhash

from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.graphs import GraphSet, Run


@dataclass(frozen=True)
class NoEncoding(Encoding):
    """No features at all: a width of 0."""

    max_nodes = np.iinfo(np.int64).max

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        run.count_done(len(graphs))
        return Features(np.empty((graphs.total_nodes, 0), dtype=np.float32), backend="numpy")


@dataclass(frozen=True)
class RandomFeatures(Encoding):
    """Standard normal noise. It is drawn from the seed and the graph's edges, so a graph always gets the same.

    Args:
        width: The number of columns. Default 16.
    """

    max_nodes = NoEncoding.max_nodes

    width: int = 16

    def __post_init__(self) -> None:
        self._check_integer("width")

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        nodes = np.empty((graphs.total_nodes, self.width), dtype=np.float32)
        for graph in range(len(graphs)):
            first, end = graphs.node_ptr[graph : graph + 2]
            rows = graphs.row_ptr[first : end + 1]
            structure = xxhash.xxh3_64(np.diff(rows).data)
            structure.update(graphs.targets[rows[0] : rows[-1]].data)
            generator = np.random.default_rng([run.seed, structure.intdigest()])
            generator.standard_normal(dtype=np.float32, out=nodes[first:end])
            run.count_done(1)
        return Features(nodes, backend="numpy")

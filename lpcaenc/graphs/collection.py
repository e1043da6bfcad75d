"""Many graphs in a few flat arrays."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
import xxhash

from lpcaenc.core.ragged import consecutive_ranges, offsets, ranges

_EDGES_PER_PIECE = 2**17


@dataclass(frozen=True)
class EdgeList:
    """Edges in the caller's order, repeats included, with nodes numbered within their graph."""

    num_nodes: np.ndarray  # [graphs]
    graph: np.ndarray  # [edges]
    source: np.ndarray  # [edges]
    target: np.ndarray  # [edges]
    weights: np.ndarray | None = None  # [edges] float64, unchecked
    first_graph: int = 0  # its number among all the caller's graphs

    def __post_init__(self) -> None:
        limit = self.num_nodes.view(np.uint64).take(self.graph)
        for ends in (self.source, self.target):
            outside = ends.view(np.uint64) >= limit  # a negative index wraps round to a huge one
            if outside.any():
                edge = outside.argmax()
                graph = self.first_graph + self.graph[edge]
                raise ValueError(f"graph {graph} has {limit[edge]} nodes, but one of its edges names node {ends[edge]}")


@dataclass(frozen=True)
class GraphSet:
    """The binary adjacency matrices of many graphs, stacked as compressed sparse rows.

    The form is canonical: the order and repetition of the caller's edges leave no trace.
    """

    node_ptr: np.ndarray  # [graphs + 1] int64, each graph's first row
    row_ptr: np.ndarray  # [nodes + 1] int64, each row's first edge
    targets: np.ndarray  # [edges] int32, numbered within the graph and ascending within a row
    features: np.ndarray | None = None  # [nodes, columns] int64 or float32, for the encodings that read them
    weights: np.ndarray | None = None  # [edges] float64, likewise

    @classmethod
    def from_edges(cls, edges: EdgeList) -> "GraphSet":
        node_ptr = offsets(edges.num_nodes)
        if len(edges.graph) <= _EDGES_PER_PIECE or (edges.graph[1:] < edges.graph[:-1]).any():
            degrees, targets = _compress(edges, node_ptr, (0, len(edges.num_nodes)), slice(None))
            return cls(node_ptr, offsets(degrees), targets)
        edge_ptr = edges.graph.searchsorted(np.arange(len(node_ptr)))
        spans = consecutive_ranges(np.diff(edge_ptr) / _EDGES_PER_PIECE)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            pieces = pool.map(lambda span: _compress(edges, node_ptr, span, slice(*edge_ptr[list(span)])), spans)
            degrees, targets = map(np.concatenate, zip(*pieces, strict=True))
        return cls(node_ptr, offsets(degrees), targets)

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    def select(self, indices: np.ndarray) -> "GraphSet":
        """Return a copy of some of the graphs."""
        rows = ranges(self.node_ptr[indices], self.num_nodes[indices])
        edges = ranges(self.edge_ptr[indices], self.num_edges[indices])
        row_ptr = offsets(self.row_ptr[rows + 1] - self.row_ptr[rows])
        features = None if self.features is None else self.features[rows]
        weights = None if self.weights is None else self.weights[edges]
        return GraphSet(offsets(self.num_nodes[indices]), row_ptr, self.targets[edges], features, weights)

    @property
    def total_nodes(self) -> int:
        return int(self.node_ptr[-1])

    @cached_property
    def num_nodes(self) -> np.ndarray:
        return self.node_ptr[1:] - self.node_ptr[:-1]

    @cached_property
    def edge_ptr(self) -> np.ndarray:
        return self.row_ptr[self.node_ptr]

    @cached_property
    def num_edges(self) -> np.ndarray:
        """The number of ones in each adjacency matrix."""
        return self.edge_ptr[1:] - self.edge_ptr[:-1]

    @cached_property
    def target_sums(self) -> np.ndarray:
        """The sum of each graph's edge targets: a cheap number that tells most graphs apart."""
        sums, has_edges = np.zeros(len(self), dtype=np.int64), self.num_edges > 0
        sums[has_edges] = np.add.reduceat(self.targets, self.edge_ptr[:-1][has_edges], dtype=np.int64)
        return sums

    @cached_property
    def pair_ptr(self) -> np.ndarray:
        return offsets(self.num_nodes**2)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint([self])

    @cached_property
    def digests(self) -> np.ndarray:
        """A digest of each adjacency matrix."""
        rows = np.repeat(ranges(np.zeros(len(self), dtype=np.int64), self.num_nodes), np.diff(self.row_ptr))
        edges = np.stack([rows.astype(np.int32), self.targets], axis=1)
        spans = zip(self.edge_ptr[:-1].tolist(), self.edge_ptr[1:].tolist(), self.num_nodes.tolist(), strict=True)
        digests = [xxhash.xxh3_64_intdigest(edges[first:end].tobytes(), seed=n) for first, end, n in spans]
        return np.array(digests, dtype=np.uint64).view(np.int64)

    def edge_positions(self, edges: EdgeList) -> np.ndarray:
        """Return where each of the edges that this collection was made from lies in ``targets``."""
        stride = self.num_nodes.max(initial=0)
        keys = np.repeat(np.arange(self.total_nodes) * stride, np.diff(self.row_ptr)) + self.targets
        return np.searchsorted(keys, (self.node_ptr[edges.graph] + edges.source) * stride + edges.target)


def _compress(
    edges: EdgeList, node_ptr: np.ndarray, span: tuple[int, int], held: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Return the degrees and the sorted, distinct targets of a range of graphs, given where their edges are held."""
    first, end = node_ptr[list(span)]
    rows = node_ptr.take(edges.graph[held])
    rows += edges.source[held]
    rows -= first
    shape = (int(end - first), int(edges.num_nodes[slice(*span)].max(initial=0)))
    index = np.int32 if shape[0] < 2**31 else np.int64
    coordinates = (rows.astype(index), edges.target[held].astype(index))
    stacked = scipy.sparse.coo_array((np.ones(len(rows), dtype=bool), coordinates), shape=shape).tocsr()
    return np.diff(stacked.indptr), stacked.indices.astype(np.int32, copy=False)


def fingerprint(pieces: Iterable[GraphSet]) -> str:
    """Return a digest of every adjacency matrix, in order. It does not depend on where the pieces end."""
    digests = [xxhash.xxh3_128() for _ in range(3)]
    for piece in pieces:
        degrees = piece.row_ptr[1:] - piece.row_ptr[:-1]
        for digest, array in zip(digests, (piece.num_nodes, degrees, piece.targets), strict=True):
            digest.update(array.data)
    return xxhash.xxh3_128_hexdigest(b"".join(digest.digest() for digest in digests))

"""Flat collections of graphs, their validation, and padded batches."""

from .batching import GraphBatch, Run, map_batches, padded_sizes
from .collection import EdgeList, GraphSet, offsets, ranges
from .conversion import Graphs, as_sequence, has_flat_storage, read_edges, to_data

__all__ = [
    "EdgeList",
    "GraphBatch",
    "GraphSet",
    "Graphs",
    "Run",
    "as_sequence",
    "has_flat_storage",
    "map_batches",
    "offsets",
    "padded_sizes",
    "ranges",
    "read_edges",
    "to_data",
]

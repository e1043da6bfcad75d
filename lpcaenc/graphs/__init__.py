"""Flat collections of graphs, their validation, and padded batches."""

from .batching import GraphBatch, Run, map_batches, padded_sizes
from .collection import EdgeList, GraphSet
from .conversion import Graphs, as_sequence, has_flat_storage, read_edges, to_data
from .source import GraphSource, open_source, source_of

__all__ = [
    "EdgeList",
    "GraphBatch",
    "GraphSet",
    "GraphSource",
    "Graphs",
    "Run",
    "as_sequence",
    "has_flat_storage",
    "map_batches",
    "open_source",
    "padded_sizes",
    "read_edges",
    "source_of",
    "to_data",
]

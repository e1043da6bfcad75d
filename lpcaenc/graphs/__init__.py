"""Flat collections of graphs, their validation, and padded batches."""

from .batches import GraphBatch, padded_sizes
from .collection import EdgeList, GraphSet
from .conversion import Graphs, as_sequence, read_edges, read_x, to_data
from .mapping import Run, map_batches
from .source import GraphSource, Needs, open_source, source_of
from .storage import StoredGraphs

__all__ = [
    "EdgeList",
    "GraphBatch",
    "GraphSet",
    "GraphSource",
    "Graphs",
    "Needs",
    "Run",
    "StoredGraphs",
    "as_sequence",
    "map_batches",
    "open_source",
    "padded_sizes",
    "read_edges",
    "read_x",
    "source_of",
    "to_data",
]

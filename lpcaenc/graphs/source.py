"""A caller's graphs, read a range at a time where holding them twice would cost too much memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import xxhash
from torch_geometric.data import Dataset

from lpcaenc.core.ragged import consecutive_ranges

from .collection import EdgeList, GraphSet, fingerprint
from .conversion import Graphs, as_sequence, has_flat_storage, read_edges, read_features, read_storage, stored_sizes

_EDGES_PER_READ = 2**22


class GraphSource:
    """Checked graphs: a collection in memory."""

    def __init__(self, graphs: GraphSet) -> None:
        self._graphs = graphs
        self.num_nodes = graphs.num_nodes

    @cached_property
    def fingerprint(self) -> str:
        return self._graphs.fingerprint

    @cached_property
    def feature_digest(self) -> str:
        features = self._graphs.features
        assert features is not None
        return f"{features.dtype} {features.shape[1]} {xxhash.xxh3_128_hexdigest(features.tobytes())}"

    def read(self, first: int, end: int) -> GraphSet:
        return self._graphs if end - first == len(self._graphs) else self._graphs.select(np.arange(first, end))


class _StorageSource(GraphSource):
    def __init__(self, dataset: Graphs) -> None:
        self._dataset = dataset
        self.num_nodes, _, self._num_edges = stored_sizes(dataset)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self._pieces())

    def read(self, first: int, end: int) -> GraphSet:
        return GraphSet.from_edges(read_storage(self._dataset, first, end))

    def _pieces(self) -> Iterator[GraphSet]:
        return (self.read(*span) for span in consecutive_ranges(self._num_edges / _EDGES_PER_READ))


def open_source(
    graphs: Graphs,
    in_pieces: bool = False,
    with_features: bool = False,
    check_sizes: Callable[[np.ndarray], None] = lambda num_nodes: None,
) -> GraphSource:
    """Read the graphs now, unless they will be wanted ``in_pieces`` and a large dataset's storage can serve those.

    ``check_sizes`` sees the node counts before any memory is spent on the nodes.
    """
    graphs = as_sequence(graphs)
    if in_pieces and not with_features and has_flat_storage(graphs) and stored_sizes(graphs)[2].sum() > _EDGES_PER_READ:
        check_sizes(stored_sizes(graphs)[0])
        return _StorageSource(graphs)
    if with_features and isinstance(graphs, Dataset) and not has_flat_storage(graphs):
        graphs = list(graphs)  # A transform must run once for both the edges and the features.
    return source_of(read_edges(graphs), graphs if with_features else None, check_sizes)


def source_of(edges: EdgeList, with_x_of: Graphs | None, check_sizes: Callable[[np.ndarray], None]) -> GraphSource:
    check_sizes(edges.num_nodes)
    collection = GraphSet.from_edges(edges)
    if with_x_of is not None:
        collection = replace(collection, features=read_features(with_x_of, collection.num_nodes))
    return GraphSource(collection)

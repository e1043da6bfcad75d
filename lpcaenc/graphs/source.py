"""A caller's graphs, read a range at a time where holding them twice would cost too much memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xxhash

from lpcaenc.core.ragged import consecutive_ranges

from .collection import EdgeList, GraphSet, fingerprint
from .conversion import Graphs, as_sequence, read_edges, read_features, read_storage
from .pyg import is_pyg, storage_of
from .storage import StoredGraphs
from .weights import refuse_dense_weights, summed_weights

_EDGES_PER_READ = 2**22


@dataclass(frozen=True)
class Needs:
    """What some encodings ask of the graphs.

    Attributes:
        features: Whether one reads ``x``.
        weights: Whether one reads the weights.
        on_edges_alone: The name of one that is defined on the edges alone.
        check_sizes: Sees the node counts before any memory is spent on the nodes.
    """

    features: bool = False
    weights: bool = False
    on_edges_alone: str | None = None
    check_sizes: Callable[[np.ndarray], None] = lambda num_nodes: None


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

    @cached_property
    def weight_digest(self) -> str | None:
        weights = self._graphs.weights
        # In float32, as PyG holds them, so that a graph matches its own conversion.
        return None if weights is None else xxhash.xxh3_128_hexdigest(weights.astype(np.float32).data)

    def read(self, first: int = 0, end: int | None = None) -> GraphSet:
        positions = np.arange(len(self.num_nodes))[first:end]
        return self._graphs if len(positions) == len(self._graphs) else self._graphs.select(positions)


class _StorageSource(GraphSource):
    weight_digest = None

    def __init__(self, stored: StoredGraphs) -> None:
        self._stored = stored
        self.num_nodes = stored.num_nodes

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self._pieces())

    def read(self, first: int = 0, end: int | None = None) -> GraphSet:
        return GraphSet.from_edges(read_storage(self._stored[first:end], first))

    def _pieces(self) -> Iterator[GraphSet]:
        return (self.read(*span) for span in consecutive_ranges(self._stored.lengths("edge_index") / _EDGES_PER_READ))


def open_source(graphs: Graphs, needs: Needs, in_pieces: bool = False) -> GraphSource:
    """Read the graphs now, unless they will be wanted ``in_pieces`` and a large dataset's storage can serve those."""
    graphs = as_sequence(graphs)
    if (stored := storage_of(graphs)) is not None:
        is_large = stored.lengths("edge_index").sum() > _EDGES_PER_READ
        if in_pieces and is_large and not needs.features and "edge_weight" not in stored.values:
            needs.check_sizes(stored.num_nodes)
            return _StorageSource(stored)
    elif needs.features and is_pyg(graphs, "Dataset"):
        graphs = list(graphs)  # A transform must run once for both the edges and the features.
    return source_of(read_edges(graphs), graphs, needs)


def source_of(edges: EdgeList, graphs: Graphs, needs: Needs) -> GraphSource:
    """Check the ``edges`` that were read from ``graphs``, and add what else is needed."""
    needs.check_sizes(edges.num_nodes)
    collection = GraphSet.from_edges(edges)
    if needs.on_edges_alone:
        refuse_dense_weights(collection, edges, needs.on_edges_alone)
    if needs.weights:
        collection = replace(collection, weights=summed_weights(collection, edges))
    if needs.features:
        collection = replace(collection, features=read_features(graphs, collection.num_nodes))
    return GraphSource(collection)

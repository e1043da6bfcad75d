"""Read the edges of every kind of graph that users hand in."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
import scipy.sparse
import torch
from torch_geometric.data import Batch, Data, Dataset, HeteroData, InMemoryDataset
from torch_geometric.utils import from_networkx

from .collection import EdgeList, ranges

Graphs: TypeAlias = Dataset | Data | Iterable[Any]

_KINDS = "a PyG Data, a NetworkX graph, a SciPy sparse matrix or a dense array"


def as_sequence(graphs: Graphs) -> Any:
    """Return a dataset or a ``Batch`` as it is, and anything else as a sequence of single graphs."""
    if isinstance(graphs, Dataset | Batch):
        return graphs
    if isinstance(graphs, Data | HeteroData | nx.Graph) or getattr(graphs, "ndim", None) == 2:
        return [graphs]
    if isinstance(graphs, str | bytes | PathLike | Mapping) or not _can_iterate(graphs):
        raise TypeError(f"graphs must be a PyG dataset or a list, each item {_KINDS}; got {type(graphs).__name__}")
    return graphs if isinstance(graphs, Sequence) else list(graphs)


def _can_iterate(graphs: object) -> bool:
    # A torch Subset can only be indexed.
    return isinstance(graphs, Iterable | torch.utils.data.Dataset)


def has_flat_storage(graphs: object) -> bool:
    """Tell whether reading a dataset's storage gives the same graphs as iterating over it."""
    return (
        isinstance(graphs, InMemoryDataset)
        and graphs.transform is None
        and all(getattr(type(graphs), name) is getattr(InMemoryDataset, name) for name in ("get", "__getitem__"))
        and isinstance(graphs._data, Data)
        and graphs.slices is not None
        and "edge_index" in graphs.slices
        and _stored_node_counts(graphs) is not None
    )


def read_edges(graphs: Graphs) -> EdgeList:
    """Return the checked edges of all graphs."""
    graphs = as_sequence(graphs)
    if has_flat_storage(graphs):
        return _read_storage(graphs)
    if isinstance(graphs, Batch):
        return _read_batch(graphs)
    parts = [_read_graph(graph, f"graph {position}") for position, graph in enumerate(graphs)]
    edge_index = np.concatenate([np.empty((2, 0), dtype=np.int64), *(edges for _, edges in parts)], axis=1)
    num_nodes = np.array([count for count, _ in parts], dtype=np.int64)
    return _edge_list(num_nodes, np.array([edges.shape[1] for _, edges in parts], dtype=np.int64), edge_index)


def to_data(graph: Any, name: str) -> Data:
    """Return one graph as PyG ``Data``, with its nodes in the order in which they are encoded."""
    if isinstance(graph, Data):
        return graph
    if isinstance(graph, nx.Graph):
        return from_networkx(graph)
    num_nodes, edge_index = _read_graph(graph, name)
    return Data(edge_index=torch.from_numpy(edge_index), num_nodes=num_nodes)


def _edge_list(num_nodes: np.ndarray, num_edges: np.ndarray, edge_index: np.ndarray) -> EdgeList:
    return EdgeList(num_nodes, np.repeat(np.arange(len(num_nodes)), num_edges), edge_index[0], edge_index[1])


def _stored_node_counts(dataset: InMemoryDataset) -> np.ndarray | None:
    if "_num_nodes" in dataset._data._store.__dict__:
        return np.array(dataset._data._num_nodes, dtype=np.int64)
    for name in ("x", "pos"):
        if name in dataset.slices and isinstance(dataset._data[name], torch.Tensor):
            return np.diff(dataset.slices[name].cpu().numpy())
    return None


def _read_storage(dataset: InMemoryDataset) -> EdgeList:
    num_nodes = _stored_node_counts(dataset)
    assert num_nodes is not None
    edge_index = _checked_edge_index(dataset._data.edge_index, "the dataset")
    edge_ptr = dataset.slices["edge_index"].cpu().numpy()
    num_edges = np.diff(edge_ptr)
    if dataset._indices is not None:
        chosen = np.arange(len(num_nodes))[np.asarray(dataset._indices, dtype=np.int64)]
        num_nodes, num_edges = num_nodes[chosen], num_edges[chosen]
        edge_index = edge_index.take(ranges(edge_ptr[chosen], num_edges), axis=1)
    return _edge_list(num_nodes, num_edges, edge_index)


def _read_batch(batch: Any) -> EdgeList:
    _, edge_index = _read_graph(batch, "the batch")
    node_ptr = batch.ptr.cpu().numpy()
    # The batch may have been changed since collation, so an edge's graph is found from its source.
    # An index beyond the batch falls to the first or last graph, whose range check then names it.
    graph = (np.searchsorted(node_ptr, edge_index[0], side="right") - 1).clip(0, len(node_ptr) - 2)
    if "edge_index" in getattr(batch, "_slice_dict", ()):
        collated = batch._slice_dict["edge_index"].diff().cpu().numpy()
        # As many edges as were collated, but shared out differently: one has strayed into another graph.
        if collated.sum() == len(graph) and (collated != np.bincount(graph, minlength=len(collated))).any():
            graph = np.repeat(np.arange(len(collated)), collated)
    source, target = edge_index - node_ptr[graph]
    return EdgeList(np.diff(node_ptr), graph, source, target)


def _read_graph(graph: Any, name: str) -> tuple[int, np.ndarray]:
    if isinstance(graph, Data):
        return _read_data(graph, name)
    if isinstance(graph, nx.Graph):
        number = {node: position for position, node in enumerate(graph)}
        edges = [(number[node], number[other]) for node, neighbours in graph.adjacency() for other in neighbours]
        return len(number), np.array(edges, dtype=np.int64).reshape(-1, 2).T
    if isinstance(graph, torch.Tensor):
        return _read_matrix(graph.detach().to_dense().cpu().double().numpy(), name)
    if isinstance(graph, np.ndarray) or scipy.sparse.issparse(graph):
        return _read_matrix(graph, name)
    raise TypeError(f"{name} must be {_KINDS}; got {type(graph).__name__}")


def _read_data(data: Data, name: str) -> tuple[int, np.ndarray]:
    edge_index = data.edge_index
    if edge_index is not None:
        edges = _checked_edge_index(edge_index, name)
        return int(data.num_nodes or 0), edges
    if "adj_t" in data or "adj" in data:
        raise ValueError(f"{name} has a sparse adjacency but no edge_index; encode it before ToSparseTensor")
    return int(data.num_nodes or 0), np.empty((2, 0), dtype=np.int64)


def _checked_edge_index(edge_index: Any, name: str) -> np.ndarray:
    edges = edge_index.numpy(force=True) if type(edge_index) is torch.Tensor else _as_array(edge_index)
    if edges.size == 0:
        return np.empty((2, 0), dtype=np.int64)
    if edges.ndim != 2 or len(edges) != 2:
        raise ValueError(f"edge_index of {name} must have shape [2, edges]; got {list(edges.shape)}")
    if edges.dtype.kind not in "iu":
        raise ValueError(f"edge_index of {name} must hold integers; got {edges.dtype}")
    return edges.astype(np.int64, copy=False)


def _as_array(edge_index: Any) -> np.ndarray:
    # PyG's EdgeIndex wraps its tensor, and has no memory of its own to view.
    return edge_index.as_tensor().numpy(force=True) if hasattr(edge_index, "as_tensor") else np.asarray(edge_index)


def _read_matrix(matrix: Any, name: str) -> tuple[int, np.ndarray]:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"the adjacency matrix of {name} must be square; got shape {list(matrix.shape)}")
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"the adjacency matrix of {name} must hold real numbers; got {matrix.dtype}")
    if scipy.sparse.issparse(matrix):
        matrix = matrix.tocoo()
    if np.isnan(matrix.data if scipy.sparse.issparse(matrix) else matrix).any():
        raise ValueError(f"the adjacency matrix of {name} holds NaN")
    return matrix.shape[0], np.array(matrix.nonzero(), dtype=np.int64)

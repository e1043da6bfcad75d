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

from lpcaenc.core.ragged import ranges

from .collection import EdgeList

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
        return read_storage(graphs, 0, len(graphs))
    if isinstance(graphs, Batch):
        return _read_batch(graphs)
    parts = [_read_graph(graph, f"graph {position}") for position, graph in enumerate(graphs)]
    edge_index = np.concatenate([np.empty((2, 0), dtype=np.int64), *(edges for _, edges in parts)], axis=1)
    num_nodes = np.array([count for count, _ in parts], dtype=np.int64)
    return _edge_list(num_nodes, np.array([edges.shape[1] for _, edges in parts], dtype=np.int64), edge_index)


def read_features(graphs: Graphs, num_nodes: np.ndarray) -> np.ndarray:
    """Return the ``x`` of all nodes as int64 or float32 ``[nodes, columns]``, with no columns where there is none."""
    graphs = as_sequence(graphs)
    if has_flat_storage(graphs) and "x" in graphs.slices:
        parts = [graphs._data.x[ranges(graphs.slices["x"].cpu().numpy()[list(graphs.indices())], num_nodes)]]
    else:
        parts = [getattr(graph, "x", None) for graph in ([graphs] if isinstance(graphs, Batch) else graphs)]
    if all(part is None for part in parts):
        return np.empty((num_nodes.sum(), 0), dtype=np.float32)
    if any(part is None for part in parts) or len({part.shape[1:] for part in parts}) > 1:
        raise ValueError("either all graphs must have an x, with the same columns, or none")
    values = torch.cat(parts).detach().cpu()
    if len(values) != num_nodes.sum() or not values.isfinite().all():
        raise ValueError("x must have a row of finite numbers for each node")
    values = values.float() if values.is_floating_point() else values.long()
    return (values[:, None] if values.dim() == 1 else values.flatten(1)).contiguous().numpy()


def to_data(graph: Any, name: str) -> Data:
    """Return one graph as PyG ``Data``, with its nodes in the order in which they are encoded."""
    if isinstance(graph, Data):
        return graph
    if isinstance(graph, nx.Graph):
        return from_networkx(graph)
    num_nodes, edge_index = _read_graph(graph, name)
    return Data(edge_index=torch.from_numpy(edge_index), num_nodes=num_nodes)


def _edge_list(num_nodes: np.ndarray, num_edges: np.ndarray, edge_index: np.ndarray, first: int = 0) -> EdgeList:
    return EdgeList(num_nodes, np.repeat(np.arange(len(num_nodes)), num_edges), edge_index[0], edge_index[1], first)


def _stored_node_counts(dataset: InMemoryDataset) -> np.ndarray | None:
    if "_num_nodes" in dataset._data._store.__dict__:
        return np.array(dataset._data._num_nodes, dtype=np.int64)
    for name in ("x", "pos"):
        if name in dataset.slices and isinstance(dataset._data[name], torch.Tensor):
            return np.diff(dataset.slices[name].cpu().numpy())
    return None


def stored_sizes(dataset: InMemoryDataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the node count, first stored edge and edge count of each graph that the dataset selects."""
    num_nodes = _stored_node_counts(dataset)
    assert num_nodes is not None
    edge_ptr = dataset.slices["edge_index"].cpu().numpy()
    chosen = slice(None) if dataset._indices is None else np.asarray(dataset._indices, dtype=np.int64)
    return num_nodes[chosen], edge_ptr[:-1][chosen], np.diff(edge_ptr)[chosen]


def read_storage(dataset: InMemoryDataset, first: int, end: int) -> EdgeList:
    """Return the edges of a range of graphs from a dataset with flat storage."""
    num_nodes, starts, num_edges = (sizes[first:end] for sizes in stored_sizes(dataset))
    edge_index = dataset._data.edge_index
    if dataset._indices is None and end > first:
        edge_index = edge_index[..., starts[0] : starts[-1] + num_edges[-1]]
    else:
        edge_index = edge_index[..., torch.from_numpy(ranges(starts, num_edges))]
    return _edge_list(num_nodes, num_edges, _checked_edge_index(edge_index, "the dataset"), first)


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

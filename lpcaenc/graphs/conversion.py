"""Read the edges of every kind of graph that users hand in."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch

from .collection import EdgeList
from .pyg import collated_edge_counts, is_pyg, storage_of
from .storage import StoredGraphs

#: A PyG dataset, ``Batch`` or ``Data``, or any iterable of single graphs.
type Graphs = Any

_KINDS = "a PyG Data, a NetworkX graph, a SciPy sparse matrix or a dense array"


class _Graph(NamedTuple):
    num_nodes: int
    edge_index: np.ndarray
    weights: np.ndarray | None = None


def as_sequence(graphs: Graphs) -> Any:
    """Return a dataset or a ``Batch`` as it is, and anything else as a sequence of single graphs."""
    if isinstance(graphs, StoredGraphs) or is_pyg(graphs, "Dataset", "Batch"):
        return graphs
    if is_pyg(graphs, "Data", "HeteroData") or _is_networkx(graphs) or getattr(graphs, "ndim", None) == 2:
        return [graphs]
    if isinstance(graphs, str | bytes | PathLike | Mapping) or not _can_iterate(graphs):
        raise TypeError(f"graphs must be a PyG dataset or a list, each item {_KINDS}; got {type(graphs).__name__}")
    return graphs if isinstance(graphs, Sequence) else list(graphs)


def _can_iterate(graphs: object) -> bool:
    # A torch Subset can only be indexed.
    return isinstance(graphs, Iterable | torch.utils.data.Dataset)


def _is_networkx(graph: object) -> bool:
    return "networkx" in sys.modules and isinstance(graph, sys.modules["networkx"].Graph)


def read_edges(graphs: Graphs) -> EdgeList:
    """Return the checked edges of all graphs."""
    graphs = as_sequence(graphs)
    if (stored := storage_of(graphs)) is not None:
        return read_storage(stored)
    if is_pyg(graphs, "Batch"):
        return _read_batch(graphs)
    parts = [_read_graph(graph, f"graph {position}") for position, graph in enumerate(graphs)]
    edge_index = np.concatenate([np.empty((2, 0), dtype=np.int64), *(part.edge_index for part in parts)], axis=1)
    num_nodes = np.array([part.num_nodes for part in parts], dtype=np.int64)
    num_edges = np.array([part.edge_index.shape[1] for part in parts], dtype=np.int64)
    weights = None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate([np.ones(p.edge_index.shape[1]) if p.weights is None else p.weights for p in parts])
    return EdgeList(num_nodes, np.repeat(np.arange(len(parts)), num_edges), edge_index[0], edge_index[1], weights)


def read_storage(stored: StoredGraphs, first_graph: int = 0) -> EdgeList:
    source, target = _checked_edge_index(stored.gather("edge_index"), "the dataset")
    graph = np.repeat(np.arange(len(stored)), stored.lengths("edge_index"))
    weights = _as_weights(stored.gather("edge_weight"), len(graph)) if "edge_weight" in stored.values else None
    return EdgeList(stored.num_nodes, graph, source, target, weights, first_graph)


def read_x(graphs: Graphs) -> torch.Tensor | None:
    """Return the ``x`` of all nodes as a matrix on the CPU, if the graphs have one."""
    graphs = as_sequence(graphs)
    parts: list[Any]
    if (stored := storage_of(graphs)) is not None:
        parts = [stored.gather("x")] if "x" in stored.values else []
    else:
        parts = [getattr(graph, "x", None) for graph in ([graphs] if is_pyg(graphs, "Batch") else graphs)]
    if all(part is None for part in parts):
        return None
    if any(part is None for part in parts) or len({part.shape[1:] for part in parts}) > 1:
        raise ValueError("either all graphs must have an x, with the same columns, or none")
    values = torch.cat(parts).detach().cpu()
    return values[:, None] if values.dim() == 1 else values.flatten(1)


def read_features(graphs: Graphs, num_nodes: np.ndarray) -> np.ndarray:
    """Return the ``x`` of all nodes as int64 or float32 ``[nodes, columns]``, with no columns where there is none."""
    if (values := read_x(graphs)) is None:
        return np.empty((num_nodes.sum(), 0), dtype=np.float32)
    if len(values) != num_nodes.sum() or not values.isfinite().all():
        raise ValueError("x must have a row of finite numbers for each node")
    return (values.float() if values.is_floating_point() else values.long()).contiguous().numpy()


def to_data(graph: Any, name: str) -> Any:
    """Return one graph as PyG ``Data``, with its nodes in the order in which they are encoded."""
    from torch_geometric.data import Data
    from torch_geometric.utils import from_networkx

    if isinstance(graph, Data):
        return graph
    num_nodes, edge_index, weights = _read_graph(graph, name)
    data = Data(edge_index=torch.from_numpy(edge_index), num_nodes=num_nodes)
    if _is_networkx(graph):
        data = from_networkx(_with_all_attributes(graph))
    if weights is not None:
        data.edge_weight = torch.from_numpy(weights).float()
    return data


def _with_all_attributes(graph: Any) -> Any:
    """Return a directed copy in which a missing number is NaN, a missing weight 1, and anything else ``None``."""
    graph = graph.to_directed(as_view=True).copy()
    for records in ([one for _, one in graph.nodes(data=True)], [one for *_, one in graph.edges(data=True)]):
        for key, example in {key: value for record in records for key, value in record.items()}.items():
            if lacking := [record for record in records if key not in record]:
                is_numeric = np.asarray(example).dtype.kind in "biuf"
                filler = np.full(np.shape(example), 1 if key == "weight" else np.nan).tolist() if is_numeric else None
                for record in lacking:
                    record[key] = torch.tensor(filler) if isinstance(example, torch.Tensor) else filler
    return graph


def _as_weights(values: Any, count: int) -> np.ndarray | None:
    """What is not one number for each edge becomes NaN, so that only an encoding that reads the weights objects."""
    if values is None:
        return None
    try:
        weights = np.asarray(values.detach().cpu().double() if torch.is_tensor(values) else values, dtype=np.float64)
        return weights.reshape(count)
    except (TypeError, ValueError):
        return np.full(count, np.nan)


def _read_batch(batch: Any) -> EdgeList:
    _, edge_index, weights = _read_graph(batch, "the batch")
    node_ptr = batch.ptr.cpu().numpy()
    # The batch may have been changed since collation, so an edge's graph is found from its source.
    # An index beyond the batch falls to the first or last graph, whose range check then names it.
    graph = (np.searchsorted(node_ptr, edge_index[0], side="right") - 1).clip(0, len(node_ptr) - 2)
    collated = collated_edge_counts(batch)
    # As many edges as were collated, but shared out differently: one has strayed into another graph.
    is_whole = collated is not None and collated.sum() == len(graph)
    if collated is not None and is_whole and (collated != np.bincount(graph, minlength=len(collated))).any():
        graph = np.repeat(np.arange(len(collated)), collated)
    source, target = edge_index - node_ptr[graph]
    return EdgeList(np.diff(node_ptr), graph, source, target, weights)


def _read_graph(graph: Any, name: str) -> _Graph:
    if is_pyg(graph, "Data"):
        return _read_data(graph, name)
    if _is_networkx(graph):
        return _read_networkx(graph)
    if isinstance(graph, torch.Tensor):
        return _read_matrix(graph.detach().to_dense().cpu().double().numpy(), name)
    if isinstance(graph, np.ndarray) or scipy.sparse.issparse(graph):
        return _read_matrix(graph, name)
    raise TypeError(f"{name} must be {_KINDS}; got {type(graph).__name__}")


def _read_networkx(graph: Any) -> _Graph:
    number = {node: position for position, node in enumerate(graph)}
    links = [(node, other, link) for node, neighbours in graph.adjacency() for other, link in neighbours.items()]
    if graph.is_multigraph():
        links = [(node, other, link) for node, other, parallel in links for link in parallel.values()]
    edge_index = np.array([(number[node], number[other]) for node, other, _ in links], dtype=np.int64).reshape(-1, 2).T
    is_weighted = any("weight" in link for *_, link in links)
    weights = _as_weights([link.get("weight", 1) for *_, link in links], len(links)) if is_weighted else None
    return _Graph(len(number), edge_index, weights)


def _read_data(data: Any, name: str) -> _Graph:
    edge_index = data.edge_index
    if edge_index is not None:
        edges = _checked_edge_index(edge_index, name)
        return _Graph(int(data.num_nodes or 0), edges, _as_weights(data.edge_weight, edges.shape[1]))
    if "adj_t" in data or "adj" in data:
        raise ValueError(f"{name} has a sparse adjacency but no edge_index; encode it before ToSparseTensor")
    return _Graph(int(data.num_nodes or 0), np.empty((2, 0), dtype=np.int64))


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


def _read_matrix(matrix: Any, name: str) -> _Graph:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"the adjacency matrix of {name} must be square; got shape {list(matrix.shape)}")
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"the adjacency matrix of {name} must hold real numbers; got {matrix.dtype}")
    if scipy.sparse.issparse(matrix):
        matrix = matrix.tocoo()
    if np.isnan(matrix.data if scipy.sparse.issparse(matrix) else matrix).any():
        raise ValueError(f"the adjacency matrix of {name} holds NaN")
    edge_index = np.array(matrix.nonzero(), dtype=np.int64)
    weights = matrix.data[matrix.data != 0] if scipy.sparse.issparse(matrix) else np.asarray(matrix)[*edge_index]
    return _Graph(matrix.shape[0], edge_index, None if (weights == 1).all() else weights.astype(np.float64))

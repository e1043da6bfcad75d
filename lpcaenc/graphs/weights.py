"""The rules for edge weights."""

import numpy as np

from .collection import EdgeList, GraphSet

# Small graphs, such as a triangle, are often complete by nature.
_LEAST_DENSE_NODES = 5
_DENSE_SHARE = 0.9


def summed_weights(graphs: GraphSet, edges: EdgeList) -> np.ndarray | None:
    """Return the weight of each of the collection's edges, where those of a repeated edge add up."""
    if edges.weights is None:
        return None
    if (is_bad := ~(np.isfinite(edges.weights) & (edges.weights >= 0))).any():
        edge = is_bad.argmax()
        raise ValueError(
            f"the weights of graph {edges.first_graph + edges.graph[edge]} must be one finite number ≥ 0 for each "
            f"edge, but the edge {edges.source[edge]} → {edges.target[edge]} has {edges.weights[edge]:g}; "
            "weighted=False ignores them"
        )
    weights = np.bincount(graphs.edge_positions(edges), edges.weights, minlength=len(graphs.targets))
    return None if (weights == 1).all() else weights


def refuse_dense_weights(graphs: GraphSet, edges: EdgeList, reader: str) -> None:
    """Refuse a graph whose structure lies in its weights, since ``reader`` sees only which edges there are."""
    if edges.weights is None:
        return
    n = graphs.num_nodes
    is_dense = (n >= _LEAST_DENSE_NODES) & (graphs.num_edges >= _DENSE_SHARE * n * (n - 1))
    links = is_dense[edges.graph] & (edges.source != edges.target)
    owner, weights = edges.graph[links], edges.weights[links]
    example = np.zeros(len(n))
    example[owner] = weights
    if (differs := weights != example[owner]).any():
        raise ValueError(
            f"graph {edges.first_graph + owner[differs.argmax()]} is a dense weighted matrix, and {reader} would see a "
            "complete graph, as it ignores weights; threshold the matrix first, for example with matrix > 0.5"
        )

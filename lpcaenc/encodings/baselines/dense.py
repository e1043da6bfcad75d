"""Node features that are a function of a batch of dense adjacency matrices."""

from collections.abc import Callable

import numpy as np
import torch

from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

LAPLACIANS = ("symmetric", "random_walk", "unnormalized")


def dense_node_features(
    graphs: GraphSet,
    run: Run,
    function: Callable[[torch.Tensor], torch.Tensor],
    *,
    width: int,
    matrices: int,
    pad: bool = True,
    workspace: int = 0,
) -> np.ndarray:
    """Apply ``function`` to all graphs, and return ``[nodes, width]``.

    Args:
        graphs: The collection.
        run: Gives the device and the memory budget.
        function: Maps float64 adjacency matrices ``[graphs, size, size]`` to ``[graphs, size, width]``.
        width: The number of features.
        matrices: How many n × n matrices ``function`` holds at once for each graph.
        pad: If false, ``function`` sees no padding.
        workspace: The bytes that it takes for each graph besides.
    """
    nodes = np.empty((graphs.total_nodes, width), dtype=np.float32)

    def work(batch: GraphBatch) -> None:
        batch.write_nodes(nodes, function(batch.weighted_adjacency(run.device, torch.float64)).float())

    def bytes_per_graph(size: int) -> int:
        return 8 * size * (matrices * size + 3 * width) + workspace

    map_batches(graphs, work, run, bytes_per_graph=bytes_per_graph, pad=pad, threads=run.threads)
    return nodes


def symmetrised(adjacency: torch.Tensor) -> torch.Tensor:
    """Return the adjacency matrices with every edge in both directions, at the larger of its two weights."""
    return torch.maximum(adjacency, adjacency.mT)


def inverse_degrees(adjacency: torch.Tensor) -> torch.Tensor:
    degrees = adjacency.sum(dim=2)
    return degrees.where(degrees > 0, 1).reciprocal_()


def laplacian(adjacency: torch.Tensor, kind: str) -> torch.Tensor:
    """Return one of the ``LAPLACIANS``. The normalised ones have a 1 on the diagonal at an isolated node."""
    degrees = adjacency.sum(dim=2)
    if kind == "unnormalized":
        return torch.diag_embed(degrees).sub_(adjacency)
    inverse = inverse_degrees(adjacency)
    scale = inverse[:, :, None] if kind == "random_walk" else inverse.sqrt_()[:, :, None] * inverse[:, None]
    return torch.diag_embed(torch.ones_like(degrees)).sub_(adjacency * scale)

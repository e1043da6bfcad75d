"""The simple paths of many graphs, enumerated a length at a time in pieces of bounded size."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from lpcaenc.core.ragged import consecutive_ranges
from lpcaenc.graphs import GraphSet

#: A graph with more paths than this is refused.
MOST_PATHS = 20_000_000
_PIECE = 2**15

# From the state of each path, the number of its next node, and that node: the state of the longer path.
Extend = Callable[[torch.Tensor, int, torch.Tensor], torch.Tensor]


def simple_paths(
    graphs: GraphSet, most_nodes: int, start: torch.Tensor, extend: Extend
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Yield every path of 1 to ``most_nodes`` distinct nodes once, as pieces ``[paths, nodes]`` with a state per path.

    Nodes are numbered through the whole collection. ``start`` holds the state of each one-node path.
    """
    device = start.device
    graph_of = np.repeat(np.arange(len(graphs)), graphs.num_nodes)
    row_ptr = torch.from_numpy(graphs.row_ptr).to(device)
    targets = torch.from_numpy(graphs.targets + np.repeat(graphs.node_ptr[:-1], graphs.num_edges)).to(device)
    counts = np.zeros(len(graphs), dtype=np.int64)

    def visit(paths: torch.Tensor, state: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        yield paths, state
        if paths.shape[1] == most_nodes:
            return
        firsts = row_ptr[paths[:, -1]]
        degrees = row_ptr[paths[:, -1] + 1] - firsts
        # Counted before they are built, with those that step back, so that a dense graph is refused early.
        np.add.at(counts, graph_of[paths[:, 0].numpy(force=True)], degrees.numpy(force=True))
        if counts.max() > MOST_PATHS:
            graph = counts.argmax()
            raise ValueError(
                f"a graph with {graphs.num_nodes[graph]} nodes and {graphs.num_edges[graph]} edges has more than "
                f"{MOST_PATHS:,} paths of up to {most_nodes} nodes; lower path_size"
            )
        for first, end in consecutive_ranges(degrees.numpy(force=True) / _PIECE):
            fan = degrees[first:end]
            parents = torch.arange(first, end, device=device).repeat_interleave(fan)
            shifts = (firsts[first:end] - (fan.cumsum(0) - fan)).repeat_interleave(fan)
            nodes, before = targets[torch.arange(len(parents), device=device) + shifts], paths.index_select(0, parents)
            fresh = (before != nodes[:, None]).all(1).nonzero().flatten()
            if len(fresh):
                longer = torch.cat([before.index_select(0, fresh), nodes[fresh, None]], dim=1)
                yield from visit(longer, extend(state.index_select(0, parents[fresh]), paths.shape[1], nodes[fresh]))

    for first in range(0, graphs.total_nodes, _PIECE):
        nodes = torch.arange(first, min(first + _PIECE, graphs.total_nodes), device=device)
        yield from visit(nodes[:, None], start[first : first + _PIECE])

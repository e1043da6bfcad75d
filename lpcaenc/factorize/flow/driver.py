"""Runs the flow over a collection, fused where that is faster."""

import numpy as np
import torch
from torch import Tensor

from lpcaenc.core.transfers import download
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from . import dense
from .definition import Flow

# Larger graphs outgrow the caches, and gain more from PyTorch's products on several cores.
_MOST_FUSED_NODES = 1024


def flow_features(graphs: GraphSet, flow: Flow, run: Run) -> tuple[np.ndarray, np.ndarray, str]:
    """Return the float32 features of the nodes, the float16 ones of all pairs or the edges, and the back end."""
    link_ptr = graphs.pair_ptr if flow.all_pairs else graphs.edge_ptr
    nodes = np.empty((graphs.total_nodes, flow.width), dtype=np.float32)
    links = np.empty((link_ptr[-1], flow.channels), dtype=np.float16)
    most_fused = 0 if not run.may_fuse else _MOST_FUSED_NODES if run.backend == "auto" else np.inf

    def work(batch: GraphBatch) -> None:
        if batch.size <= most_fused:
            _write_fused(batch, flow, link_ptr, nodes, links)
            return
        of_nodes, of_links = download(*dense.dense_features(batch, flow, run.device))
        batch.write_nodes(nodes, of_nodes)
        if flow.all_pairs:
            batch.write_pairs(links, of_links)
        else:
            links[batch.edge_rows] = of_links

    def bytes_per_graph(size: int) -> int:
        # The kernel's scratch serves one graph after another, so only what it writes grows with the batch.
        return 2 * flow.channels * size * size if size <= most_fused else dense_bytes(flow, size)

    map_batches(graphs, work, run, bytes_per_graph=bytes_per_graph, threads=run.threads)
    is_fused = graphs.num_nodes <= most_fused
    used = {"numba": run.may_fuse and is_fused.any(), "torch": not (run.may_fuse and is_fused.all())}
    return nodes, links, "+".join(name for name in used if used[name]) or "numba"


def flow_pairs(graphs: GraphSet, flow: Flow, run: Run) -> Tensor:
    """Return the float16 features of all pairs, ``[Σ n², channels]``, computed on the device and left there."""
    if run.device.type == "cpu":
        return torch.from_numpy(flow_features(graphs, flow, run)[1])
    return dense_pairs(graphs, flow, run)


def dense_pairs(graphs: GraphSet, flow: Flow, run: Run) -> Tensor:
    total = int(graphs.pair_ptr[-1])
    pairs = torch.empty(total + 1, flow.channels, dtype=torch.float16, device=run.device)

    def work(batch: GraphBatch) -> None:
        batch.place_pairs(pairs, dense.dense_features(batch, flow, run.device)[1])

    map_batches(graphs, work, run, bytes_per_graph=lambda size: dense_bytes(flow, size))
    return pairs[:total]


def dense_bytes(flow: Flow, size: int) -> int:
    return (4 * dense.MATRICES + 2 * flow.channels * flow.all_pairs) * size * size


def _write_fused(batch: GraphBatch, flow: Flow, link_ptr: np.ndarray, nodes: np.ndarray, links: np.ndarray) -> None:
    from lpcaenc.core.simd.vectors import aligned_zeros  # importing Numba is slow

    from .kernel import scratch_size, write_features

    write_features(
        *batch.rows, flow.biases_and_gammas(batch), np.array(flow.snapshots, dtype=np.int64), flow.momentum,
        flow.resistance, flow.all_pairs, link_ptr, nodes, links.view(np.float32),
        aligned_zeros(scratch_size(batch.size, flow.channels)), np.empty(2 * batch.size**2 * flow.resistance),
    )  # fmt: skip

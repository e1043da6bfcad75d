"""How the distance between two nodes' encodings follows the difference between their neighbourhoods."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
import pandas as pd
import torch

from lpcaenc.api import counting, plan_run
from lpcaenc.core.devices import full_precision
from lpcaenc.factorize.tiles import neighbour_tiles
from lpcaenc.graphs import GraphBatch, Graphs, as_sequence, map_batches, read_edges
from lpcaenc.results import EncodingResult
from lpcaenc.results.attachment import checked_graphs

# Ranks are taken from a histogram whose bins are the leading bits of a float32: 64 bins to an octave.
_DROPPED_BITS = 17
_SMALLEST, _LARGEST = 2.0**-20, 2.0**30


@dataclass(frozen=True)
class Similarity:
    """Encoding similarity over all pairs of distinct nodes within a graph, each pair counted once.

    Attributes:
        curve: For each neighbourhood ``distance`` d_ij = |N(i) △ N(j)|, the ``count`` of pairs, and the ``mean`` and
            ``std`` of ‖e_i − e_j‖.
        correlation: Spearman's correlation of d_ij with ‖e_i − e_j‖, where values within about 1 % tie. NaN if either
            is constant.
    """

    curve: pd.DataFrame
    correlation: float


def encoding_similarity(
    graphs: Graphs, result: EncodingResult, *, device: str | torch.device = "auto", progress: bool = False
) -> Similarity:
    """Measure the node features of ``result`` on the graphs that it was computed from, a batch at a time."""
    graphs = as_sequence(graphs)
    collection = checked_graphs(result, graphs, read_edges(graphs))
    distances = 2 * int(np.diff(collection.row_ptr).max(initial=0)) + 1
    run, nodes = plan_run(device, "auto", 0, None), result.features.nodes
    _, row_of = _bins(torch.arange(distances, device=run.device)).unique(return_inverse=True)
    columns = int(_bins(torch.tensor(_LARGEST))) + 1
    moments = torch.zeros(3, distances, dtype=torch.float64, device=run.device)
    histogram = torch.zeros(int(row_of[-1]) + 1, columns, dtype=torch.long, device=run.device)
    lock = Lock()

    def work(batch: GraphBatch) -> None:
        encodings, mask = batch.read_nodes(nodes, run.device).double(), batch.mask(run.device)
        encodings -= encodings[:, :1].clone()  # a common offset would only cost precision
        squares, position = encodings.square().sum(2), torch.arange(batch.size, device=run.device)
        # Kept apart until the end, because a batch that runs out of memory comes back in halves.
        own_moments, own_histogram = torch.zeros_like(moments), torch.zeros_like(histogram)
        for part, rows, _, shared, degrees in neighbour_tiles(batch, run.device):
            assert shared is not None
            pairs = (mask[part, None] & (position[rows, None] < position)).flatten().nonzero().flatten()
            apart = shared.mul_(-2).add_(degrees[:, rows, None]).add_(degrees[:, None]).take(pairs).long()
            square = torch.baddbmm(squares[part, rows, None], encodings[part, rows], encodings[part].mT, alpha=-2)
            square = square.add_(squares[part, None]).take(pairs).clamp_(min=0)
            length = square.sqrt()
            for total, weights in zip(own_moments, (None, length, square), strict=True):
                total += apart.bincount(weights, minlength=distances)
            cells = row_of.take(apart).mul_(columns).add_(_bins(length))
            own_histogram += cells.bincount(minlength=histogram.numel()).view_as(histogram)
            batch.report((rows.stop or 0) / batch.size)
        with lock:
            moments.add_(own_moments)
            histogram.add_(own_histogram)

    with counting(run, len(collection), "similarity", progress) as counted, full_precision(run.device):
        map_batches(collection, work, counted, bytes_per_graph=lambda n: 48 * n * n, threads=run.threads)
    return Similarity(_curve(*moments.numpy(force=True)), _spearman(histogram.numpy(force=True)))


def _bins(values: torch.Tensor) -> torch.Tensor:
    leading = values.float().clamp(_SMALLEST, _LARGEST).view(torch.int32) >> _DROPPED_BITS
    return leading - (int(np.float32(_SMALLEST).view(np.int32)) >> _DROPPED_BITS)


def _curve(counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> pd.DataFrame:
    seen = np.flatnonzero(counts)
    mean = sums[seen] / counts[seen]
    deviation = np.sqrt(np.maximum(squares[seen] / counts[seen] - mean**2, 0))
    return pd.DataFrame({"distance": seen, "count": counts[seen].astype(np.int64), "mean": mean, "std": deviation})


def _spearman(histogram: np.ndarray) -> float:
    margins = [histogram.sum(axis, dtype=np.float64) for axis in (1, 0)]
    ranks = [counts.cumsum() - counts / 2 - counts.sum() / 2 for counts in margins]  # mean ranks, centred
    spread = np.sqrt((margins[0] @ ranks[0] ** 2) * (margins[1] @ ranks[1] ** 2))
    return float(ranks[0] @ histogram @ ranks[1] / spread) if spread else float("nan")

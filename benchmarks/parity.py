"""Awkward batches on which a fused kernel must take the same steps as PyTorch."""

import numpy as np

from lpcaenc.factorize.backends.selection import backend_class, trial_steps
from lpcaenc.factorize.problem import Problem
from lpcaenc.graphs import GraphBatch, GraphSet, read_edges

SIZES = (1, 17, 33, 444)
RANKS = (1, 3, 12, 32)
TOLERANCE = 1e-4


def mixed_batch(sizes, size=None):
    """A graph of each size in one batch: directed with self-loops, and undirected, by turns."""
    rng = np.random.default_rng(0)
    directed = [rng.random((n, n)) < min(0.5, 4 / n) for n in sizes]
    graphs = GraphSet.from_edges(read_edges([a | a.T if position % 2 else a for position, a in enumerate(directed)]))
    return GraphBatch(graphs, np.arange(len(sizes)), size or max(sizes) + 3)


def deviation(backend, device, sizes, rank, gamma, steps=5, reach=None, size=None):
    """Return the largest difference from PyTorch in the state and the report, relative to a value's size or 1.

    With a ``reach``, which may be infinite, the steps are Adam's. Without one they are those of the descent.
    ``size`` is the padded size, which picks the form of the Triton kernel.
    """
    problem, batch = Problem(rank, gamma, bound=1.0, margin=None if reach is None else 1.0), mixed_batch(sizes, size)
    (state, report), (expected_state, expected_report) = (
        trial_steps(backend_class(name)(problem, device), batch, steps, reach or np.inf) for name in (backend, "torch")
    )
    # Gradients are sums with cancellation, so each part of the state is measured against its largest entry.
    scale = np.maximum(np.abs(expected_state).max(axis=(1, 2), keepdims=True), 1)
    differences = (state - expected_state) / scale, (report - expected_report) / np.maximum(np.abs(expected_report), 1)
    return np.max([np.abs(difference).max() for difference in differences])

"""Speed on other kinds of graph, at unusual ranks: ``python -m benchmarks.inputs``.

``auto`` is timed beside the PyTorch back end and beside SciPy, which for LPCA stops at the margin as we do. SciPy is
credited with all the cores.
"""

import argparse
import warnings
from functools import partial
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from lpcaenc import LPCA, ConvergenceWarning, LPCASim, encode
from lpcaenc.datasets import load_dataset

from . import RESULTS, scipy_baseline
from .common import best_time, hardware, publish, spanning_positions
from .workloads import dense_adjacency

GRAPHS, GAMMA = 16, 0.5
# The rank, and a graph for each seed.
FAMILIES = {
    "social, 60 nodes": (11, lambda seed: nx.relaxed_caveman_graph(6, 10, 0.15, seed=seed)),
    "scale-free, 300 nodes": (13, lambda seed: nx.barabasi_albert_graph(300, 2, seed=seed)),
    "dense, 80 nodes": (48, lambda seed: nx.gnp_random_graph(80, 0.5, seed=seed)),
    "directed, 120 nodes": (17, lambda seed: nx.gnp_random_graph(120, 0.03, seed=seed, directed=True)),
    "trees, 12 nodes": (5, lambda seed: nx.random_labeled_tree(12, seed=seed)),
}


def draw_inputs(data_dir):
    for name, (rank, build) in FAMILIES.items():
        yield name, rank, [nx.to_numpy_array(build(seed)) for seed in range(GRAPHS)]
    proteins = load_dataset("proteins", data_dir).graphs
    yield "PROTEINS", 10, [dense_adjacency(graph) for graph in proteins[spanning_positions(proteins, GRAPHS)]]


def compare(name, rank, graphs, gamma):
    encoding, cores = LPCASim(rank, gamma) if gamma else LPCA(rank), torch.get_num_threads()
    fit = partial(scipy_baseline.fit, rank=rank, gamma=gamma, margin=None if gamma else 1.0)
    with threadpool_limits(1):
        scipy_seconds, fits = best_time(lambda: [fit(graph) for graph in graphs], 1)
    (seconds, result), (torch_seconds, _) = (
        best_time(partial(encode, graphs, encoding, device="cpu", backend=backend), repeats)
        for backend, repeats in (("auto", 5), ("torch", 2))
    )
    row = {"graphs": name, "k": rank, "method": type(encoding).__name__, "ms_per_graph": 1e3 * seconds / len(graphs)}
    row |= {"against_scipy": scipy_seconds / cores / seconds, "against_torch": torch_seconds / seconds}
    if gamma:
        excess = 100 * (result.stats["objective"] / [fit.objective for fit in fits] - 1)
        return row | {"mean_excess_percent": excess.mean(), "max_excess_percent": excess.max()}
    at_margin = np.sum([fit.least_margin >= 1 for fit in fits])
    return row | {"at_margin": result.stats["converged"].sum(), "scipy_at_margin": at_margin}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default="data")
    warnings.simplefilter("ignore", ConvergenceWarning)
    rows = [compare(*case, gamma) for case, gamma in product(draw_inputs(parser.parse_args().data_dir), (0.0, GAMMA))]
    publish(pd.DataFrame(rows), RESULTS / "inputs.csv", cores=torch.get_num_threads(), hardware=hardware())


if __name__ == "__main__":
    main()

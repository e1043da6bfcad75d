"""How far LPCAInv's features move between seeds and under relabelling: ``python -m benchmarks.invariance``."""

import argparse

import numpy as np
import pandas as pd

from lpcaenc import LPCAInv, encode
from lpcaenc.datasets import load_dataset

from . import RESULTS
from .common import publish, spanning_positions
from .workloads import dense_adjacency

# Features vanish on some graphs, so a difference is never compared with less than this in each entry.
FLOOR = 0.05
SAMPLE = 100


def relative_difference(one, other):
    return float((one - other).norm() / max(other.norm(), FLOOR * max(other.numel(), 1) ** 0.5))


def compare(name, data_dir):
    dataset = load_dataset(name, data_dir)
    chosen = dataset.splits["test"] if name == "zinc" else spanning_positions(dataset.graphs, SAMPLE)
    graphs = [dense_adjacency(graph) for graph in dataset.graphs[chosen]]
    first, random = encode(graphs, LPCAInv()), np.random.default_rng(0)
    for change, seed, arrange in (("seed", 1, np.arange), ("relabelling", 0, random.permutation)):
        orders = [arrange(len(graph)) for graph in graphs]
        second = encode(
            [graph[order][:, order] for graph, order in zip(graphs, orders, strict=True)], LPCAInv(), seed=seed
        )
        nodes = [relative_difference(first[i][order], second[i]) for i, order in enumerate(orders)]
        pairs = [
            relative_difference(first.pairs(i)[order][:, order], second.pairs(i)) for i, order in enumerate(orders)
        ]
        row = {"dataset": name, "graphs": len(graphs), "most_nodes": first.num_nodes.max(), "change": change}
        yield row | {"worst_nodes_percent": 100 * max(nodes), "worst_pairs_percent": 100 * max(pairs)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default="data")
    folder = parser.parse_args().data_dir
    rows = [row for name in ("zinc", "peptides_func", "cifar10", "proteins") for row in compare(name, folder)]
    publish(pd.DataFrame(rows), RESULTS / "invariance.csv")

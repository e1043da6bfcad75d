"""The three datasets with their settings, and generated stand-ins for a machine that lacks the data."""

from collections.abc import Callable
from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from scipy.spatial import KDTree
from torch_geometric.data import Data

from lpcaenc.datasets import load_dataset
from lpcaenc.datasets.storage import FlatStorage

# A generated dataset repeats this many different graphs.
DISTINCT_GRAPHS = 500


def molecule_like(n, rng):
    """A branching chain with degrees up to 4, closed into six-rings here and there."""
    parents, degrees, edges = [0], np.zeros(n, dtype=int), []
    for node in range(1, n):
        recent = [other for other in range(node - 1, -1, -1) if degrees[other] < 3][:3] or [node - 1]
        parents.append(recent[0] if rng.random() < 0.7 else rng.choice(recent))
        ancestor = node
        for _ in range(5):
            ancestor = parents[ancestor]
        closes_ring = rng.random() < 0.1 and degrees[ancestor] < 4 and ancestor != parents[node]
        for other in [parents[node], ancestor][: 1 + closes_ring]:
            edges += [(node, other), (other, node)]
            degrees[[node, other]] += 1
    return np.array(edges).T


def nearest_neighbours(n, rng):
    """Directed edges to the eight nearest of points on a jittered grid, as between superpixels."""
    points = np.stack(np.divmod(np.arange(n), round(n**0.5)), axis=1) + rng.uniform(-0.4, 0.4, (n, 2))
    return np.stack([np.repeat(np.arange(n), 8), KDTree(points).query(points, 9)[1][:, 1:].ravel()])


class Workload(NamedTuple):
    rank: int
    gamma: float
    sample: int  # how many graphs SciPy gets
    # The rest describes the stand-in.
    graphs: int
    sizes: Callable
    edges: Callable


WORKLOADS = {
    "zinc": Workload(8, 0.4, 30, 12_000, lambda rng: np.clip(rng.normal(23.7, 4.5), 9, 37), molecule_like),
    "peptides_func": Workload(8, 0.1, 4, 15_535, lambda rng: np.clip(rng.gamma(3.2, 47), 9, 444), molecule_like),
    "cifar10": Workload(12, 2.0, 4, 60_000, lambda rng: np.clip(rng.normal(118, 6), 85, 150), nearest_neighbours),
}
# From a number of nodes and a seed to a graph.
FAMILIES = {
    "scale-free": lambda n, seed: nx.barabasi_albert_graph(n, 3, seed),
    "directed": lambda n, seed: nx.gnp_random_graph(n, 5 / n, seed, directed=True),
    "social": lambda n, seed: nx.planted_partition_graph(4, n // 4, 0.4, 0.03, seed),
    "geometric": lambda n, seed: nx.random_geometric_graph(n, (2.5 / n) ** 0.5, seed=seed),
    "bipartite": lambda n, seed: nx.bipartite.random_graph(n // 4, n - n // 4, 10 / n, seed),
    "small trees": lambda n, seed: nx.random_labeled_tree(n // 6, seed=seed),
}


def load_graphs(name, data_dir, most_graphs=None):
    """Return the real dataset under ``data_dir``, or its stand-in if that is ``None``, or graphs of a family."""
    if name in FAMILIES:
        matrices = [nx.to_numpy_array(FAMILIES[name](50 + seed % 70, 1000 + seed)) for seed in range(210)]
        return as_dataset([Data(x=torch.zeros(len(a), 1), edge_index=torch.tensor(np.argwhere(a).T)) for a in matrices])
    if data_dir is not None:
        graphs = load_dataset(name, data_dir).graphs
        return graphs if most_graphs is None else graphs[:most_graphs].copy()
    workload, rng = WORKLOADS[name], np.random.default_rng(0)
    count = min(workload.graphs, most_graphs or workload.graphs)
    sizes = [int(workload.sizes(rng)) for _ in range(min(count, DISTINCT_GRAPHS))]
    distinct = [Data(x=torch.zeros(n, 1), edge_index=torch.from_numpy(workload.edges(n, rng))) for n in sizes]
    return as_dataset([distinct[position % len(distinct)] for position in range(count)])


def as_dataset(graphs):
    return FlatStorage.collate(graphs).to_dataset()


def dense_adjacency(graph):
    adjacency = np.zeros((graph.num_nodes, graph.num_nodes))
    adjacency[tuple(graph.edge_index.numpy())] = 1
    return adjacency

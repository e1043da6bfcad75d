"""Quality away from the three datasets' settings: ``python -m benchmarks.families``.

LPCA-sim's objective is compared with the worst of three SciPy runs, whose own seeds differ widely here. LPCA must be
exact wherever one of those runs is.
"""

import argparse
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lpcaenc import LPCA, LPCASim, encode
from lpcaenc.datasets import load_dataset

from . import RESULTS, scipy_baseline
from .common import in_processes, publish, spanning_positions
from .workloads import dense_adjacency

GAMMAS, RANKS, SIZES = (0.0, 0.01, 0.1, 1.0, 5.0), (2, 4, 8, 32), (12, 30, 70)
FAMILIES = {
    "trees": lambda n, seed: nx.random_labeled_tree(n, seed=seed),
    "stars": lambda n, seed: nx.star_graph(n),
    "grids": lambda n, seed: nx.grid_2d_graph(round(n**0.5) - 1, round(n**0.5) + 1),
    "cliques": lambda n, seed: nx.complete_graph(n),
    "small-world": lambda n, seed: nx.watts_strogatz_graph(n, 4, 0.2, seed=seed),
    "dense random": lambda n, seed: nx.gnp_random_graph(n, 0.5, seed=seed, directed=n > SIZES[1] + 10),
}


def draw_graphs(data_dir, seed):
    """Return pairs of a family's name and an adjacency matrix."""
    random = np.random.default_rng(seed)
    graphs = [
        (name, nx.to_numpy_array(build(int(n + random.integers(n // 4)), seed)))
        for (name, build), n in product(FAMILIES.items(), SIZES)
    ]
    proteins = load_dataset("proteins", data_dir).graphs
    shares = np.array_split(spanning_positions(proteins, 100)[:95], len(SIZES))
    return graphs + [("PROTEINS", dense_adjacency(proteins[random.choice(share)])) for share in shares]


def scipy_fits(adjacency, rank, gamma):
    with threadpool_limits(1):
        return [scipy_baseline.fit(adjacency, rank, gamma, seed, None if gamma else 1.0) for seed in range(3)]


def compare(graphs, rank, gamma, baselines):
    result = encode([adjacency for _, adjacency in graphs], LPCASim(rank, gamma) if gamma else LPCA(rank))
    for position, ((family, adjacency), fits) in enumerate(zip(graphs, baselines, strict=True)):
        ours = scipy_baseline.Objective(adjacency, gamma).judge(np.hstack(result.factors(position)))
        row = {"family": family}
        if gamma:
            yield row | {"excess_percent": 100 * (ours.objective / max(fit.objective for fit in fits) - 1)}
        else:
            yield row | {"scipy_exact": any(fit.error == 0 for fit in fits), "exact": ours.error == 0}


def summarise(rows):
    table = pd.DataFrame(rows)
    table[["scipy_exact", "exact"]] = table[["scipy_exact", "exact"]].eq(True)
    table["missed"] = table["scipy_exact"] & ~table["exact"]
    table["above"] = table["excess_percent"] > 2
    return table.groupby("family", sort=False, as_index=False).agg(
        sim_cases=("excess_percent", "count"),
        mean_excess_percent=("excess_percent", "mean"),
        max_excess_percent=("excess_percent", "max"),
        above_2_percent=("above", "sum"),
        scipy_exact=("scipy_exact", "sum"),
        exact=("exact", "sum"),
        only_scipy_exact=("missed", "sum"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default="data")
    parser.add_argument("--seed", type=int, default=0, help="draws the graphs")
    options = parser.parse_args()
    graphs, rows = draw_graphs(options.data_dir, options.seed), []
    with in_processes(None) as pool:
        for rank, gamma in product(RANKS, GAMMAS):
            jobs = [pool.submit(scipy_fits, adjacency, rank, gamma) for _, adjacency in graphs]
            rows += compare(graphs, rank, gamma, [job.result() for job in jobs])
    publish(summarise(rows), RESULTS / "families.csv", seed=options.seed)


if __name__ == "__main__":
    main()

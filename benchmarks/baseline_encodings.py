"""Time RWSE and LapPE against PyG's transforms, on the same graphs and cores.

    python -m benchmarks.baseline_encodings --data-dir data

PyG gets every advantage that it can use: its graphs are built before the clock starts, it is told that they are
undirected, and it is asked for as many eigenpairs as we compute. Our times include reading the dataset's storage.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch_geometric.transforms import AddLaplacianEigenvectorPE, AddRandomWalkPE

from lpcaenc import RWSE, LapPE, encode
from lpcaenc.core.devices import hardware
from lpcaenc.datasets import load_dataset

from . import RESULTS
from .common import best_time, publish, spanning_positions

STEPS, EIGENPAIRS = 20, 8
SAMPLE_SIZES = {"zinc": 4000, "peptides_func": 500}
# PyG's transform also computes the trivial eigenvector, and then drops it.
CONTENDERS = [
    (RWSE(STEPS), AddRandomWalkPE(STEPS), ["auto", "torch"]),
    (LapPE(EIGENPAIRS), AddLaplacianEigenvectorPE(EIGENPAIRS - 1, is_undirected=True), ["auto"]),
]


def compare(name, graphs, device, repeats):
    objects = list(graphs)
    for encoding, transform, backends in CONTENDERS:
        pyg_seconds, transformed = best_time(lambda transform=transform: [transform(g) for g in objects], repeats)
        for backend in backends:
            seconds, result = best_time(partial(encode, graphs, encoding, device=device, backend=backend), repeats)
            # The two LapPEs use different Laplacians, so only RWSE has values to compare.
            difference = np.nan
            if isinstance(encoding, RWSE):
                difference = (result.nodes - torch.cat([g.random_walk_pe for g in transformed])).abs().max().item()
            yield {
                "dataset": name,
                "graphs": len(graphs),
                "encoding": repr(encoding),
                "backend": result.backend,
                "device": result.device,
                "pyg_ms_per_graph": 1e3 * pyg_seconds / len(graphs),
                "ms_per_graph": 1e3 * seconds / len(graphs),
                "speedup": pyg_seconds / seconds,
                "max_difference": difference,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", default="data")
    parser.add_argument("--device", default="cpu", help="for lpcaenc; PyG's transforms run on the CPU")
    parser.add_argument("--threads", type=int, default=1, help="for both sides")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path, default=RESULTS / "baseline_encodings.csv")
    arguments = parser.parse_args()

    torch.set_num_threads(arguments.threads)
    rows = []
    with threadpool_limits(arguments.threads):
        for name, count in SAMPLE_SIZES.items():
            graphs = load_dataset(name, arguments.data_dir).graphs
            rows += compare(name, graphs[spanning_positions(graphs, count)], arguments.device, arguments.repeats)
    publish(pd.DataFrame(rows), arguments.out, threads=arguments.threads, hardware=hardware(arguments.device))


if __name__ == "__main__":
    main()

"""The lowest exact ranks that LPCA finds: ``python -m benchmarks.ranks``."""

import argparse
from functools import partial

import pandas as pd
import torch

from lpcaenc import find_rank
from lpcaenc.core.devices import hardware

from . import RESULTS
from .common import publish, spanning_positions, timings
from .workloads import load_graphs

SAMPLES = {"zinc": 12_000, "peptides_func": 1000, "cifar10": 1000}


def measure(name, data_dir):
    graphs = load_graphs(name, data_dir)
    graphs = graphs[spanning_positions(graphs, SAMPLES[name])]
    (seconds,), result = timings(partial(find_rank, graphs), 1)
    ranks = result.stats["rank"].where(result.stats["converged"])
    row = {"dataset": name, "graphs": len(graphs), "seconds": seconds, "largest": ranks.max(skipna=False)}
    return row | {f"percent_up_to_{rank}": 100 * (ranks <= rank).mean() for rank in range(3, 9)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default="data")
    folder = parser.parse_args().data_dir
    table = pd.DataFrame(measure(name, folder) for name in SAMPLES)
    publish(table, RESULTS / "ranks.csv", cores=torch.get_num_threads(), hardware=hardware())

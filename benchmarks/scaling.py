"""Time and memory as a job grows, with the result written to a folder: ``python -m benchmarks.scaling``.

The graphs are generated ones of ZINC's sizes. Memory is the most that the process holds beyond its input, without
mapped files, which the system drops when it needs the room.
"""

import tempfile
import threading
from functools import partial

import numpy as np
import pandas as pd
import psutil
import torch
from torch_geometric.data import Data

from lpcaenc import LPCASim, encode
from lpcaenc.core.devices import hardware
from lpcaenc.datasets.storage import FlatStorage

from . import RESULTS
from .common import in_processes, publish, timings
from .workloads import DISTINCT_GRAPHS, load_graphs, molecule_like

JOBS = [(100_000, 0), (1_000_000, 0), (10_000, 0), (0, 1), (10_000, 1)]
LARGE_NODES = 5000


def make_graphs(small, large):
    kinds = list(load_graphs("zinc", None, DISTINCT_GRAPHS))
    edges = molecule_like(LARGE_NODES, np.random.default_rng(0))
    storage = FlatStorage.collate([*kinds, Data(x=torch.zeros(LARGE_NODES, 1), edge_index=torch.from_numpy(edges))])
    positions = np.insert(np.arange(small) % len(kinds), small // 2, [len(kinds)] * large)
    return storage.select(torch.from_numpy(positions)).to_dataset()


def held_bytes():
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared


def measure(small, large):
    graphs = make_graphs(small, large)
    encode(make_graphs(100, 0), LPCASim())
    samples, is_done = [held_bytes()], threading.Event()

    def watch():
        while not is_done.wait(0.01):
            samples.append(held_bytes())

    def encode_into_a_new_folder(parent):
        encode(graphs, LPCASim(), out=tempfile.mkdtemp(dir=parent))

    threading.Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = timings(partial(encode_into_a_new_folder, folder), 1 if small > 100_000 else 3)
        is_done.set()
    row = {"small_graphs": small, "large_graphs": large, "seconds": np.median(seconds)}
    return row | {"extra_mb": (max(samples) - samples[0]) / 1e6}


if __name__ == "__main__":
    rows = []
    for job in JOBS:
        with in_processes(1) as fresh:
            rows.append(fresh.submit(measure, *job).result())
    publish(pd.DataFrame(rows), RESULTS / "scaling.csv", cores=torch.get_num_threads(), hardware=hardware())

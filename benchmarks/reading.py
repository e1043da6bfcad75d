"""Reading files, beside NetworkX and PyG, and at ten times the size: ``python -m benchmarks.reading``.

Each reading runs in a new process. Memory is how far it raises the peak of that process, or of any one of its workers.
"""

import argparse
import resource
import tempfile
import warnings
from itertools import cycle, islice
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import psutil
import torch
from rdkit import Chem, RDConfig, rdBase
from torch_geometric.utils import from_smiles

from lpcaenc import read_graphs
from lpcaenc.core.devices import hardware

from . import RESULTS
from .common import best_time, in_processes, publish


def write_edges(path, count, prefix="", weighted=False):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(count // 10, size=(count, 2))).map(f"{prefix}{{}}".format)
    table = table.assign(weight=random.random(count).round(4)) if weighted else table
    table.to_csv(path, sep=" ", header=False, index=False)


def write_molecules(path, count):
    """Repeat the NCI molecules that come with RDKit. No reader looks for repeats."""
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
    with rdBase.BlockLogs():
        smiles = [line.split()[0] for line in lines if Chem.MolFromSmiles(line)]
    pd.DataFrame({"smiles": list(islice(cycle(smiles), count)), "y": 1.5}).to_csv(path, index=False)


def ours(path):
    return read_graphs(path, progress=False)


def weighted_networkx(path):
    return nx.read_edgelist(path, data=[("weight", float)])


def pyg_loop(path):
    return [from_smiles(smiles) for smiles in pd.read_csv(path)["smiles"]]


# The size, the suffix, how to write such a file, and the usual way to read it.
CASES = {
    "numbered edges": (10**6, ".edges", write_edges, nx.read_edgelist),
    "named edges": (10**6, ".edges", lambda *to: write_edges(*to, prefix="n"), nx.read_edgelist),
    "weighted edges": (10**6, ".edges", lambda *to: write_edges(*to, weighted=True), weighted_networkx),
    "molecules": (10**5, ".csv", write_molecules, pyg_loop),
}


def peak_bytes():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * max(int(status["VmHWM"].split()[0]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def measure(read, path, repeats):
    warnings.simplefilter("ignore")
    before = psutil.Process().memory_info().rss
    first, _ = best_time(lambda: len(read(path)), 1)
    megabytes = (peak_bytes() - before) / 1e6
    return min([first, *(best_time(lambda: len(read(path)), 1)[0] for _ in range(repeats - 1))]), megabytes


def compare(name, folder):
    size, suffix, write, usual = CASES[name]
    small, large = (folder / f"{count}{suffix}" for count in (size // 10, size))
    write(small, size // 10)
    write(large, size)
    results = []
    for job in [(ours, small, 3), (ours, large, 3), (usual, large, 1 if name == "molecules" else 3)]:
        with in_processes(1) as pool:
            results.append(pool.submit(measure, *job).result())
    (small_seconds, small_megabytes), (seconds, megabytes), (usual_seconds, usual_megabytes) = results
    return {
        "input": name,
        "size": size,
        "seconds": seconds,
        "usual_seconds": usual_seconds,
        "speed_up": usual_seconds / seconds,
        "megabytes": megabytes,
        "usual_megabytes": usual_megabytes,
        "time_over_a_tenth": seconds / small_seconds,
        "memory_over_a_tenth": megabytes / small_megabytes,
    }


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(name, Path(folder)) for name in CASES]
    publish(pd.DataFrame(rows), RESULTS / "reading.csv", cores=torch.get_num_threads(), hardware=hardware())


if __name__ == "__main__":
    main()

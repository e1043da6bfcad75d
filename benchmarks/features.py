"""Each feature through the interface that users call, beside its yardstick: ``python -m benchmarks.features``."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import scipy.linalg
import torch
from threadpoolctl import threadpool_limits

from lpcaenc import GCKN, LPCA, AddEncoding, Diffusion, LPCAInv, LPCASim, encode, encoding_similarity
from lpcaenc.analysis import scipy_baseline
from lpcaenc.core.devices import hardware
from lpcaenc.datasets import load_dataset

from . import RESULTS
from .common import best_time, publish, spanning_positions
from .workloads import dense_adjacency


def seconds_of(function, *arguments, repeats=3):
    return best_time(partial(function, *arguments), repeats)[0]


def run_command(settings, data_dir):
    """Return the seconds of a command, and the metrics of its jobs."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "lpcaenc", *settings.split(), f"data_dir='{data_dir}'", "progress=false"]
        seconds = seconds_of(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True), repeats=1)
        return seconds, [json.loads(path.read_text()) for path in Path(folder).rglob("metrics.json")]


def five_epochs(recipe, data_dir):
    _, (metrics,) = run_command(f"train experiment={recipe} training.epochs=5", data_dir)
    return metrics["seconds"]


def each(function, items):
    return [function(item) for item in items]


def on_single_graphs(graphs):
    sample = list(graphs[spanning_positions(graphs, 200)])
    matrices = each(dense_adjacency, sample)
    for encoding, gamma in ((LPCA(8), 0.0), (LPCASim(8, 0.4), 0.4)):
        with threadpool_limits(1):
            baseline = seconds_of(each, partial(scipy_baseline.fit, rank=8, gamma=gamma), matrices, repeats=1)
        ours = seconds_of(each, AddEncoding(encoding), sample)
        yield f"AddEncoding({type(encoding).__name__}), one ZINC graph", ours / 200, "SciPy", baseline / 200


def diffusion(data_dir):
    for name, count in (("zinc", 12_000), ("peptides_func", 200), ("cifar10", 300)):
        graphs = load_dataset(name, data_dir).graphs
        graphs = graphs[spanning_positions(graphs, count)].copy()
        symmetric = (nx.from_numpy_array(dense_adjacency(graph)) for graph in graphs)
        exponents = [-nx.normalized_laplacian_matrix(graph).toarray() for graph in symmetric]
        with threadpool_limits(1):
            dense = seconds_of(each, scipy.linalg.expm, exponents, repeats=2)
        # SciPy is credited with all the cores.
        ours, theirs = seconds_of(encode, graphs, Diffusion()), dense / torch.get_num_threads()
        yield f"Diffusion, {count:,} graphs of {name}", ours, "dense expm", theirs


def against_training(zinc, data_dir):
    def fit_and_encode():
        encode(zinc.graphs, GCKN(8).fit(zinc.graphs[zinc.splits["train"]]))

    yield (
        "GCKN(8) with its fit, ZINC",
        seconds_of(fit_and_encode, repeats=1),
        "5 epochs of graphit_zinc",
        five_epochs("graphit_zinc", data_dir),
    )
    yield (
        "LPCAInv, ZINC",
        seconds_of(encode, zinc.graphs, LPCAInv(), repeats=2),
        "5 epochs of zinc_short",
        five_epochs("zinc_short encoding=rwse", data_dir),
    )


def analysis(data_dir):
    graphs = load_dataset("peptides_func", data_dir).graphs
    encoding, result = best_time(partial(encode, graphs, LPCASim(8, 0.1)), 1)
    yield (
        "Similarity curve, Peptides-func",
        seconds_of(encoding_similarity, graphs, result, repeats=1),
        "its LPCA-sim",
        encoding,
    )


def command_line(graphs, data_dir):
    def python(*arguments):
        return seconds_of(partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True))

    imports = python("-c", "import torch_geometric")
    yield "lpcaenc --help", python("-m", "lpcaenc", "--help"), "importing PyG", imports
    with tempfile.TemporaryDirectory() as cache:
        for state in ("computed", "from the cache"):
            seconds, _ = run_command(f"encode dataset=zinc cache_dir={cache}", data_dir)
            yield f"lpcaenc encode, ZINC, {state}", seconds, "importing PyG", imports
    ranks, gammas = (4, 8, 16, 32), (0.2, 0.4, 0.6, 0.8)
    grid = f"encoding.k={','.join(map(str, ranks))} encoding.gamma={','.join(map(str, gammas))}"
    solves = sum(seconds_of(encode, graphs, LPCASim(k, gamma), repeats=1) for k in ranks for gamma in gammas)
    start_up = run_command("encode dataset=zinc cache_dir=null", data_dir)[0] - seconds_of(encode, graphs, LPCASim())
    with tempfile.TemporaryDirectory() as cache:
        sweep, _ = run_command(f"encode -m dataset=zinc {grid} cache_dir={cache}", data_dir)
    yield "4 × 4 sweep, ZINC", sweep, "its solves and one start-up", solves + start_up


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    data_dir = parser.parse_args().data_dir.resolve()
    zinc = load_dataset("zinc", data_dir)
    rows = [*on_single_graphs(zinc.graphs), *diffusion(data_dir), *against_training(zinc, data_dir)]
    rows += [*analysis(data_dir), *command_line(zinc.graphs, data_dir)]
    table = pd.DataFrame(rows, columns=["feature", "seconds", "yardstick", "yardstick_seconds"])
    table["speedup"] = np.divide(table["yardstick_seconds"], table["seconds"])
    publish(table, RESULTS / "features.csv", cores=torch.get_num_threads(), hardware=hardware())


if __name__ == "__main__":
    main()

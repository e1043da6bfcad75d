"""Throughput, peak memory and quality of each dataset, method and back end, beside per-graph SciPy.

    python -m benchmarks.throughput --data-dir data

Our times are the median of warm, whole calls of encode on the PyG dataset, in a process of their own. SciPy runs
in one single-threaded process per core, on a sample that spans the sizes; it is credited with perfect load
balance, and its matrices are built before the clock starts. Quality is judged in float64.
"""

import argparse
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from lpcaenc import LPCA, TSVD, LPCASim, encode

from . import RESULTS, scipy_baseline
from .common import hardware, in_processes, publish, spanning_positions, timings
from .workloads import WORKLOADS, dense_adjacency, load_graphs

METHODS = ("lpca", "lpca_sim", "tsvd")
# On a CPU, whole datasets would take PyTorch many minutes, so it gets about this many times the baseline's sample.
SLOW_SAMPLE_FACTOR = 10


def sample_count(name, options):
    return max(1, round(WORKLOADS[name].baseline_graphs * options.sample_scale))


def load_sample(name, options):
    graphs = load_graphs(name, options.data_dir, options.most_graphs)
    return [dense_adjacency(graphs[position]) for position in spanning_positions(graphs, sample_count(name, options))]


def time_on_one_thread(function, adjacency):
    with threadpool_limits(1):
        start = time.perf_counter()
        fit = function(adjacency)
        return time.perf_counter() - start, fit


def scipy_solvers(method, rank, gamma):
    fit = partial(scipy_baseline.fit, rank=rank, gamma=gamma if method == "lpca_sim" else 0.0)
    if method == "tsvd":
        svd = partial(scipy_baseline.truncated_svd, rank=rank)
        return {"scipy": svd, "scipy, sparse": partial(svd, sparse=True)}
    return {"scipy": fit} | ({"scipy, stops at margin": partial(fit, margin=1.0)} if method == "lpca" else {})


def measure_scipy(pool, solver, sample, cores):
    seconds, fits = zip(*pool.map(partial(time_on_one_thread, solver), sample), strict=True)
    row = {
        "graphs": len(sample),
        "graphs_per_second": cores / np.mean(seconds),
        "steps": np.mean([fit.evaluations for fit in fits]),
        "mean_error": np.mean([fit.error for fit in fits]),
        "at_margin": np.mean([fit.least_margin >= 1 for fit in fits]),
    }
    return row, np.array([fit.objective for fit in fits])


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure_ours(name, method, backend, options):
    """Return a row of the table, and our objective on each graph of the baseline's sample."""
    torch.set_num_threads(options.cores)
    rank, gamma = WORKLOADS[name][:2]
    encoding = {"lpca": LPCA(rank), "lpca_sim": LPCASim(rank, gamma), "tsvd": TSVD(rank)}[method]
    graphs = load_graphs(name, options.data_dir, options.most_graphs)
    sample = graphs[spanning_positions(graphs, sample_count(name, options))]
    if backend == "torch" and options.device == "cpu":
        graphs = graphs[spanning_positions(graphs, len(sample) * SLOW_SAMPLE_FACTOR)]
    run = partial(encode, encoding=encoding, device=options.device, backend=backend)

    on_sample = run(sample)  # also compiles the kernels
    seconds, result = timings(partial(run, graphs), 1)
    # Repeat short runs, whose times vary the most.
    repeats = min(9, int(options.repeat_seconds / seconds[0]))
    if repeats:
        del result
        more, result = timings(partial(run, graphs), repeats)
        seconds += more
    if result.backend != backend:
        raise RuntimeError(f"asked for {backend}, but {result.backend} ran")
    row = {
        "graphs": len(graphs),
        "seconds": np.median(seconds),
        "graphs_per_second": len(graphs) / np.median(seconds),
        "steps": result.stats["steps"].mean(),
        "mean_error": result.stats["error"].mean(),
        "peak_mb": peak_megabytes(),
    }
    if options.device != "cpu":
        row["gpu_peak_mb"] = torch.cuda.max_memory_allocated(options.device) / 1e6

    if method == "lpca":
        margins = (
            scipy_baseline.least_margin(dense_adjacency(graph), *result.factors(i)) for i, graph in enumerate(graphs)
        )
        row["at_margin"] = np.mean([margin >= 1 for margin in margins])
    if method != "lpca_sim":
        return row, None
    judged = (
        scipy_baseline.Objective(dense_adjacency(graph), gamma).judge(np.hstack(on_sample.factors(i)))
        for i, graph in enumerate(sample)
    )
    return row, np.array([fit.objective for fit in judged])


def compare(name, method, sample, pool, options):
    measured = {
        label: measure_scipy(pool, solver, sample, options.cores)
        for label, solver in scipy_solvers(method, *WORKLOADS[name][:2]).items()
    }
    for backend in ["torch"] if method == "tsvd" else options.backends:
        with in_processes(1) as fresh:
            measured[backend] = fresh.submit(measure_ours, name, method, backend, options).result()
    published, reference = measured["scipy"]
    for label, (row, objectives) in measured.items():
        row = {"dataset": name, "method": method, "solver": label} | row
        row["speedup"] = row["graphs_per_second"] / published["graphs_per_second"]
        if method != "lpca":
            row["at_margin"] = np.nan
        if method == "lpca_sim" and label != "scipy":
            excess = 100 * (objectives / reference - 1)
            row |= {"mean_excess_percent": excess.mean(), "max_excess_percent": excess.max()}
        print(f"{name} {method} {label}: {row['graphs_per_second']:,.1f} graphs per second", file=sys.stderr)
        yield row


def run(options):
    """Measure, print and save the table, and return it."""
    rows = []
    with in_processes(options.cores) as pool:
        for name in options.datasets:
            # Loaded elsewhere, since a new process starts with this one's peak memory on its record.
            with in_processes(1) as fresh:
                sample = fresh.submit(load_sample, name, options).result()
            for method in options.methods:
                rows += compare(name, method, sample, pool, options)
    table = pd.DataFrame(rows)
    data = "generated" if options.data_dir is None else "real"
    publish(table, options.out, data=data, cores=options.cores, hardware=hardware(options.device))
    return table


def make_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="where the datasets are; without it, generated stand-ins are used")
    parser.add_argument("--datasets", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--backends", nargs="+", choices=["numba", "triton", "torch"], default=["numba", "torch"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cores", type=int, default=torch.get_num_threads(), help="for both sides")
    parser.add_argument("--sample-scale", type=float, default=1.0, help="multiplies the size of SciPy's sample")
    parser.add_argument("--most-graphs", type=int, help="use only the first graphs of each dataset")
    parser.add_argument("--repeat-seconds", type=float, default=8.0, help="time to spend on repeating a short run")
    parser.add_argument("--out", type=Path, default=RESULTS / "throughput.csv")
    return parser


if __name__ == "__main__":
    run(make_parser(__doc__).parse_args())

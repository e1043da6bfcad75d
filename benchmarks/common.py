"""Sampling, timing and saving, for all benchmarks."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import torch

from lpcaenc.analysis.throughput import spanning
from lpcaenc.graphs.pyg import stored_graphs


def spanning_positions(graphs, count):
    return spanning(stored_graphs(graphs).num_nodes, count)


def timings(function, repeats):
    """Return the seconds that each of some calls took, and the last result."""
    seconds = []
    for _ in range(repeats):
        result = None  # freed before the next call, which it would otherwise add to the peak memory
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return seconds, result


def best_time(function, repeats):
    """Return the least seconds of some calls, so that compiling and first use are left out, and the last result."""
    seconds, result = timings(function, repeats)
    return min(seconds), result


def in_processes(count):
    return ProcessPoolExecutor(count, mp_context=multiprocessing.get_context("spawn"))


def publish(table, path, **conditions):
    """Print a table, and save it along with the conditions under which it was measured."""
    print(table.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
    path.parent.mkdir(parents=True, exist_ok=True)
    table.assign(**conditions, torch=torch.__version__).to_csv(path, index=False, float_format="%.5g")
    print(f"Saved to {path}")

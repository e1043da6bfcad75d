"""Sampling, timing and saving, for all benchmarks."""

import multiprocessing
import platform
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch


def spanning_positions(graphs, count):
    """Pick the middle graph of each of ``count`` equal shares along the order of size, so that means are unbiased."""
    by_size = graphs.slices["x"].diff().argsort(stable=True).numpy()
    count = min(count, len(by_size))
    return by_size[((np.arange(count) + 0.5) * len(by_size) / count).astype(int)]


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


def hardware(device="cpu"):
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"


def publish(table, path, **conditions):
    """Print a table, and save it along with the conditions under which it was measured."""
    print(table.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
    path.parent.mkdir(parents=True, exist_ok=True)
    table.assign(**conditions, torch=torch.__version__).to_csv(path, index=False, float_format="%.5g")
    print(f"Saved to {path}")

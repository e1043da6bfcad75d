"""The CPU kernel's time per pair and step, beside one core's limit: ``python -m benchmarks.kernel_limit``.

The limit counts only the 3k multiply-adds of a pair's logit and its two gradients, at the rate of a loop that does
nothing else.
"""

from functools import partial

import numpy as np
import pandas as pd
import torch
from numba import njit

from lpcaenc.core.devices import hardware
from lpcaenc.core.simd.products import product
from lpcaenc.core.simd.vectors import LANES, pointer_to
from lpcaenc.factorize import Problem
from lpcaenc.factorize.backends.base import Steps
from lpcaenc.factorize.backends.numba import NumbaBackend
from lpcaenc.factorize.plans.converging import descent
from lpcaenc.graphs import GraphBatch, GraphSet, padded_sizes, read_edges

from . import RESULTS
from .common import best_time, publish
from .workloads import WORKLOADS, load_graphs

SUMS, DEPTH, STEPS = 12, 256, 200


@njit
def multiply_adds(out, scalars, vectors, repeats):
    for _ in range(repeats):
        product(SUMS, True, pointer_to(out), pointer_to(scalars), SUMS, pointer_to(vectors), DEPTH)


def multiply_adds_per_second(repeats=100_000):
    arrays = [np.zeros(size, np.float32) for size in (SUMS * LANES, DEPTH * SUMS, DEPTH * LANES)]
    return repeats * SUMS * DEPTH * LANES / best_time(partial(multiply_adds, *arrays, repeats), 6)[0]


def seconds_per_pair_and_step(graphs, rank, gamma):
    backend = NumbaBackend(Problem(rank, gamma, 4.0, None, STEPS), torch.device("cpu"))
    batch = GraphBatch(graphs, np.arange(len(graphs)), int(padded_sizes(graphs.num_nodes).max()))
    factors = np.random.default_rng(0).uniform(-1, 1, (len(batch), batch.size, 2 * rank)).astype(np.float32)
    constants, steps = backend.prepare(batch), Steps(np.full(STEPS, 0.1, np.float32), 0.8, 0.8, 1e-8, np.inf, 4.0)
    endless, unbeaten = descent(backend.problem, STEPS)._replace(tolerance=-1.0), np.full(len(batch), np.inf)

    def advance():
        if gamma:
            backend.descend(batch, constants, factors.copy(), endless, unbeaten)
        else:
            backend.advance(batch, constants, [factors], steps)

    return best_time(advance, 4)[0] / (STEPS * graphs.pair_ptr[-1])


if __name__ == "__main__":
    rate, rows = multiply_adds_per_second(), []
    for name, workload in WORKLOADS.items():
        sample = GraphSet.from_edges(read_edges(load_graphs(name, None, 50)))
        row = {"sizes_of": name, "k": workload.rank, "limit_ns": 3e9 * workload.rank / rate}
        for method, gamma in (("lpca", 0.0), ("lpca_sim", workload.gamma)):
            row[f"{method}_ns"] = 1e9 * seconds_per_pair_and_step(sample, workload.rank, gamma)
        rows.append(row)
    publish(pd.DataFrame(rows), RESULTS / "kernel_limit.csv", multiply_adds_per_ns=rate / 1e9, hardware=hardware())

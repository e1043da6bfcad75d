"""The rate and the quality of each back end on this hardware, beside per-graph SciPy."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from lpcaenc.api import ConvergenceWarning, encode, needs_of
from lpcaenc.core.checks import check_integers, check_numbers
from lpcaenc.core.devices import find_device
from lpcaenc.core.progress import progress_bar
from lpcaenc.encodings import LPCA, TSVD, Encoding, LPCASim
from lpcaenc.encodings.lpca.factorizations import AUTO_GAMMA
from lpcaenc.graphs import GraphBatch, Graphs, GraphSet, as_sequence, open_source
from lpcaenc.graphs.pyg import is_pyg, storage_of
from lpcaenc.results import EncodingResult

from . import scipy_baseline
from .scipy_baseline import Fit

#: SciPy would take many minutes on a larger graph.
MOST_BASELINE_NODES = 2000


def spanning(num_nodes: np.ndarray, count: int) -> np.ndarray:
    """Pick the middle graph of each of ``count`` equal shares along the order of size, so that means are unbiased."""
    by_size, count = num_nodes.argsort(kind="stable"), min(count, len(num_nodes))
    return by_size[((np.arange(count) + 0.5) * len(by_size) / count).astype(int)]


def benchmark(
    graphs: Graphs,
    encoding: Encoding,
    *,
    backends: Sequence[str] | None = None,
    device: str | torch.device = "auto",
    sample: int = 20,
    baseline_seeds: int = 1,
    seconds: float = 6.0,
    seed: int = 0,
    progress: bool = False,
) -> pd.DataFrame:
    """Return a row for SciPy and for each back end, with its ``graphs_per_second``, ``speedup`` and quality.

    SciPy runs on one thread and is credited with all of ``torch.get_num_threads()`` cores. Our times are those of warm,
    whole calls of :func:`encode`. LPCA, LPCA-sim and tSVD have a baseline, at their usual bound and variant.

    Args:
        graphs: As in :func:`encode`, as are ``encoding``, ``device``, ``seed`` and ``progress``.
        backends: Default: ``"auto"`` and ``"torch"``.
        sample: How many graphs SciPy gets. They span the sizes, and quality is judged on them, in float64.
        baseline_seeds: The objective is compared with the worst of this many runs of SciPy.
        seconds: About how long to time each back end. It gets as many of the graphs as fit.
    """
    check_integers(1, sample=sample, baseline_seeds=baseline_seeds)
    check_numbers(0, np.inf, seconds=seconds)
    graphs, place, backends = as_sequence(graphs), find_device(device), backends or ("auto", "torch")
    graphs = storage_of(graphs) or (graphs.to_data_list() if is_pyg(graphs, "Batch") else graphs)
    collection = open_source(graphs, needs_of([encoding])).read()
    if not (real := np.flatnonzero(collection.num_nodes)).size:
        raise ValueError("there is no graph with a node to time")
    positions = real[spanning(collection.num_nodes[real], sample)]
    solvers = _scipy_solvers(encoding) if collection.num_nodes[positions].max() <= MOST_BASELINE_NODES else {}
    matrices = list(_matrices(collection, positions)) if solvers else []
    rows: list[dict[str, Any]] = []

    with progress_bar("benchmark", len(solvers) + len(backends), progress) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        reference = None
        for name, solver in solvers.items():
            row, worst = _time_scipy(solver, matrices, baseline_seeds, advance)
            reference = worst if reference is None else reference
            rows.append({"solver": name} | row)
        for backend in backends:
            run = partial(encode, encoding=encoding, device=place, backend=backend, seed=seed)
            on_sample = run(_pick(graphs, positions))  # also compiles the kernels
            if any(row["solver"] == on_sample.backend for row in rows):
                continue
            row = {"solver": on_sample.backend} | _time_ours(run, graphs, collection.num_nodes, positions, seconds)
            rows.append(row | _quality(encoding, on_sample, matrices, reference))
            advance(1)
    table = pd.DataFrame(rows)
    table.insert(3, "speedup", table["graphs_per_second"] / table["graphs_per_second"][0] if solvers else np.nan)
    return table


def _scipy_solvers(encoding: Encoding) -> dict[str, Callable[..., Fit]]:
    if isinstance(encoding, TSVD):
        return {"scipy": lambda matrix, seed: scipy_baseline.truncated_svd(matrix, encoding.k)}
    if not isinstance(encoding, LPCA | LPCASim) or encoding != replace(encoding, bound=4.0, diagonal=True, tie=None):
        return {}

    def fit(matrix: np.ndarray, seed: int, margin: float | None = None) -> Fit:
        return scipy_baseline.fit(matrix, encoding.k, _gamma(encoding, matrix), seed, margin)

    margin = getattr(encoding, "margin", None)
    return {"scipy": fit} | ({"scipy, stops at margin": partial(fit, margin=margin)} if margin else {})


def _gamma(encoding: Encoding, matrix: np.ndarray) -> float:
    if (gamma := getattr(encoding, "gamma", 0.0)) != "auto":
        return gamma
    return AUTO_GAMMA * len(matrix) / (scipy_baseline.similarity_laplacian(matrix).trace() or 1)


def _matrices(collection: GraphSet, positions: np.ndarray) -> Iterator[np.ndarray]:
    for position in positions:
        alone = GraphBatch(collection, np.array([position]), int(collection.num_nodes[position]))
        yield alone.adjacency(torch.device("cpu"), torch.float64)[0].numpy()


def _time_scipy(
    solver: Callable[..., Fit], matrices: list[np.ndarray], seeds: int, advance: Callable[[float], None]
) -> tuple[dict[str, Any], np.ndarray]:
    fits, cores = [], torch.get_num_threads()
    with threadpool_limits(1):
        start = time.perf_counter()
        for seed in range(seeds):
            for matrix in matrices:
                fits.append(solver(matrix, seed=seed))
                advance(1 / (seeds * len(matrices)))
        rate = cores * len(fits) / (time.perf_counter() - start)
    row = {"graphs": len(matrices), "graphs_per_second": rate, "steps": np.mean([fit.evaluations for fit in fits])}
    row["mean_error"] = np.mean([fit.error for fit in fits])
    return row, np.reshape([fit.objective for fit in fits], (seeds, -1)).max(0)


def _time_ours(
    run: Callable[[Graphs], EncodingResult], graphs: Any, num_nodes: np.ndarray, first: np.ndarray, seconds: float
) -> dict[str, Any]:
    """Time ever more of the graphs, and return the best rate on the most."""
    chosen, spent, times = first, 0.0, []
    while True:
        picked = graphs if len(chosen) == len(num_nodes) else _pick(graphs, chosen)
        start = time.perf_counter()
        result = run(picked)
        times.append(time.perf_counter() - start)
        spent += times[-1]
        # A few graphs of many sizes mostly cost their batches' overhead, so more take far less than in proportion.
        if len(chosen) < len(num_nodes) and times[-1] < seconds / 3:
            chosen, times = spanning(num_nodes, int(max(3, seconds / 2 / times[-1]) * len(chosen))), []
        elif spent >= seconds or len(times) == 9:
            break
    means = result.stats[["steps", "error"]].mean()
    row = {"graphs": len(chosen), "graphs_per_second": len(chosen) / min(times)}
    return row | {"steps": means["steps"], "mean_error": means["error"]}


def _pick(graphs: Any, positions: np.ndarray) -> Any:
    return graphs[positions] if storage_of(graphs) else [graphs[position] for position in positions.tolist()]


def _quality(
    encoding: Encoding, result: EncodingResult, matrices: list[np.ndarray], reference: np.ndarray | None
) -> dict[str, Any]:
    if reference is None or isinstance(encoding, TSVD):
        return {}
    fits = [
        scipy_baseline.Objective(matrix, _gamma(encoding, matrix)).judge(np.hstack(result.factors(position)))
        for position, matrix in enumerate(matrices)
    ]
    if isinstance(encoding, LPCA):
        at_margin = np.mean([fit.least_margin >= (encoding.margin or 1) for fit in fits])
        return {"at_margin": at_margin, "equal_quality": at_margin == 1}
    excess = 100 * (np.array([fit.objective for fit in fits]) / reference - 1)
    is_equal = excess.mean() <= 0.1 and excess.max() <= 2
    return {"mean_excess_percent": excess.mean(), "max_excess_percent": excess.max(), "equal_quality": is_equal}

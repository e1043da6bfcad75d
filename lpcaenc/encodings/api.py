"""``encode``: check the arguments, then compute or fetch each encoding."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from lpcaenc.factorize import check_backend
from lpcaenc.graphs import EdgeList, Graphs, GraphSet, Run, read_edges

from .base import Encoding
from .cache import find_or_compute
from .result import EncodingResult, cache_key

# On a CPU, larger batches only fall out of the processor's caches.
_CPU_BUDGET = 32 * 2**20
_GPU_BUDGET = 4 * 2**30


class ConvergenceWarning(UserWarning):
    """Some graphs missed their target. ``result.stats.converged`` says which."""


def encode(
    graphs: Graphs,
    encoding: Encoding | Sequence[Encoding],
    *,
    device: str | torch.device = "auto",
    backend: str = "auto",
    seed: int = 0,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool = False,
    memory_budget: int | None = None,
) -> EncodingResult:
    """Encode every graph of a collection.

    Args:
        graphs: A PyG dataset, ``Batch``, ``Data`` or list of ``Data``, or a list of NetworkX graphs,
            SciPy sparse matrices or dense arrays.
        encoding: An encoding, or a list of them, whose features then stand side by side.
        device: ``"cpu"``, a CUDA device, or ``"auto"`` for CUDA where there is one.
        backend: ``"torch"``, ``"numba"`` (CPU), ``"triton"`` (CUDA), or ``"auto"`` for the fastest that applies.
        seed: Picks the starting points. Torch's global generator is neither read nor advanced.
        cache_dir: A folder in which results are looked up and kept. Default: no cache.
        progress: Show a progress bar.
        memory_budget: Bytes of working memory for the batches in flight. Default: 32 MiB on the CPU,
            4 GiB on a GPU.
    """
    encodings = as_encodings(encoding)
    run = plan_run(device, backend, seed, memory_budget)
    return encode_edges(read_edges(graphs), encodings, run, cache_dir, progress)


def as_encodings(encoding: Encoding | Sequence[Encoding]) -> list[Encoding]:
    encodings = list(encoding) if isinstance(encoding, Sequence) else [encoding]
    if not encodings or not all(isinstance(one, Encoding) for one in encodings):
        raise TypeError(f"encoding must be an encoding such as LPCA(k=8), or a list of them; got {encoding!r}")
    return encodings


def plan_run(device: str | torch.device, backend: str, seed: int, memory_budget: int | None) -> Run:
    if not _is_count(seed):
        raise ValueError(f"seed must be an integer ≥ 0; got {seed!r}")
    if memory_budget is not None and not (_is_count(memory_budget) and memory_budget > 0):
        raise ValueError(f"memory_budget must be a positive whole number of bytes; got {memory_budget!r}")
    place = _find_device(device, backend)
    check_backend(backend, place)
    budget = memory_budget or (_CPU_BUDGET if place.type == "cpu" else _GPU_BUDGET)
    return Run(place, backend, int(seed), int(budget))


def encode_edges(
    edges: EdgeList,
    encodings: list[Encoding],
    run: Run,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> EncodingResult:
    for encoding in encodings:
        _check_sizes(edges.num_nodes, encoding)
    graphs = GraphSet.from_edges(edges)
    del edges  # several times the size of its canonical form

    results = []
    for encoding in encodings:
        metadata = {"encodings": [encoding.describe()], "seed": run.seed, "graphs": graphs.fingerprint}
        compute = partial(_compute, graphs, encoding, run, metadata, progress)
        if cache_dir is None:
            results.append(compute())
        else:
            entry = Path(cache_dir).expanduser() / f"{type(encoding).__name__}-{cache_key(metadata)}"
            results.append(find_or_compute(entry, compute))
    result = EncodingResult.side_by_side(results)

    if missed := len(result) - np.count_nonzero(result.features.stats["converged"]):
        message = (
            f"{missed} of {len(result)} graphs missed their target and are marked in stats.converged; "
            "a larger k or max_steps may reach it"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result


def _compute(
    graphs: GraphSet, encoding: Encoding, run: Run, metadata: dict[str, Any], progress: bool
) -> EncodingResult:
    with _full_precision(run.device):
        if progress:
            with tqdm(total=len(graphs), desc=type(encoding).__name__, unit="graph", leave=False) as bar:
                features = encoding.compute(graphs, replace(run, count_done=bar.update))
        else:
            features = encoding.compute(graphs, run)
    return EncodingResult(features, graphs.num_nodes, metadata, str(run.device))


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """Suspend the caller's autocast and TF32 or bfloat16 products, under which a margin would mean little."""
    matmul: Any = torch.backends.cuda.matmul if device.type == "cuda" else torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    previous = matmul.fp32_precision
    is_reduced = previous in ("tf32", "bf16")
    try:
        if is_reduced:
            matmul.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        if is_reduced:
            matmul.fp32_precision = previous


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _find_device(device: str | torch.device, backend: str) -> torch.device:
    if device == "auto":
        device = "cuda" if backend != "numba" and torch.cuda.is_available() else "cpu"
    kind, _, number = str(device).partition(":")
    if kind not in ("cpu", "cuda") or not (number.isdecimal() or str(device) == kind):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {device!r}")
    if kind == "cpu":
        return torch.device("cpu")
    if int(number or 0) >= torch.cuda.device_count():
        raise ValueError(f"device is {str(device)!r}, but PyTorch sees {torch.cuda.device_count()} CUDA devices")
    return torch.device("cuda", int(number) if number else torch.cuda.current_device())


def _check_sizes(num_nodes: np.ndarray, encoding: Encoding) -> None:
    if num_nodes.max(initial=0) > encoding.max_nodes:
        graph, name = num_nodes.argmax(), type(encoding).__name__
        raise ValueError(f"graph {graph} has {num_nodes[graph]:,} nodes; {name} takes at most {encoding.max_nodes:,}")

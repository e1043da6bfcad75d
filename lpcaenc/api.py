"""``encode`` and ``find_rank``: the only code that joins encodings to results."""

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

from lpcaenc.core.devices import device_memory, find_device, full_precision
from lpcaenc.core.memory import check_memory
from lpcaenc.core.progress import progress_bar
from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.encodings.lpca.factorizations import LPCA, MAX_RANK, TSVD
from lpcaenc.encodings.lpca.rank import ExactRank
from lpcaenc.factorize import check_backend
from lpcaenc.graphs import Graphs, GraphSet, GraphSource, Needs, Run, open_source
from lpcaenc.results import storage
from lpcaenc.results.result import EncodingResult, cache_key, with_digests
from lpcaenc.results.resumable import find_or_compute, plan_chunks

# On a CPU, larger batches only fall out of the processor's caches.
_CPU_BUDGET = 32 * 2**20
_GPU_SHARE = 4
_DEFAULT_MAX_RANK = {"LPCA": 128, "TSVD": MAX_RANK}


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
    out: str | os.PathLike[str] | None = None,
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
        out: A folder to store the result in. With this or a cache, shards are written as they are computed: memory
            stays flat, a repeated call continues an interrupted one, and processes that make the same call share it.
        progress: Show a progress bar.
        memory_budget: Bytes of working memory for the batches in flight. Default: 32 MiB on the CPU,
            and a quarter of a GPU's.
    """
    encodings = as_encodings(encoding)
    run = plan_run(device, backend, seed, memory_budget)
    cache, folder = (None if path is None else Path(path).expanduser() for path in (cache_dir, out))
    source = open_source(graphs, needs_of(encodings), in_pieces=bool(cache or folder))
    return encode_source(source, encodings, run, cache, folder, progress)


def find_rank(
    graphs: Graphs,
    method: type[Encoding] = LPCA,
    *,
    min_rank: int = 1,
    max_rank: int | None = None,
    effort: int = 20,
    diagonal: bool = True,
    device: str | torch.device = "auto",
    backend: str = "auto",
    seed: int = 0,
    progress: bool = False,
) -> EncodingResult:
    """Find, for each graph, the lowest rank at which its reconstruction is exact.

    For LPCA this is a search, so the answer is an upper bound. ``stats["rank"]`` holds it, and ``factors(i)`` are
    unbounded factors of that rank whose reconstruction was checked in float64. A graph that is wrong even at
    ``max_rank`` is marked in ``stats.converged``.

    Args:
        graphs: As in :func:`encode`, as are ``device``, ``backend``, ``seed`` and ``progress``.
        method: The class ``LPCA`` or ``TSVD``.
        min_rank: The lowest rank to try. Default 1.
        max_rank: The highest. Default: 128 for LPCA, and 4096 for tSVD.
        effort: LPCA's most fresh starts at one rank. Only a near miss gets more than four. Default 20.
        diagonal: Whether LPCA must also get the entries with i = j right. Default true.
    """
    if method not in (LPCA, TSVD):
        raise TypeError(f"method must be the class LPCA or TSVD; got {method!r}")
    highest = _DEFAULT_MAX_RANK[method.__name__] if max_rank is None else max_rank
    search = ExactRank(method.__name__, min_rank, highest, effort, diagonal)
    return encode(graphs, search, device=device, backend=backend, seed=seed, progress=progress)


def as_encodings(encoding: Encoding | Sequence[Encoding]) -> list[Encoding]:
    encodings = list(encoding) if isinstance(encoding, Sequence) else [encoding]
    if not encodings or not all(isinstance(one, Encoding) for one in encodings):
        raise TypeError(f"encoding must be an encoding such as LPCA(k=8), or a list of them; got {encoding!r}")
    for one in encodings:
        if one.needs_fit:
            raise ValueError(f"{one!r} learns from data: encode with what its fit(training_graphs) returns")
    return encodings


def fit_encodings(encodings: Sequence[Any], graphs: Graphs, seed: int, device: str) -> list[Encoding]:
    """Fit those of the encodings that learn from data."""
    return [one.fit(graphs, seed=seed, device=device) if one.needs_fit else one for one in encodings]


def plan_run(device: str | torch.device, backend: str, seed: int, memory_budget: int | None) -> Run:
    if not _is_count(seed):
        raise ValueError(f"seed must be an integer ≥ 0; got {seed!r}")
    if memory_budget is not None and not (_is_count(memory_budget) and memory_budget > 0):
        raise ValueError(f"memory_budget must be a positive whole number of bytes; got {memory_budget!r}")
    place = find_device(device, backend)
    check_backend(backend, place)
    budget = memory_budget or (_CPU_BUDGET if place.type == "cpu" else device_memory(place) // _GPU_SHARE)
    return Run(place, backend, int(seed), int(budget))


def encode_source(
    source: GraphSource,
    encodings: list[Encoding],
    run: Run,
    cache: Path | None = None,
    out: Path | None = None,
    progress: bool = False,
) -> EncodingResult:
    if out is not None:
        storage.current_shards(out)

    results, run = [], replace(run, reserved=_result_bytes(encodings, source.num_nodes))
    for encoding in encodings:
        metadata = {"encodings": [encoding.describe()], "seed": run.seed, "graphs": source.fingerprint}
        if encoding.reads_features:
            metadata["features"] = source.feature_digest
        if encoding.reads_weights and source.weight_digest:
            metadata["weights"] = source.weight_digest
        # Back ends and devices differ in rounding, and a comparison of them must not be served one result.
        if run.backend != "auto" or run.device.type != "cpu":
            metadata["computed_by"] = f"{run.backend} on {run.device.type}"
        folder = out if len(encodings) == 1 else None
        if cache is not None:
            folder = cache / f"{type(encoding).__name__}-{cache_key(metadata)}"
        with counting(run, len(source.num_nodes), type(encoding).__name__, progress) as counted:
            results.append(_encode_one(source, encoding, counted, metadata, folder))
    result = EncodingResult.side_by_side(results)
    if out is not None and len(encodings) > 1:
        result.save(out)
    elif out is not None and folder is not None and folder != out:
        storage.copy(folder, out)

    if missed := len(result) - np.count_nonzero(result.columns["converged"]):
        message = (
            f"{missed} of {len(result)} graphs missed their target and are marked in stats.converged; "
            "a higher rank or more steps may reach it"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result


def _encode_one(
    source: GraphSource, encoding: Encoding, run: Run, metadata: dict[str, Any], folder: Path | None
) -> EncodingResult:
    def compute(graphs: GraphSet) -> Features:
        graphs = graphs if encoding.reads_weights or graphs.weights is None else replace(graphs, weights=None)
        with full_precision(run.device):
            return encoding.compute(graphs, run).with_default_stats(graphs.num_nodes)

    def compute_chunk(first: int, end: int) -> Features:
        graphs = source.read(first, end)
        return with_digests(compute(graphs), graphs)

    if folder is None:
        graphs = source.read()
        return EncodingResult([compute(graphs)], metadata, str(run.device), graphs=graphs)
    description = {"metadata": metadata, "device": str(run.device)}
    chunks = plan_chunks(encoding, source.num_nodes, run.device.type == "cuda")
    return find_or_compute(folder, description, chunks, compute_chunk, run.count_done)


@contextmanager
def counting(run: Run, graphs: int, name: str, progress: bool) -> Iterator[Run]:
    """Yield a run that shows its progress, if that is wanted."""
    with progress_bar(name, graphs, progress) as advance:
        yield replace(run, count_done=advance)


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def needs_of(encodings: list[Encoding]) -> Needs:
    return Needs(
        features=any(one.reads_features for one in encodings),
        weights=any(one.reads_weights for one in encodings),
        on_edges_alone=next((type(one).__name__ for one in encodings if one.is_on_edges_alone), None),
        check_sizes=partial(_check_sizes, encodings),
    )


def _check_sizes(encodings: list[Encoding], num_nodes: np.ndarray) -> None:
    for one in encodings:
        if num_nodes.max(initial=0) > one.max_nodes:
            graph, name = num_nodes.argmax(), type(one).__name__
            raise ValueError(f"graph {graph} has {num_nodes[graph]:,} nodes; {name} takes at most {one.max_nodes:,}")
    names = " + ".join(type(one).__name__ for one in encodings)
    advice = "use fewer graphs, or fewer features on all pairs"
    check_memory(_result_bytes(encodings, num_nodes), f"the result of {names} on these graphs", advice)


def _result_bytes(encodings: list[Encoding], num_nodes: np.ndarray) -> int:
    nodes, pairs = int(num_nodes.sum()), int(num_nodes @ num_nodes)
    sizes = [[one.bytes_per_node * nodes for one in encodings], [one.bytes_per_pair * pairs for one in encodings]]
    # Features that stand side by side are copied once more.
    return sum(sum(parts) * (1 if np.count_nonzero(parts) < 2 else 2) for parts in sizes)

"""Works through a collection in batches, under a memory budget."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from threading import Event

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from lpcaenc.core.memory import check_memory
from lpcaenc.core.transfers import side_streams

from .batches import GraphBatch, padded_sizes
from .collection import GraphSet

# Enough batches that no thread idles long at the end, but none so small that handing it out dominates.
_BATCHES_PER_THREAD = 8
_LEAST_PAIRS_PER_THREAD = 2**15
_MOST_NODES_ON_ONE_THREAD = 1024


def _ignore(count: float) -> None:
    pass


@dataclass(frozen=True)
class Run:
    """Where and how an encoding is computed.

    Attributes:
        count_done: Is told of progress, in graphs of average cost.
        reserved: The bytes that the result will fill, and that the work must leave free.
    """

    device: torch.device
    backend: str
    seed: int
    memory_budget: int
    count_done: Callable[[float], object] = _ignore
    reserved: int = 0

    def uncounted(self) -> "Run":
        """Return this run without its progress count, for a second pass over the same graphs."""
        return replace(self, count_done=_ignore)

    @property
    def may_fuse(self) -> bool:
        """Whether a Numba kernel may take the place of PyTorch's operations."""
        return self.device.type == "cpu" and self.backend in ("auto", "numba")

    @property
    def threads(self) -> int:
        """How many batches to work on at once. Small matrices gain nothing from threads within an operation."""
        return torch.get_num_threads() if self.device.type == "cpu" else 1


def map_batches(
    graphs: GraphSet,
    work: Callable[[GraphBatch], None],
    run: Run,
    *,
    bytes_per_graph: Callable[[int], int],
    pad: bool = True,
    threads: int = 1,
) -> None:
    """Call ``work`` on batches that together hold every graph with at least one node, largest first.

    Args:
        graphs: The collection.
        work: Computes and stores the results of one batch. It is called again on smaller batches
            if it runs out of GPU memory.
        run: Gives the memory budget, and is told of progress.
        bytes_per_graph: The working memory of one graph, given its padded size. A graph that exceeds the budget by
            itself forms its own batch, and one that exceeds the machine's memory is refused.
        pad: If false, a batch holds graphs of one exact size.
        threads: How many batches to work on at once. They share the budget, and on a GPU each has a stream.
    """
    sizes = padded_sizes(graphs.num_nodes) if pad else graphs.num_nodes
    if not (pairs := int(sizes @ sizes)):
        run.count_done(len(graphs))
        return
    threads = max(1, min(threads, len(graphs), pairs // _LEAST_PAIRS_PER_THREAD))
    on_cpu = run.device.type == "cpu"
    if on_cpu and (largest := bytes_per_graph(int(sizes.max()))) > run.memory_budget:
        job = f"encoding a graph of {graphs.num_nodes.max():,} nodes"
        spare = check_memory(run.reserved + largest, job, unwritten=run.reserved)
        threads = min(threads, 1 + spare // largest)
    most_pairs = pairs // (threads * _BATCHES_PER_THREAD) if on_cpu and threads > 1 else pairs
    is_over = Event()

    def capacity(size: int) -> int:
        return max(1, min(run.memory_budget // (threads * bytes_per_graph(size)), most_pairs // size**2))

    def counted_work(batch: GraphBatch) -> None:
        worth, reported = len(graphs) * len(batch) * batch.size**2 / pairs, 0.0

        def report(share: float) -> None:
            nonlocal reported
            if is_over.is_set():
                raise KeyboardInterrupt
            if (share := min(share, 1)) > reported:
                run.count_done(worth * (share - reported))
                reported = share

        _work_within_memory(work, replace(batch, report=report))
        report(1)

    batches = _split(graphs, sizes, capacity)
    if threads == 1:
        for batch in batches:
            counted_work(batch)
        return
    available, streams = torch.get_num_threads(), [] if on_cpu else list(side_streams(run.device, threads))

    def start_thread() -> None:
        if streams:
            torch.cuda.set_stream(streams.pop())

    def work_in_pool(batch: GraphBatch) -> None:
        # Each thread has a count of its own. Were all to start more threads, they would fight over the cores.
        torch.set_num_threads(1 if batch.size <= _MOST_NODES_ON_ONE_THREAD else available)
        counted_work(batch)

    def join_streams() -> None:
        if not on_cpu:
            torch.cuda.synchronize(run.device)

    join_streams()
    with _openblas().limit(limits=1), ThreadPoolExecutor(threads, initializer=start_thread) as pool:
        try:
            list(pool.map(work_in_pool, batches))
        finally:
            is_over.set()
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(available)  # New threads take the count that was set last.
            join_streams()


def _work_within_memory(work: Callable[[GraphBatch], None], batch: GraphBatch) -> None:
    try:
        return work(batch)
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    # Outside the handler, whose traceback keeps the failed attempt's tensors alive.
    _work_within_memory(work, batch[: len(batch) // 2])
    return _work_within_memory(work, batch[len(batch) // 2 :])


@cache
def _openblas() -> ThreadpoolController:
    """NumPy's and SciPy's threads, which unlike PyTorch's have one count for the whole process."""
    return ThreadpoolController().select(internal_api="openblas")


def _split(graphs: GraphSet, sizes: np.ndarray, capacity: Callable[[int], int]) -> Iterator[GraphBatch]:
    for size in sorted(set(sizes.tolist()) - {0}, reverse=True):
        members = np.flatnonzero(sizes == size)
        count = -(-len(members) // capacity(size))
        for part in range(count):
            yield GraphBatch(graphs, members[part * len(members) // count : (part + 1) * len(members) // count], size)

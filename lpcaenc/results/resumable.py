"""Computing a result straight into its folder, in chunks that any number of processes share.

A process takes whichever chunk is costliest and still free, writes its shards, and leaves a record of them. Whoever
first finds all the records writes the manifest. So racing jobs, the ranks of ``torchrun`` and a job that continues
after a kill are one case. Locks only prevent wasted work: every write is atomic, and a chunk's values are repeatable.
"""

import json
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from lpcaenc.core.files import replacing
from lpcaenc.core.ragged import consecutive_ranges
from lpcaenc.encodings.base import Encoding, Features

from . import storage
from .result import EncodingResult, cache_key, load
from .storage import DamagedResultError

# A chunk ends at whichever of these it reaches first. They bound its memory, and its time to about a minute of a core.
CHUNK_NODES = 2**20
CHUNK_BYTES = 2**27
CHUNK_COST = 2**29
_CHUNKS_PER_RANK = 4
# Each chunk needs a batch for every size of graph, and a GPU is only fast on full batches.
_GPU_GROWTH = 64


def plan_chunks(encoding: Encoding, num_nodes: np.ndarray, on_gpu: bool = False) -> list[tuple[int, int]]:
    """Return ranges of graphs, the costliest first."""
    costs = encoding.cost(num_nodes.astype(np.float64)) + 1
    ranks = int(os.environ.get("WORLD_SIZE", 1))
    shares = [num_nodes / CHUNK_NODES, num_nodes**2 * encoding.bytes_per_pair / CHUNK_BYTES, costs / CHUNK_COST]
    loads = np.max(shares, axis=0) / (_GPU_GROWTH if on_gpu else 1)
    if ranks > 1:
        loads = np.maximum(loads, costs * _CHUNKS_PER_RANK * ranks / costs.sum())
    return sorted(consecutive_ranges(loads), key=lambda chunk: -costs[slice(*chunk)].sum())


def find_or_compute(
    folder: Path,
    description: dict[str, Any],
    chunks: list[tuple[int, int]],
    compute: Callable[[int, int], Features],
    count_found: Callable[[int], object],
) -> EncodingResult:
    """Return the described result from ``folder``, after computing what is absent or damaged."""
    job = _Job(folder, description)
    with suppress(FileNotFoundError, DamagedResultError):
        if (found := load(folder)).metadata == description["metadata"]:  # without a lock: the folder may be read-only
            found.from_cache = True
            return found
    job.discard_damage()

    has_computed = False
    for wait in (False, True):
        for chunk in [chunk for chunk in chunks if chunk not in job.layouts]:
            with suppress(Timeout), job.lock(f"{chunk[0]}-{chunk[1]}").acquire(blocking=wait):
                # In this order, because finishing removes the records.
                if job.find_record(chunk) or job.is_finished():
                    count_found(chunk[1] - chunk[0])
                else:
                    job.add_record(chunk, compute(*chunk))
                    has_computed = True
    job.finish()
    result = load(folder)
    result.from_cache = not has_computed
    return result


class _Job:
    def __init__(self, folder: Path, description: dict[str, Any]) -> None:
        self.folder, self.description = folder, description
        self.scratch = folder / ".work" / cache_key(description["metadata"])
        self.layouts: dict[tuple[int, int], storage.Layout] = {}

    def lock(self, name: str) -> FileLock:
        # Lock files stay: removing one would let two processes hold "the same" lock.
        self.scratch.mkdir(parents=True, exist_ok=True)
        return FileLock(self.scratch / f"{name}.lock")

    def is_finished(self) -> bool:
        with suppress(FileNotFoundError):
            return storage.read_manifest(self.folder)["metadata"] == self.description["metadata"]
        return False

    def discard_damage(self) -> None:
        with self.lock("manifest"):
            try:
                if self.is_finished():
                    load(self.folder)
            except DamagedResultError as error:
                warnings.warn(f"recomputing a damaged cache entry: {error}", RuntimeWarning, stacklevel=2)
                (self.folder / storage.MANIFEST).unlink()

    def find_record(self, chunk: tuple[int, int]) -> bool:
        with suppress(FileNotFoundError, ValueError):
            layout = json.loads(self._record(chunk).read_bytes())
            storage.check_shards(self.folder, layout)
            self.layouts[chunk] = layout
        return chunk in self.layouts

    def add_record(self, chunk: tuple[int, int], features: Features) -> None:
        self.layouts[chunk] = storage.write_shards(self.folder, features, self.scratch)
        with replacing(self._record(chunk)) as file:
            file.write(json.dumps(self.layouts[chunk]).encode())

    def finish(self) -> None:
        with self.lock("manifest"):
            if not self.is_finished():
                layouts = [layout for _, layout in sorted(self.layouts.items())]
                storage.commit(self.folder, layouts, self.description, self.scratch)
                for record in self.scratch.glob("*.json"):
                    record.unlink()

    def _record(self, chunk: tuple[int, int]) -> Path:
        return self.scratch / f"{chunk[0]}-{chunk[1]}.json"

"""The host's share of LPCA-sim on a GPU, measured without one: ``python -m benchmarks.host_share --data-dir data``.

It is the time of ``encode`` on the simulated GPU, less all the time inside PyTorch. The Triton kernels are left out,
and every graph counts as converged in its first cycle. The batches take turns here, and overlap on a GPU.
"""

import argparse
import time
from contextlib import contextmanager
from unittest.mock import patch

import pandas as pd
from torch.utils._python_dispatch import TorchDispatchMode

from lpcaenc import LPCASim, encode
from lpcaenc.core.devices import hardware
from lpcaenc.factorize.backends import descent, selection

from . import RESULTS
from .common import publish
from .simulated_gpu import simulated_gpu
from .workloads import WORKLOADS, load_graphs


@contextmanager
def without_kernels(counts):
    """Count the launches of Triton kernels, and write what they would for graphs that are done at once."""

    def launch(backend, kernel, grid, *arguments, **options):
        counts["kernels"] += 1
        if kernel.__name__ == "descend_graphs":
            descent.State(*arguments[: len(descent.State._fields)]).numbers[:, descent.IS_DONE].fill_(1)
        elif kernel.__name__ == "measure_blocks":
            arguments[3][:, :, :2].zero_(), arguments[3][:, :, 2].fill_(10)

    triton = selection.backend_class("triton")
    with patch.object(triton, "_launch", launch), patch.object(selection, "_find_fault", lambda *_: None):
        yield


class _Keeping(TorchDispatchMode):
    """Holds on to every tensor, since giving memory back to the system is slow, and on a GPU free."""

    def __init__(self):
        super().__init__()
        self.results = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.results.append(func(*args, **kwargs or {}))
        return self.results[-1]


def _without_matrices(backend, batch):
    """Build no n × n matrix, which is all the device's work."""
    return [batch.mask(backend.device)] * 5


def measure(graphs, encoding):
    no_matrices = patch.object(selection.backend_class("triton"), "prepare", _without_matrices)
    with _Keeping(), simulated_gpu() as counts, without_kernels(counts), no_matrices:
        encode(graphs[:10], encoding, device="cuda")
        counts.clear()
        start = time.perf_counter()
        encode(graphs, encoding, device="cuda")
        return {"host_seconds": time.perf_counter() - start - counts["seconds_in_torch"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="where the datasets are; without it, generated stand-ins are used")
    data_dir = parser.parse_args().data_dir
    rows = [
        {"dataset": name} | measure(load_graphs(name, data_dir), LPCASim(*WORKLOADS[name][:2]))
        for name in ("zinc", "peptides_func")
    ]
    publish(pd.DataFrame(rows), RESULTS / "host_share.csv", hardware=hardware())

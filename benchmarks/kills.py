"""Kill a job at random moments, and check its folder after each: ``python -m benchmarks.kills``.

The folder starts with another result. It must open as that or as the finished new one, and the continued job must equal
an unbroken one bit for bit. Chunks are made small, so that many kills fall inside a write.
"""

import multiprocessing
import tempfile
import time
from collections import Counter

import numpy as np
import torch

from lpcaenc import LPCA, LPCASim, encode, load
from lpcaenc.results import resumable

from .workloads import load_graphs

KILLS = 20


def main():
    torch.set_num_threads(1)  # Threads do not survive a fork.
    resumable.CHUNK_NODES = 1000
    graphs, random, states = load_graphs("zinc", None, 3000), np.random.default_rng(0), Counter()
    old, new = encode(graphs, LPCA()), encode(graphs, LPCASim())
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        encode(graphs, LPCASim(), out=folder)
        seconds = time.perf_counter() - start
    while states.total() < KILLS:
        with tempfile.TemporaryDirectory() as folder:
            old.save(folder)
            job = multiprocessing.get_context("fork").Process(
                target=encode, args=(graphs, LPCASim()), kwargs={"out": folder}
            )
            job.start()
            time.sleep(random.uniform(0, 1.1 * seconds))
            job.kill()
            job.join()
            if job.exitcode == 0:
                continue
            stored = load(folder)
            state, expected = ("old", old) if stored.metadata == old.metadata else ("new", new)
            assert torch.equal(stored.nodes, expected.nodes), "a kill damaged the stored result"
            assert torch.equal(encode(graphs, LPCASim(), out=folder).nodes, new.nodes), "the continued job differs"
            states[state] += 1
    print(f"After {KILLS} kills, the folder held {dict(states)}, and every continued job equalled the unbroken one.")


if __name__ == "__main__":
    main()

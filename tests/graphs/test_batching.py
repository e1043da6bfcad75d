import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lpcaenc.graphs import GraphSet, Run, map_batches, padded_sizes, read_edges
from tests.samples import collections, quick, random_matrix

CPU = torch.device("cpu")


def batches_of(matrices, budget=2**30, work=lambda batch: None, **options):
    seen, counted = [], []

    def record(batch):
        work(batch)
        seen.append(batch)

    graphs = GraphSet.from_edges(read_edges(matrices))
    map_batches(graphs, record, Run(CPU, "auto", 0, budget, counted.append), bytes_per_graph=lambda n: n * n, **options)
    assert sum(counted) == pytest.approx(len(matrices))
    return seen


@quick
@given(collections, st.integers(1, 4000), st.booleans())
def test_batches_hold_each_graph_once_within_the_budget(matrices, budget, pad):
    batches = batches_of(matrices, budget, pad=pad)
    assert sorted(i for batch in batches for i in batch.indices) == [i for i, m in enumerate(matrices) if len(m)]
    for batch in batches:
        assert len(batch) == 1 or len(batch) * batch.size**2 <= budget
        for position, adjacency, mask in zip(batch.indices, batch.adjacency(CPU), batch.mask(CPU), strict=True):
            padding = batch.size - len(matrices[position])
            assert pad or padding == 0
            assert np.array_equal(adjacency, np.pad(matrices[position], (0, padding)))
            assert mask.tolist() == [True] * len(matrices[position]) + [False] * padding


def test_padding_is_small():
    n = np.arange(30_000)
    padding = padded_sizes(n) - n
    assert (padding >= 0).all()
    assert (padding <= np.maximum(3, n / 8)).all()


def test_threads_share_the_work_and_the_budget():
    batches = batches_of([random_matrix(64)] * 100, budget=3 * 2 * 64**2, threads=3)
    assert sorted(i for batch in batches for i in batch.indices) == list(range(100))
    assert max(map(len, batches)) == 2


def test_running_out_of_memory_shrinks_the_batch():
    def work(batch, room=3):
        if len(batch) > room:
            raise torch.OutOfMemoryError

    batches = batches_of([np.eye(4)] * 11, work=work)
    assert [i for batch in batches for i in batch.indices] == list(range(11))
    with pytest.raises(torch.OutOfMemoryError):
        batches_of([np.eye(4)] * 2, work=lambda batch: work(batch, room=0))

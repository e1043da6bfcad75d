import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from lpcaenc import LPCA, TSVD, LPCAInv, LPCASim, encode, load
from lpcaenc.graphs import source
from lpcaenc.results import resumable
from tests.samples import as_data, as_dataset, tree

GRAPHS = as_dataset([as_data(tree(5 + seed % 11, seed)) for seed in range(40)])


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(resumable, "CHUNK_NODES", 60)
    monkeypatch.setattr(source, "_EDGES_PER_READ", 70)


@pytest.fixture
def computed(monkeypatch):
    """The number of graphs in each call of LPCASim.compute."""
    counts, compute = [], LPCASim.compute
    monkeypatch.setattr(
        LPCASim, "compute", lambda self, graphs, run: counts.append(len(graphs)) or compute(self, graphs, run)
    )
    return counts


@pytest.mark.parametrize("encoding", [LPCASim(4), LPCAInv(0.3, all_pairs=False)], ids=["factors", "edges"])
@pytest.mark.parametrize("graphs", [GRAPHS, GRAPHS[[30, *range(25)]], GRAPHS[:0]], ids=["all", "selection", "none"])
def test_chunks_give_what_one_piece_gives(encoding, graphs, tmp_path):
    expected = encode(graphs, encoding)
    encode(graphs, encoding, cache_dir=tmp_path / "cache", out=tmp_path / "out")
    result = load(tmp_path / "out")
    assert len(result.parts) > 3 or len(graphs) == 0
    assert result.stats.equals(expected.stats)
    assert result.metadata == expected.metadata
    for found, reference in zip(result, expected, strict=True):
        torch.testing.assert_close(found, reference)
    assert "features" not in vars(result), "reading graphs one by one must not join the shards"


@pytest.mark.parametrize("writes", range(0, 15, 3))
def test_a_job_goes_on_after_a_failed_write_and_the_old_result_survives(writes, tmp_path, monkeypatch, computed):
    old, fsync, allowed = encode(GRAPHS, TSVD(2)), os.fsync, iter(range(writes))
    old.save(tmp_path)

    def fill_the_disk(descriptor):
        if next(allowed, None) is None:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        encode(GRAPHS, LPCASim(4), out=tmp_path)
    assert torch.equal(load(tmp_path).nodes, old.nodes)
    monkeypatch.setattr(os, "fsync", fsync)
    lost = computed[-1]
    encode(GRAPHS, LPCASim(4), out=tmp_path)
    assert sum(computed) == len(GRAPHS) + lost
    assert torch.equal(load(tmp_path).nodes, encode(GRAPHS, LPCASim(4)).nodes)
    assert len(list(tmp_path.glob("*.safetensors"))) == len(load(tmp_path).parts)


def test_racing_jobs_share_the_chunks(tmp_path, computed):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: encode(GRAPHS, LPCASim(4), cache_dir=tmp_path), range(4)))
    assert sum(computed) == len(GRAPHS)
    assert all(torch.equal(result.nodes, results[0].nodes) for result in results)


def test_changing_a_loaded_tensor_leaves_the_file_alone(tmp_path):
    encode(GRAPHS, LPCA(), out=tmp_path)[0].zero_()
    assert load(tmp_path)[0].abs().min() > 0


def test_a_bad_graph_in_a_late_piece_is_named_before_any_work(tmp_path, computed):
    graphs = as_dataset(list(GRAPHS))
    graphs._data.edge_index[0, -1] = 99
    with pytest.raises(ValueError, match="graph 39 has"):
        encode(graphs, LPCASim(), out=tmp_path)
    assert not computed


def test_ranks_get_several_chunks_each_the_costliest_first(monkeypatch):
    monkeypatch.setattr(resumable, "CHUNK_NODES", 10**9)
    monkeypatch.setenv("WORLD_SIZE", "2")
    chunks = resumable.plan_chunks(LPCA(), np.array([20] * 500 + [300] + [20] * 500))
    assert len(chunks) >= 7
    assert chunks[0][0] <= 500 < chunks[0][1]
    assert [graph for chunk in sorted(chunks) for graph in range(*chunk)] == list(range(1001))


def test_a_gpu_gets_a_dataset_of_peptides_in_one_piece(monkeypatch):
    monkeypatch.undo()
    sizes = np.random.default_rng(0).gamma(3.2, 47, 15_535).clip(9, 444).astype(int)
    assert len(resumable.plan_chunks(LPCASim(), sizes)) > 1
    assert resumable.plan_chunks(LPCASim(), sizes, on_gpu=True) == [(0, len(sizes))]

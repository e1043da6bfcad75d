"""The rules that hold for any input to encode."""

import dataclasses
import gc
import pickle
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

import lpcaenc
from lpcaenc import LPCA, RRWP, TSVD, LPCASim, encode
from tests.samples import as_data, collections, everywhere, needs_cuda, quick, random_matrix, tree

pytestmark = pytest.mark.filterwarnings("ignore::lpcaenc.ConvergenceWarning")
factorisations = pytest.mark.parametrize(
    "encoding", [LPCA(5), LPCASim(5, 0.4), TSVD(5)], ids=lambda e: type(e).__name__
)


@everywhere
@factorisations
def test_tiny_and_edgeless_graphs_have_finite_encodings_of_the_usual_width(device, backend, encoding):
    graphs = [np.zeros((0, 0)), np.zeros((1, 1)), np.ones((1, 1)), np.zeros((6, 6)), tree(3), Data(x=torch.ones(2, 1))]
    result = encode(graphs, encoding, device=device, backend=backend)
    assert [tuple(rows.shape) for rows in result] == [(n, 10) for n in (0, 1, 1, 6, 3, 2)]
    assert (result.nodes.dtype, result.nodes.device.type) == (torch.float32, "cpu")
    assert result.nodes.isfinite().all()
    assert list(result.stats) == ["num_nodes", "error", "objective", "steps", "converged"]
    assert np.isfinite(result.stats.to_numpy(float)).all()
    assert result.stats["converged"].all()


@factorisations
def test_no_graphs_give_an_empty_result(encoding):
    result = encode([], encoding)
    assert (len(result), result.width, len(result.stats)) == (0, 10, 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: LPCA(0), "k must be an integer from 1"),
        (lambda: TSVD(2.5), "k must be an integer"),
        (lambda: LPCA(True), "k must be an integer"),
        (lambda: LPCA(10**9), "k must be an integer from 1 to 4096"),
        (lambda: LPCASim(8, -0.1), "gamma must be a finite number ≥ 0 or 'auto'; got -0.1"),
        (lambda: LPCASim(8, float("nan")), "gamma must be"),
        (lambda: LPCASim(8, "0.4"), "gamma must be"),
        (lambda: LPCA(margin=0), "margin must be"),
        (lambda: LPCA(bound=float("inf")), "bound must be"),
        (lambda: LPCA(max_steps=0), "max_steps must be"),
        (lambda: LPCA(normalize="no"), "normalize must be"),
        (lambda: LPCA(gamma=0.4), "gamma"),
        (lambda: encode([tree(3)], LPCA), r"such as LPCA\(k=8\)"),
        (lambda: encode([tree(3)], "lpca"), "encoding must be"),
        (lambda: encode([tree(3)], []), "encoding must be"),
        (lambda: encode([tree(3)], LPCA(), backend="jax"), "backend must be"),
        (lambda: encode([tree(3)], LPCA(), backend="triton", device="cpu"), "needs a cuda device"),
        (lambda: encode([tree(3)], LPCA(), device="gpu"), "device must be"),
        (lambda: encode([tree(3)], LPCA(), device="cuda:99"), "PyTorch sees"),
        (lambda: encode([tree(3)], LPCA(), seed=-1), "seed must be"),
        (lambda: encode([tree(3)], LPCA(), seed=None), "seed must be"),
        (lambda: encode([tree(3)], LPCA(), memory_budget=0), "memory_budget must be"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize(
    ("bad", "message"),
    [(np.ones((2, 3)), "graph 1 must be square"), (Data(num_nodes=10**12), "graph 1 has 1,000,000,000,000 nodes")],
)
def test_bad_graphs_are_refused_before_any_work(monkeypatch, bad, message):
    monkeypatch.setattr(LPCA, "compute", lambda *_: pytest.fail("work started"))
    with pytest.raises(ValueError, match=message):
        encode([tree(5), bad], LPCA())


def test_encodings_are_immutable_values_that_show_every_setting():
    encoding = LPCASim(np.int64(4), 1)
    assert repr(encoding) == (
        "LPCASim(k=4, normalize=True, logits=False, bound=4.0, max_steps=5000, diagonal=True, tie=None, "
        "start='graph', gamma=1.0)"
    )
    assert eval(repr(encoding), vars(lpcaenc.encodings)) == pickle.loads(pickle.dumps(encoding)) == encoding
    with pytest.raises(dataclasses.FrozenInstanceError):
        encoding.k = 5


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("encoding", [LPCA(3, max_steps=800), LPCASim(8, 0.4)], ids=["restarting", "converging"])
@quick
@given(collections, st.sampled_from([1, 2**14, 2**30]))
def test_a_fused_kernel_gives_the_same_bits_alone_and_in_any_batch(device, encoding, matrices, budget):
    together = encode(matrices, encoding, device=device, memory_budget=budget)
    backwards = encode(matrices[::-1], encoding, device=device)
    for position, matrix in enumerate(matrices):
        alone = encode([matrix], encoding, device=device)
        assert torch.equal(alone[0], together[position])
        assert torch.equal(alone[0], backwards[-1 - position])
        assert alone.stats.iloc[0].tolist() == together.stats.iloc[position].tolist()


def test_the_number_of_threads_changes_nothing(monkeypatch):
    graphs = [tree(n, seed) for n in (30, 61) for seed in range(40)]
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda count=threads: count)
        results.append(encode(graphs, LPCASim(), device="cpu"))
    assert torch.equal(results[0].nodes, results[1].nodes)


@pytest.mark.parametrize("encoding", [LPCA(8), LPCASim(8, 0.4)])
def test_pytorch_gives_the_same_encoding_alone_and_in_a_batch(encoding):
    graphs = [tree(n, seed=n) for n in (21, 22, 24, 40)]
    together = encode(graphs, encoding, backend="torch")
    for position, graph in enumerate(graphs):
        torch.testing.assert_close(encode([graph], encoding, backend="torch")[0], together[position], atol=0.02, rtol=0)


@everywhere
@factorisations
def test_the_callers_graphs_and_global_state_stay_as_they_were(device, backend, encoding):
    def global_state():
        seeds = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return seeds, torch.get_num_threads(), torch.get_float32_matmul_precision(), torch.is_grad_enabled()

    graphs = [as_data(random_matrix(n)) for n in (20, 50)]
    before, copies = global_state(), [graph.clone() for graph in graphs]
    encode(graphs, encoding, device=device, backend=backend).attach(graphs)
    assert global_state() == before
    for graph, copy in zip(graphs, copies, strict=True):
        torch.testing.assert_close(graph.to_dict(), copy.to_dict(), atol=0, rtol=0)


@everywhere
def test_the_callers_precision_settings_do_not_reach_the_solver(device, backend):
    graphs = [tree(64)] * 4
    expected = encode(graphs, LPCA(32), device=device, backend=backend)
    torch.set_float32_matmul_precision("medium")
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast(device):
            result = encode(graphs, LPCA(32), device=device, backend=backend)
            assert torch.is_autocast_enabled(device)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.set_default_dtype(torch.float32)
    assert torch.equal(result.nodes, expected.nodes)


def test_a_list_of_encodings_stands_side_by_side():
    graphs = [tree(6), tree(9)]
    joined, lpca, walks = (encode(graphs, encoding) for encoding in ([RRWP(3), LPCA(4)], LPCA(4), RRWP(3)))
    assert torch.equal(joined[1], torch.cat([walks[1], lpca[1]], dim=1))
    assert torch.equal(joined.pairs(1), walks.pairs(1))
    assert torch.equal(joined.factors(1)[1], lpca.factors(1)[1])
    assert joined.stats.equals(lpca.stats)
    with pytest.raises(ValueError, match="exactly one factorisation"):
        encode(graphs, [LPCA(4), TSVD(4)]).factors(0)


def test_asking_a_result_for_what_it_lacks():
    result = encode([tree(6), tree(9)], LPCA())
    assert len(result[-1]) == len(result[torch.tensor(1)]) == 9
    with pytest.raises(IndexError, match="no graph 2 among 2"):
        result[2]
    with pytest.raises(ValueError, match="no pair features"):
        result.pairs(0)


@pytest.mark.parametrize(
    "encoding", [LPCA(), LPCASim(), lpcaenc.TSVD(), lpcaenc.RWSE(), lpcaenc.Diffusion(), lpcaenc.LPCAInv()]
)
def test_a_dropped_result_frees_its_memory_without_the_garbage_collector(encoding):
    graphs = [tree(40)] * 50
    encode(graphs, encoding, device="cpu")
    gc.disable()
    try:
        features = encode(graphs, encoding, device="cpu").parts[0]
        arrays = [weakref.ref(array) for array in vars(features).values() if isinstance(array, np.ndarray)]
        del features
        assert arrays
        assert all(array() is None for array in arrays)
    finally:
        gc.enable()

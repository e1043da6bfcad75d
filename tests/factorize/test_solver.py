import warnings

import networkx as nx
import numpy as np
import pytest
import torch

from lpcaenc import LPCA, BackendWarning, ConvergenceWarning, LPCASim, encode
from lpcaenc.analysis import scipy_baseline
from lpcaenc.factorize.backends import selection
from lpcaenc.factorize.backends.numba import NumbaBackend
from lpcaenc.factorize.backends.torch import TorchBackend
from lpcaenc.factorize.plans import converging
from lpcaenc.graphs import GraphSet, Run, read_edges
from tests.samples import everywhere, random_matrix, tree

FAMILIES = [
    tree(60),
    random_matrix(20),
    1 - tree(20),
    *(nx.to_numpy_array(graph) for graph in (nx.star_graph(30), nx.complete_graph(9), nx.grid_2d_graph(5, 6))),
]


@everywhere
@pytest.mark.parametrize(("margin", "bound"), [(1.0, 4.0), (5.0, 4.0), (0.1, 1.5)])
def test_lpca_reaches_its_margin_within_the_bound(device, backend, margin, bound):
    result = encode(FAMILIES, LPCA(12, margin=margin, bound=bound), device=device, backend=backend)
    assert result.stats["converged"].all()
    assert (result.stats["error"] == 0).all()
    assert result.nodes.abs().max() <= bound
    for position, matrix in enumerate(FAMILIES):
        assert scipy_baseline.least_margin(matrix, *result.factors(position)) >= margin


def test_without_a_margin_lpca_goes_on_to_convergence():
    graphs = [tree(n) for n in (10, 25)]
    stopped, converged = (encode(graphs, LPCA(8, margin=margin)).stats for margin in (1.0, None))
    assert converged["converged"].all()
    assert (converged["objective"] < 1e-2).all()
    assert (stopped["objective"] > 0.3).all()


@everywhere
def test_lpca_sim_is_as_good_as_scipy_and_its_stats_are_true(device, backend):
    graphs = [tree(n, seed=n) for n in range(12, 36, 2)]
    result = encode(graphs, LPCASim(8, 0.4), device=device, backend=backend)
    ours = [scipy_baseline.Objective(a, 0.4).judge(np.hstack(result.factors(i))) for i, a in enumerate(graphs)]
    np.testing.assert_allclose(result.stats["objective"], [fit.objective for fit in ours], rtol=1e-5)
    np.testing.assert_allclose(result.stats["error"], [fit.error for fit in ours])
    excess = result.stats["objective"] / [scipy_baseline.fit(a, 8, 0.4).objective for a in graphs] - 1
    assert excess.mean() <= 1e-3
    assert excess.max() <= 2e-2


def test_only_lpca_sim_normalises_unless_told_otherwise():
    for encoding, is_normalised in [
        (LPCA(), False),
        (LPCASim(), True),
        (LPCA(normalize=True), True),
        (LPCASim(normalize=False), False),
    ]:
        result = encode([tree(9)], encoding)
        rows = torch.cat(result.factors(0), dim=1)
        torch.testing.assert_close(result[0], rows / (rows.norm(dim=1, keepdim=True) + 1e-8) if is_normalised else rows)


@everywhere
def test_a_missed_target_is_marked_and_counted_in_one_warning(device, backend):
    graphs = [tree(30), np.zeros((4, 4)), tree(40)]
    with pytest.warns(ConvergenceWarning, match="2 of 3 graphs") as caught:
        result = encode(graphs, LPCA(1), device=device, backend=backend)
    assert len(caught) == 1
    assert result.stats["converged"].tolist() == [False, True, False]
    assert (result.stats["error"] > 0).tolist() == [True, False, True]
    # The kept factors are those that the stats describe, whichever restart found them.
    kept = scipy_baseline.Objective(graphs[2], 0).judge(np.hstack(result.factors(2)))
    assert result.stats["objective"][2] == pytest.approx(kept.objective, rel=1e-5)
    assert result.stats["steps"].max() < 1000, "a hopeless rank is given up early"


@pytest.mark.parametrize("encoding", [LPCA(8, max_steps=3), LPCASim(8, max_steps=3), LPCA(8, margin=None, max_steps=3)])
def test_running_out_of_steps_is_not_convergence(encoding):
    with pytest.warns(ConvergenceWarning):
        stats = encode([tree(40)], encoding).stats
    assert (stats["steps"][0], stats["converged"][0]) == (3, False)


@pytest.mark.filterwarnings("ignore::lpcaenc.ConvergenceWarning")
def test_restarts_rescue_stragglers():
    graphs = [nx.to_numpy_array(nx.connected_watts_strogatz_graph(16, 2, 0.3, seed=seed)) for seed in range(40)]
    one_cycle, all_cycles = (encode(graphs, LPCA(4, max_steps=steps)).stats["converged"] for steps in (150, 5000))
    assert all_cycles[one_cycle].all()
    assert all_cycles.sum() > one_cycle.sum()


def test_finished_graphs_leave_the_batch(monkeypatch):
    advance, sizes = TorchBackend.advance, []
    monkeypatch.setattr(
        TorchBackend, "advance", lambda self, batch, *rest: sizes.append(len(batch)) or advance(self, batch, *rest)
    )
    encode([np.zeros((40, 40)), random_matrix(40, density=0.1)], LPCA(8, start="noise"), backend="torch")
    assert (sizes[0], sizes[-1]) == (2, 1)


def test_running_out_of_memory_in_mid_solve_changes_nothing(monkeypatch):
    graphs = [tree(12, seed) for seed in range(5)]
    expected = encode(graphs, LPCASim(), backend="numba")
    advance, calls = NumbaBackend.descend, []

    def fail_on_second_call(self, *arguments):
        calls.append(None)
        if len(calls) == 2:
            raise torch.OutOfMemoryError
        return advance(self, *arguments)

    monkeypatch.setattr(NumbaBackend, "descend", fail_on_second_call)
    result = encode(graphs, LPCASim(), backend="numba")
    assert len(calls) > 4
    assert torch.equal(result.nodes, expected.nodes)
    assert result.stats.equals(expected.stats)


def test_auto_takes_the_fused_kernel_up_to_its_size(monkeypatch):
    assert encode([tree(9), tree(30)], LPCA(), device="cpu").backend == "numba"
    monkeypatch.setattr(NumbaBackend, "max_auto_size", 16)
    assert encode([tree(9), tree(30)], LPCA(), device="cpu").backend == "numba+torch"
    assert encode([tree(9), tree(30)], LPCA(), backend="numba").backend == "numba"


def test_ranks_beyond_the_gpu_kernel_go_to_pytorch():
    problem, cuda = selection.Problem(33, 0.0, 4.0, 1.0, 10), torch.device("cuda")
    assert selection.choose_backend("auto", problem, cuda).name == "torch"
    with pytest.raises(ValueError, match="takes k up to 32; got 33"):
        selection.choose_backend("triton", problem, cuda)


@pytest.mark.parametrize("fault", ["could not be built", "disagrees"])
def test_a_faulty_kernel_is_reported_and_pytorch_takes_over(monkeypatch, fault):
    advance = NumbaBackend.advance

    def faulty(self, batch, constants, state, steps):
        if fault == "could not be built":
            raise RuntimeError("no compiler")
        return advance(self, batch, constants, state, steps._replace(beta1=0.79))

    monkeypatch.setattr(NumbaBackend, "advance", faulty)
    monkeypatch.setattr(selection, "_find_fault", selection._find_fault.__wrapped__)
    with pytest.warns(BackendWarning, match=fault):
        result = encode([tree(12)], LPCA(), device="cpu")
    assert (result.backend, result.stats["error"][0]) == ("torch", 0)
    with pytest.raises(ValueError, match=fault):
        encode([tree(12)], LPCA(), backend="numba")


@pytest.mark.parametrize(("gamma", "margin"), [(0.0, 1.0), (0.0, None), (0.4, None)])
def test_the_sound_kernel_passes_its_first_use_check_at_every_rank(gamma, margin):
    with warnings.catch_warnings(action="error", category=BackendWarning):
        for rank in range(1, 34):
            problem = selection.Problem(rank, gamma, 4.0, margin)
            assert selection.choose_backend("auto", problem, torch.device("cpu")).name == "numba"


@pytest.mark.parametrize(
    ("graph", "rank", "gamma"),
    [
        (nx.star_graph(60), 8, 0.1),
        (nx.star_graph(60), 4, 5.0),
        (nx.star_graph(14), 2, 5.0),
        (nx.watts_strogatz_graph(12, 4, 0.2, seed=1), 4, 0.01),
    ],
    ids=["flat valley", "stiff", "saddle", "local minima"],
)
def test_hard_settings_reach_the_baseline(graph, rank, gamma):
    adjacency = nx.to_numpy_array(graph)
    worst = max(scipy_baseline.fit(adjacency, rank, gamma, seed).objective for seed in range(3))
    assert encode([adjacency], LPCASim(rank, gamma)).stats.objective[0] <= 1.02 * worst


def test_uneven_degrees_do_not_end_the_descent_early():
    graphs = [nx.to_numpy_array(nx.gnp_random_graph(70, 0.05, seed=seed, directed=seed > 1)) for seed in range(4)]
    ours = encode(graphs, LPCASim(12, 2.0)).stats["objective"]
    assert (ours / [scipy_baseline.fit(graph, 12, 2.0).objective for graph in graphs]).mean() <= 1.003


@pytest.mark.parametrize(
    "graph", [nx.watts_strogatz_graph(1000, 4, 0.1, seed=0), nx.barabasi_albert_graph(1000, 2, seed=0)]
)
def test_by_default_the_rows_of_a_large_graph_stay_apart(graph):
    assert torch.pdist(encode([graph], LPCASim(), device="cpu")[0]).mean() >= 0.3


@everywhere
def test_the_automatic_gamma_is_0_4_n_over_the_trace(device, backend):
    for adjacency in (tree(25), random_matrix(40)):
        gamma = 0.4 * len(adjacency) / scipy_baseline.similarity_laplacian(adjacency).trace()
        result = encode([adjacency], LPCASim(), device=device, backend=backend)
        judged = scipy_baseline.Objective(adjacency, gamma).judge(np.hstack(result.factors(0)))
        assert result.stats["objective"][0] == pytest.approx(judged.objective, rel=1e-5)


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_progress_moves_within_one_graph_and_an_interrupt_stops_it(backend, monkeypatch):
    shares = []

    def interrupt(share):
        shares.append(share)
        raise KeyboardInterrupt

    # With no tolerance the solve would not end by itself.
    monkeypatch.setattr(converging, "TUNED", converging.TUNED._replace(tolerance=-1.0))
    run = Run(torch.device("cpu"), backend, 0, 2**25, interrupt)
    with pytest.raises(KeyboardInterrupt):
        LPCASim(max_steps=10**6).compute(GraphSet.from_edges(read_edges([tree(400)])), run)
    assert 0 < shares[0] < 1

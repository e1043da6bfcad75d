import networkx as nx
import numpy as np
import pytest

from lpcaenc import LPCA, RWSE, TSVD, ConvergenceWarning, encode, find_rank, load
from lpcaenc.datasets import load_dataset
from tests.samples import everywhere, random_matrix, tree


def planted(n, rank, seed):
    left, right = np.random.default_rng(seed).normal(size=(2, n, rank))
    return (left @ right.T > 0).astype(float)


def assert_proves(result, graphs, threshold):
    for position, graph in enumerate(graphs):
        left, right = (factor.double().numpy() for factor in result.factors(position))
        assert left.shape == (len(graph), result.stats["rank"][position])
        assert np.array_equal(left @ right.T > threshold, graph)


@everywhere
def test_known_ranks_are_found_and_proved(device, backend, tmp_path):
    # The identity matrix has sign rank 3 from four nodes on.
    graphs = [planted(12, 1, 0), planted(10, 2, 1), np.eye(6), np.zeros((3, 3)), np.zeros((0, 0))]
    find_rank(graphs, LPCA, effort=2, device=device, backend=backend).save(tmp_path)
    assert load(tmp_path).stats["rank"].tolist() == [1, 2, 3, 1, 1]
    assert_proves(load(tmp_path), graphs, 0)


def test_the_search_goes_above_its_first_rank_and_ignores_batch_mates():
    graphs = [random_matrix(60, density=0.5), tree(20), tree(19)]
    result = find_rank(graphs, effort=1)
    assert 8 < result.stats["rank"][0] < 24
    assert_proves(result, graphs, 0)
    assert np.array_equal(find_rank(graphs[1:2], effort=1).factors(0)[0], result.factors(1)[0])


def test_leaving_the_diagonal_out_can_lower_the_rank():
    clique = [nx.complete_graph(8)]
    assert [find_rank(clique, diagonal=counts).stats["rank"][0] for counts in (True, False)] == [3, 1]


@pytest.mark.parametrize("method", [LPCA, TSVD])
def test_a_graph_beyond_the_highest_rank_is_marked(method):
    with pytest.warns(ConvergenceWarning, match="1 of 2"):
        stats = find_rank([tree(20), np.ones((3, 3))], method, max_rank=2, effort=1).stats
    assert (stats["converged"].tolist(), stats["rank"].tolist()) == ([False, True], [2, 1])
    assert stats["error"][0] > 0


def test_the_svd_rank_is_the_first_at_which_tsvd_is_exact():
    graphs = [tree(n) for n in (2, 9, 16)] + [random_matrix(14, density=0.3), np.zeros((2, 2))]
    errors = np.array([encode(graphs, TSVD(k)).stats["error"] for k in range(1, 17)])
    result = find_rank(graphs, TSVD)
    assert result.stats["rank"].tolist() == ((errors == 0).argmax(0) + 1).tolist()
    assert_proves(result, graphs, 0.5)


def test_bad_settings_are_named():
    with pytest.raises(TypeError, match="LPCA or TSVD"):
        find_rank([], RWSE)
    with pytest.raises(ValueError, match="max_rank must be an integer from 5"):
        find_rank([], min_rank=5, max_rank=4)


def test_ranks_on_zinc(real_data_dir):
    graphs = load_dataset("zinc", real_data_dir).graphs
    assert (find_rank(graphs[:1000], min_rank=4).stats["rank"] == 4).mean() >= 0.99
    # The published means, 13.85 and 13.98, differ by their bases of tied singular values.
    assert find_rank(graphs[:10_000], TSVD).stats["rank"].mean() == pytest.approx(13.9, abs=0.15)

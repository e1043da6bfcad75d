"""Quality on the three datasets, against SciPy and the thesis' tables."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benchmarks.common import spanning_positions
from benchmarks.workloads import WORKLOADS, dense_adjacency
from lpcaenc import LPCA, TSVD, LPCASim, encode
from lpcaenc.analysis import scipy_baseline
from lpcaenc.datasets import load_dataset


@pytest.mark.parametrize("name", WORKLOADS)
def test_lpca_is_exact_on_every_graph(real_data_dir, name):
    graphs = load_dataset(name, real_data_dir).graphs
    result = encode(graphs, LPCA(WORKLOADS[name].rank))
    assert result.stats["converged"].all()
    assert (result.stats["error"] == 0).all()
    for position in spanning_positions(graphs, 200):
        assert scipy_baseline.least_margin(dense_adjacency(graphs[position]), *result.factors(position)) >= 1


@pytest.mark.parametrize(("name", "count"), [("zinc", 200), ("peptides_func", 40), ("cifar10", 10)])
def test_lpca_sim_has_equal_quality(real_data_dir, name, count):
    rank, gamma = WORKLOADS[name][:2]
    graphs = load_dataset(name, real_data_dir).graphs
    sample = graphs[spanning_positions(graphs, count)]
    with threadpool_limits(1):
        baseline = [scipy_baseline.fit(dense_adjacency(graph), rank, gamma).objective for graph in sample]
    excess = encode(sample, LPCASim(rank, gamma)).stats["objective"] / baseline - 1
    assert excess.mean() <= 1e-3
    assert excess.max() <= 2e-2


@pytest.mark.parametrize(
    ("gamma", "published"),
    [
        (0.2, [0, 0, 0.06, 0.21, 0.47]),
        (0.4, [0.15, 0.43, 0.62, 0.66, 0.84]),
        (0.6, [0.48, 0.69, 0.87, 0.9, 0.97]),
        (0.8, [0.68, 0.9, 0.93, 0.99, 0.99]),
    ],
)
def test_errors_on_zinc_match_table_3_3(real_data_dir, gamma, published):
    stats = encode(load_dataset("zinc", real_data_dir).graphs[:1000], LPCASim(8, gamma)).stats
    by_size = stats.groupby("num_nodes")["error"].agg(["mean", "sem"]).loc[[15, 20, 25, 30, 35]]
    # Three standard errors and the table's rounding. Only one graph has 35 nodes, so it borrows the deviation at 30.
    noise = by_size["sem"].fillna(stats["error"][stats["num_nodes"] == 30].std())
    assert (np.abs(by_size["mean"] - published) <= 3 * noise + 0.005).all()


def test_tsvd_error_on_zinc(real_data_dir):
    errors = encode(load_dataset("zinc", real_data_dir).graphs[:10_000], TSVD(8)).stats["error"]
    assert errors.mean() == pytest.approx(0.503, abs=1e-3)

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given

from lpcaenc import TSVD, NoEncoding, RandomFeatures, by_size, encode, encoding_similarity
from lpcaenc.analysis import write_csv
from tests.samples import collections, quick, random_matrix, tree


def all_pairs(graphs, result):
    rows = [
        ((a[i] != a[j]).sum(), np.linalg.norm(e[i].double() - e[j].double()))
        for a, e in zip(graphs, result, strict=True)
        for i, j in itertools.combinations(range(len(a)), 2)
    ]
    return pd.DataFrame(rows, columns=["distance", "length"], dtype=float)


@quick
@given(collections)
def test_the_curve_equals_a_double_loop(graphs):
    result = encode(graphs, RandomFeatures(3))
    groups = all_pairs(graphs, result).groupby("distance")["length"]
    expected = pd.concat([groups.size(), groups.mean(), groups.std(ddof=0)], axis=1).reset_index()
    np.testing.assert_allclose(
        encoding_similarity(graphs, result).curve.to_numpy(float), expected.to_numpy(float), atol=1e-6
    )


def test_the_correlation_is_spearmans():
    graphs = [tree(30), random_matrix(40), random_matrix(25, density=0.4)]
    result = encode(graphs, TSVD(6))
    expected = scipy.stats.spearmanr(all_pairs(graphs, result)).statistic
    assert encoding_similarity(graphs, result).correlation == pytest.approx(expected, abs=1e-3)
    assert np.isnan(encoding_similarity(graphs, encode(graphs, NoEncoding())).correlation)
    with pytest.raises(ValueError, match="not the graphs"):
        encoding_similarity(graphs[::-1], result)


def test_errors_are_grouped_by_size():
    result = encode([tree(9), np.ones((9, 9)), np.ones((2, 2))], TSVD(1))
    table = by_size(result)
    assert table[["num_nodes", "graphs", "exact_fraction"]].to_numpy().tolist() == [[2, 1, 1], [9, 2, 0.5]]
    assert table["mean_error"][1] == result.stats["error"][0] / 2


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"=name": ["=1+1", "@a", "-0.5", "C"], "value": [-1, 2, 3, 4]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=name,value", "'=1+1,-1", "'@a,2", "-0.5,3", "C,4"]

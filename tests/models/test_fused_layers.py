"""The Numba loops of the layers against autograd on torch's and PyG's float64 forms."""

from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from lpcaenc.models.layers import fusing
from lpcaenc.models.layers.convolutions import GCN, GINE, sum_of_tables
from lpcaenc.models.layers.norms import RectifiedNorm
from tests.samples import quick


@pytest.fixture(autouse=True, scope="module")
def fused_on_any_machine():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fusing, "_MOST_THREADS", torch.get_num_threads())
        yield


def outcome(module, inputs, dtype):
    module = deepcopy(module).to(dtype)
    inputs = [one.to(dtype, copy=True).requires_grad_() if one.is_floating_point() else one for one in inputs]
    torch.manual_seed(0)
    output = module(*inputs)
    output.backward(torch.randn(output.shape[::-1]).T.to(dtype))
    gradients = [one.grad for one in (*inputs, *module.parameters()) if one.requires_grad]
    return [one.double() for one in (output, *gradients, *module.buffers())]


def assert_fused_equals_float64(module, *inputs):
    found, expected = (outcome(module, inputs, dtype) for dtype in (torch.float32, torch.float64))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


@quick
@given(st.integers(1, 20), st.integers(0, 60), st.integers(1, 40))
def test_convolutions_equal_pygs_with_loops_and_repeated_edges(nodes, edges, width):
    torch.manual_seed(edges)
    h, edge_index = torch.randn(width, nodes).T, torch.randint(nodes, (edges, 2)).T
    assert_fused_equals_float64(GINE(nn.Linear(width, 3)), h, edge_index, torch.randn(edges, width))
    assert_fused_equals_float64(GCN(width), h, edge_index, torch.randn(edges))


@quick
@given(st.sampled_from([1, 3, 127, 128, 129, 700]), st.integers(1, 40), st.sampled_from([0, 0.3]), st.booleans())
def test_the_rectified_norm_equals_its_three_steps(rows, width, dropout, training):
    torch.manual_seed(width)
    norm, x = RectifiedNorm(width, dropout).train(training), 30 + torch.arange(rows)[:, None] / 50
    for parameter in norm.parameters():
        nn.init.normal_(parameter)
    assert_fused_equals_float64(norm, x + torch.randn(rows, width))


class Tables(nn.ParameterList):
    def forward(self, codes):
        return sum_of_tables(list(self), codes)

    __call__ = forward


@quick
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(0, 30))
def test_the_sum_of_tables_equals_lookups(sizes, rows):
    codes = torch.stack([torch.randint(size, (rows,)) for size in sizes], dim=1)
    assert_fused_equals_float64(Tables(torch.randn(size, 5) for size in sizes), codes)


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range_is_refused(index):
    indices, h = torch.tensor([[index, 0], [1, 2]]), torch.randn(3, 4)
    with pytest.raises(IndexError, match="out of range"):
        GINE(nn.Identity())(h, indices, torch.randn(2, 4))
    with pytest.raises(IndexError, match="out of range"):
        GCN(4)(h, indices, torch.ones(2))
    with pytest.raises(IndexError, match="out of range"):
        sum_of_tables([h, h], indices)


def test_a_nan_reaches_the_output():
    h = torch.tensor([[torch.nan], [1.0]])
    assert GINE(nn.Identity())(h, torch.tensor([[0], [1]]), torch.zeros(1, 1)).isnan().all()
    assert RectifiedNorm(1)(h).isnan().all()

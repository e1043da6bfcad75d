import numpy as np
import pytest
import torch

from lpcaenc.models.attention import fused as fused_attention
from lpcaenc.models.attention.fused import FusedAttention
from lpcaenc.models.attention.padded import PaddedAttention, group_sizes
from lpcaenc.models.layers.dropout import Dropout

CPU = torch.device("cpu")
SIZES = np.array([5, 0, 33, 1, 16, 17, 2, 8, 33, 70, 0])
LAYOUTS = {
    "fused": FusedAttention,
    "one group": lambda sizes, heads: PaddedAttention(sizes, heads, CPU),
    "many groups": lambda sizes, heads: PaddedAttention(sizes, heads, CPU, group_cost=100),
}


def by_formula(projections, pair_bias, sizes, heads, clipped):
    outputs = []
    for rows, bias in zip(projections.split(sizes.tolist()), pair_bias.split((sizes**2).tolist()), strict=True):
        n = len(rows)
        q, k, v = rows.unflatten(1, (3, heads, -1)).unbind(1)
        logits = torch.einsum("ihc,jhc->ijh", q, k) / q.size(-1) ** 0.5 + bias.view(n, n, heads)
        if clipped:
            weights = logits.clamp(-5, 5).exp() * (1 - torch.eye(n))[:, :, None]
            weights = weights / (weights.sum(1, keepdim=True) + 1e-6)
        else:
            weights = logits.softmax(1)
        outputs.append(torch.einsum("ijh,jhc->ihc", weights, v).flatten(1))
    return torch.cat(outputs)


def random_inputs(sizes, heads, head_width, spread=1.5):
    generator = torch.Generator().manual_seed(0)
    projections = spread * torch.randn(sizes.sum(), 3 * heads * head_width, generator=generator)
    bias = torch.randn((sizes**2).sum(), heads, generator=generator)
    upstream = torch.randn(sizes.sum(), heads * head_width, generator=generator)
    return projections.requires_grad_(), bias.requires_grad_(), upstream


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("heads", "head_width"), [(4, 16), (4, 13), (3, 23), (1, 1)])
@pytest.mark.parametrize("clipped", [False, True])
@pytest.mark.parametrize("biased", [False, True])
def test_values_and_gradients_equal_the_formula(layout, heads, head_width, clipped, biased):
    projections, bias, upstream = random_inputs(SIZES, heads, head_width)
    inputs = [projections, bias] if biased else [projections]
    layout = LAYOUTS[layout](SIZES, heads)
    output = layout.attend(projections, layout.bias(bias, layout.pair_slots()) if biased else None, clipped=clipped)
    expected = by_formula(projections.double(), bias.double() * biased, SIZES, heads, clipped).float()
    torch.testing.assert_close(output, expected, atol=2e-5, rtol=1e-4)
    gradients, expected_gradients = (torch.autograd.grad(result, inputs, upstream) for result in (output, expected))
    torch.testing.assert_close(gradients, expected_gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_huge_logits_stay_finite(layout):
    projections, bias, _ = random_inputs(SIZES, 2, 8, spread=30)
    expected = by_formula(projections.double(), 0 * bias.double(), SIZES, 2, clipped=False).float()
    torch.testing.assert_close(LAYOUTS[layout](SIZES, 2).attend(projections, None), expected, atol=0.05, rtol=1e-3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edge_has_the_slot_of_the_pair_of_its_target_and_source(layout):
    layout = LAYOUTS[layout](np.array([3, 20]), 2)
    edge_index = torch.tensor([[0, 2, 3 + 19], [1, 2, 3 + 4]])
    pairs = [1 * 3 + 0, 2 * 3 + 2, 9 + 4 * 20 + 19]
    assert torch.equal(layout.edge_slots(edge_index), layout.pair_slots().view(-1, 2)[pairs].flatten())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dropout_removes_single_weights_and_has_the_matching_gradient(layout):
    n, p = 40, 0.3
    # With the identity for values, the output is the matrix of weights.
    projections, _, upstream = random_inputs(np.array([n]), 1, n, spread=0.5)
    projections.data[:, 2 * n :] = torch.eye(n)
    torch.manual_seed(0)
    output = LAYOUTS[layout](np.array([n]), 1).attend(projections, None, dropout=p)
    kept = output.detach() != 0
    assert kept.float().mean() == pytest.approx(1 - p, abs=0.04)

    query, key, value = projections.chunk(3, dim=1)
    expected = ((query @ key.T / n**0.5).softmax(1) * kept / (1 - p)) @ value
    torch.testing.assert_close(output, expected, atol=1e-5, rtol=1e-4)
    gradient, expected_gradient = (torch.autograd.grad(result, projections, upstream) for result in (output, expected))
    torch.testing.assert_close(gradient, expected_gradient, atol=1e-5, rtol=1e-3)


def test_threads_change_no_bit(monkeypatch):
    projections, _, upstream = random_inputs(SIZES, 4, 13)
    monkeypatch.setattr(fused_attention, "VECTORS_PER_THREAD", 1)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        output = FusedAttention(SIZES, 4).attend(projections, None)
        results.append((output, *torch.autograd.grad(output, projections, upstream)))
    torch.testing.assert_close(*results, atol=0, rtol=0)


def test_groups_are_split_where_it_saves_more_than_it_costs():
    sizes = np.array([10] * 50 + [11] * 50 + [100])
    assert group_sizes(sizes, group_cost=1_000).tolist() == [10, 11, 100]
    assert group_sizes(sizes, group_cost=1_100).tolist() == [11, 100]
    assert group_sizes(sizes, group_cost=10**6).tolist() == [100]


def test_dropout_is_unbiased_seeded_and_off_in_evaluation():
    dropout, ones = Dropout(0.2), torch.ones(1001, 99)
    torch.manual_seed(0)
    first, second = dropout(ones), dropout(ones)
    torch.manual_seed(0)
    assert torch.equal(dropout(ones), first)
    assert not torch.equal(first, second)
    assert (first == 0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(dropout.eval()(ones), ones)

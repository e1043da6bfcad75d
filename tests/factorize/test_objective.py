"""Each back end against the objective as it is defined, differentiated by autograd in float64."""

import math

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lpcaenc import LPCASim, encode
from lpcaenc.analysis.scipy_baseline import Objective, similarity_laplacian
from lpcaenc.factorize.backends.base import Steps
from lpcaenc.factorize.backends.selection import backend_class
from lpcaenc.factorize.plans import converging
from lpcaenc.factorize.plans.converging import descent
from lpcaenc.factorize.problem import Problem
from lpcaenc.graphs import GraphBatch, GraphSet, read_edges
from tests.samples import everywhere, matrices, quick, random_matrix


def by_definition(matrix, factors, gamma):
    adjacency = torch.from_numpy(matrix)
    factors = torch.from_numpy(factors).double().requires_grad_()
    left, right = factors.chunk(2, dim=1)
    logits = left @ right.T
    margins = (2 * adjacency - 1) * logits
    distance = (adjacency[:, None] != adjacency[None]).sum(2).double()
    gaps = ((factors[:, None] - factors[None]) ** 2).sum(2)
    value = -torch.nn.functional.logsigmoid(margins).sum() + gamma / 2 * (gaps / (distance + 1) ** 2).sum()
    value.backward()
    return value.item(), factors.grad.numpy(), ((logits > 0) != adjacency).sum().item(), margins.min().item()


def first_step(matrix, factors, gradient, gamma, radius):
    """Solve each row's k × k system, which the back ends invert in closed form."""
    n, rank, direction = len(matrix), factors.shape[1] // 2, np.empty_like(gradient)
    curvature = converging.TUNED.curvature * max(min(matrix.sum(), n * n - matrix.sum()) / n, 0.5)
    stiffness = 2 * gamma * similarity_laplacian(matrix).diagonal() + 0.05
    for own, other in ((slice(rank), slice(rank, None)), (slice(rank, None), slice(rank))):
        mean, variance = factors[:, other].mean(0), factors[:, other].var(0).mean()
        for node in range(n):
            system = curvature * np.outer(mean, mean) + (curvature * variance + stiffness[node]) * np.eye(rank)
            direction[node, own] = np.linalg.solve(system, gradient[node, own])
    return (factors - direction * min(1, radius / np.abs(direction).max())).clip(-4, 4)


def check_against_definition(backend_name, device, matrix, rank, gamma, spread):
    n = len(matrix)
    backend = backend_class(backend_name)(Problem(rank, gamma, 4.0, None, 1), torch.device(device))
    batch = GraphBatch(GraphSet.from_edges(read_edges([matrix])), np.array([0]), n + 2)
    padded = np.random.default_rng(n).uniform(-spread, spread, (1, n + 2, 2 * rank)).astype(np.float32)
    value, gradient, wrong, least_margin = by_definition(matrix, padded[0, :n], gamma)
    constants, factors = backend.prepare(batch), backend.put(padded.copy())[0]

    def descend(steps):
        rule = descent(backend.problem, steps)._replace(radius=0.5)
        return backend.descend(batch, constants, factors, rule, np.full(1, np.inf))

    if gamma:
        report = descend(0)
        descend(1)
        expected = first_step(matrix, padded[0, :n].astype(float), gradient, gamma, 0.5)
        is_lower = by_definition(matrix, expected, gamma)[0] < value
        np.testing.assert_allclose(
            torch.as_tensor(factors).cpu()[0, :n], expected if is_lower else padded[0, :n], atol=2e-3
        )
    else:
        # A step of length zero without momentum leaves the gradient in the first moment.
        state = [factors, backend.zeros_like(factors), backend.zeros_like(factors)]
        report = backend.advance(batch, constants, state, Steps(np.zeros(1, "f"), 0.0, 0.5, 1e-8, math.inf, 4.0))
        found = torch.as_tensor(state[1]).cpu().numpy()[0, :n]
        np.testing.assert_allclose(found, gradient, atol=2e-5 * max(np.abs(gradient).max(), 1))
    assert report.objective[0] == pytest.approx(value, rel=1e-5, abs=1e-6)
    assert report.wrong[0] == wrong
    assert report.least_margin[0] == pytest.approx(least_margin, rel=1e-5, abs=1e-5)


@everywhere
@quick
@given(matrices.filter(len), st.integers(1, 32), st.sampled_from([0.0, 0.1, 3.0]), st.sampled_from([0.1, 1.0, 4.0]))
def test_gradient_and_report_follow_the_definition(device, backend, matrix, rank, gamma, spread):
    check_against_definition(backend, device, matrix, rank, gamma, spread)


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("rank", [33, 50, 101])
def test_ranks_beyond_the_gpu_kernel(backend, rank):
    check_against_definition(backend, "cpu", random_matrix(45), rank, 0.4, 0.5)


@pytest.mark.parametrize("gamma", [0.0, 0.7])
def test_the_scipy_baseline_minimises_the_same_objective(gamma):
    matrix, factors = random_matrix(11), np.random.default_rng(0).uniform(-3, 3, (11, 6))
    value, gradient = Objective(matrix, gamma)(factors.ravel())
    expected_value, expected_gradient, *_ = by_definition(matrix, factors, gamma)
    assert value == pytest.approx(expected_value, rel=1e-12)
    np.testing.assert_allclose(gradient, expected_gradient.ravel(), atol=1e-10)


@everywhere
def test_a_limited_reach_weakens_every_pull_alike(device, backend):
    matrix, factors = random_matrix(37), np.random.default_rng(0).uniform(-2, 2, (1, 37, 12)).astype(np.float32)
    chosen = backend_class(backend)(Problem(6, 0.0, 4.0, None, 1), torch.device(device))
    batch = GraphBatch(GraphSet.from_edges(read_edges([matrix])), np.array([0]), 37)
    state = chosen.put(factors.copy(), 0 * factors, 0 * factors)
    chosen.advance(
        batch, chosen.prepare(batch), state, Steps(np.zeros(1, "f"), 0.0, 0.5, 1e-8, math.inf, 4.0, reach=1.5)
    )

    (left, right), signs = np.split(factors[0].astype(float), 2, axis=1), 2 * matrix - 1
    pull = -signs * np.maximum(1 / (1 + np.exp(signs * (left @ right.T))) - 1 / (1 + np.exp(1.5)), 0)
    np.testing.assert_allclose(torch.as_tensor(state[1]).cpu()[0], np.hstack([pull @ right, pull.T @ left]), atol=1e-4)


@pytest.mark.filterwarnings("ignore::lpcaenc.ConvergenceWarning")
@everywhere
def test_the_objective_keeps_its_digits_when_the_first_node_is_a_hub(device, backend):
    star = nx.to_numpy_array(nx.star_graph(150))
    result = encode([star], LPCASim(8, 5.0), device=device, backend=backend)
    expected = Objective(star, 5.0).judge(np.hstack(result.factors(0))).objective
    assert result.stats["objective"][0] == pytest.approx(expected, rel=5e-4)

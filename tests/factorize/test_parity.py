"""The fused kernels against the PyTorch step."""

import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version

import numpy as np
import pytest
import torch
from packaging.version import Version

from benchmarks.parity import RANKS, SIZES, TOLERANCE, deviation
from lpcaenc import LPCA, LPCASim, encode
from lpcaenc.factorize.backends.base import MOST_NODES_IN_ONE_PROGRAM
from tests.samples import needs_cuda, random_matrix, tree

CPU = torch.device("cpu")
fused = pytest.mark.parametrize(
    ("backend", "device"), [("numba", "cpu"), pytest.param("triton", "cuda", marks=needs_cuda)]
)


@contextmanager
def process_with(**environment):
    """Both compilers read their settings once, on import."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            pool.submit(int).result()
        yield lambda *call, **options: pool.submit(*call, **options).result()


@pytest.fixture(scope="module")
def interpret():
    pytest.importorskip("triton")
    if Version(version("triton")) < Version("3.8"):
        pytest.skip("Older interpreters cannot loop to a run-time bound under current NumPy.")
    with process_with(TRITON_INTERPRET="1") as call:
        yield call


@fused
@pytest.mark.parametrize("sizes", [*((n,) for n in SIZES), SIZES, SIZES[::-1]])
@pytest.mark.parametrize("rank", [*RANKS, 8, 20])
@pytest.mark.parametrize("gamma", [0.0, 0.4])
def test_steps_agree(backend, device, sizes, rank, gamma):
    assert deviation(backend, torch.device(device), sizes, rank, gamma) < TOLERANCE


@fused
@pytest.mark.parametrize("rank", [*RANKS, 8, 20])
@pytest.mark.parametrize("reach", [-1.0, 0.5, 3.0, np.inf])
def test_steps_of_limited_reach_agree(backend, device, rank, reach):
    assert deviation(backend, torch.device(device), SIZES, rank, 0.0, reach=reach) < TOLERANCE


@pytest.mark.parametrize(("rank", "reach"), [(3, np.inf), (12, 0.5), (32, np.inf)])
def test_interpreted_triton_steps_towards_a_margin_agree(interpret, rank, reach):
    assert interpret(deviation, "triton", CPU, SIZES[:3], rank, 0.0, steps=2, reach=reach) < TOLERANCE


@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize(("sizes", "gamma"), [(SIZES[:3], 0.4), (SIZES[:2], 0.0)])
def test_interpreted_triton_steps_agree(interpret, sizes, rank, gamma):
    assert interpret(deviation, "triton", CPU, sizes, rank, gamma) < TOLERANCE


@pytest.mark.parametrize("rank", [3, 12, 32])
@pytest.mark.parametrize(("gamma", "reach"), [(0.4, None), (0.0, None), (0.0, 0.5)])
def test_interpreted_triton_steps_agree_across_programs(interpret, rank, gamma, reach):
    size = MOST_NODES_IN_ONE_PROGRAM + 1
    assert interpret(deviation, "triton", CPU, (70,), rank, gamma, steps=2, reach=reach, size=size) < TOLERANCE


def test_interpreted_triton_steps_agree_on_a_large_graph(interpret):
    assert interpret(deviation, "triton", CPU, SIZES[3:], 3, 0.4, steps=1) < TOLERANCE


@pytest.mark.skipif(platform.machine() != "x86_64", reason="These are x86 processors.")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx2,+fma"), ("x86-64", "")])
def test_steps_agree_without_avx512(name, features, tmp_path):
    if features and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("This processor lacks AVX2.")
    with process_with(NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features, NUMBA_CACHE_DIR=str(tmp_path)) as call:
        for rank in RANKS:
            assert call(deviation, "numba", CPU, SIZES, rank, 0.4) < TOLERANCE
            assert call(deviation, "numba", CPU, SIZES, rank, 0.0, reach=0.5) < TOLERANCE
    assert list(tmp_path.rglob("*.nbc")), "the kernel is cached on disk"


def assert_equal_quality(result, expected, encoding):
    assert result.stats["converged"].all()
    if isinstance(encoding, LPCA):
        assert (result.stats["error"] == 0).all()
        assert np.abs(result.stats["steps"] - expected.stats["steps"]).max() <= 2
    else:
        np.testing.assert_allclose(result.stats["objective"], expected.stats["objective"], rtol=3e-3)


@fused
@pytest.mark.parametrize("encoding", [LPCA(12), LPCASim(12, 0.4)])
def test_whole_solves_reach_equal_quality(backend, device, encoding):
    graphs = [tree(n, seed=n) for n in (17, 18, 33, 70)] + [random_matrix(25)]
    result = encode(graphs, encoding, backend=backend, device=device)
    assert result.backend == backend
    assert_equal_quality(result, encode(graphs, encoding, backend="torch", device="cpu"), encoding)


@pytest.mark.parametrize("encoding", [LPCA(8), LPCASim(8, 0.4)])
def test_interpreted_triton_solves_reach_equal_quality(interpret, encoding):
    graphs = [tree(17), tree(19), random_matrix(14)]
    result = interpret(encode, graphs, encoding, backend="triton", device="cpu")
    assert result.backend == "triton"
    assert_equal_quality(result, encode(graphs, encoding, backend="torch", device="cpu"), encoding)
    assert torch.equal(interpret(encode, graphs[:1], encoding, backend="triton", device="cpu")[0], result[0])

"""Pick a back end, and make sure that a fused one works here before trusting it."""

import math
import os
import warnings
from functools import cache
from importlib import import_module
from typing import NamedTuple

import numpy as np
import torch

from lpcaenc.factorize.problem import Problem
from lpcaenc.graphs import EdgeList, GraphBatch, GraphSet

from .base import MOST_NODES_IN_ONE_PROGRAM, Backend, Descent, Steps
from .torch import TorchBackend


class BackendWarning(RuntimeWarning):
    """A fused kernel is unusable here, and PyTorch takes over."""


class _Fused(NamedTuple):
    class_name: str
    device_type: str
    max_rank: float
    has_ridge: bool

    def lacks(self, problem: Problem) -> str | None:
        """Say what the kernel cannot do for this problem, if anything."""
        if problem.tie or (problem.ridge and not self.has_ridge):
            return "does not cover this variant of LPCA"
        return f"takes k up to {self.max_rank}; got {problem.rank}" if problem.rank > self.max_rank else None


_FUSED = {
    "numba": _Fused("NumbaBackend", "cpu", math.inf, True),
    "triton": _Fused("TritonBackend", "cuda", 32, False),
}


def check_backend(name: str, device: torch.device) -> None:
    if name not in ("auto", "torch", *_FUSED):
        raise ValueError(f"backend must be 'auto', 'torch', 'numba' or 'triton'; got {name!r}")
    if name in _FUSED and device.type != _FUSED[name].device_type and not _is_interpreted(name):
        raise ValueError(f"backend {name!r} needs a {_FUSED[name].device_type} device, but the device is '{device}'")


def choose_backend(name: str, problem: Problem, device: torch.device, most_nodes: int = 0) -> Backend:
    is_forced = name != "auto"
    if not is_forced:
        name, fused = next(item for item in _FUSED.items() if item[1].device_type == device.type)
        if fused.lacks(problem):
            name = "torch"
    if name == "torch":
        return TorchBackend(problem, device)
    if lack := _FUSED[name].lacks(problem):
        raise ValueError(f"backend {name!r} {lack}. Use 'auto'")
    # These select which variant of a kernel is built.
    variant = min(problem.rank, 32), problem.margin is None, bool(problem.gamma)
    fault = _find_fault(name, device, *variant, 40)
    if not fault and name == "triton" and most_nodes > MOST_NODES_IN_ONE_PROGRAM:
        fault = _find_fault(name, device, *variant, MOST_NODES_IN_ONE_PROGRAM + 1)
    if fault:
        if is_forced:
            raise ValueError(f"the {name} kernel {fault}; backend 'torch' works everywhere")
        warnings.warn(f"the {name} kernel {fault}; using PyTorch instead", BackendWarning, stacklevel=2)
        return TorchBackend(problem, device)
    return backend_class(name)(problem, device)


def backend_class(name: str) -> type[Backend]:
    if name == "torch":
        return TorchBackend
    return getattr(import_module(f".{name}", __package__), _FUSED[name].class_name)


def trial_steps(
    backend: Backend, batch: GraphBatch, count: int = 3, reach: float = math.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Take a few steps from a fixed state. Return the state's real rows and the report, to compare back ends by."""
    generator, problem = np.random.default_rng(0), backend.problem
    shape = (len(batch), batch.size, 2 * problem.rank)
    # Moments from mid-solve: from zero, a first step is the bare sign of the gradient, which rounding can flip.
    lows = [-1.0] if problem.margin is None else [-1, -1, 0.5]
    state = backend.put(*(generator.uniform(low, 1, shape).astype(np.float32) for low in lows))
    if problem.margin is None:
        rule = Descent(count, 0.0, 1.0, 0.3, 4, 0.0, 1.0, 0.5, 0.4)
        report = backend.descend(batch, backend.prepare(batch), state[0], rule, np.full(len(batch), 1e30))
    else:
        steps = Steps(np.linspace(0.3, 0.1, count, dtype=np.float32), 0.8, 0.9, 1e-8, 1e9, problem.bound, reach)
        report = backend.advance(batch, backend.prepare(batch), state, steps)
    rows = np.zeros((len(state), batch.graphs.total_nodes, shape[2]), dtype=np.float32)
    for out, padded in zip(rows, state, strict=True):
        batch.write_nodes(out, padded)
    return rows, np.array(report)


@cache
def _find_fault(
    name: str, device: torch.device, rank: int, converges: bool, has_similarity: bool, size: int
) -> str | None:
    problem = Problem(rank, gamma=0.5 * has_similarity, bound=1.0, margin=None if converges else 1.0)
    sizes = np.array([37, 5])
    edges = np.random.default_rng(0).integers(sizes, size=(2, 60, 2)).reshape(2, -1)
    graphs = GraphSet.from_edges(EdgeList(sizes, np.tile([0, 1], 60), *edges))
    batch = GraphBatch(graphs, np.arange(2), size)
    for reach in (math.inf,) if converges else (math.inf, 0.5):
        try:
            state, report = trial_steps(backend_class(name)(problem, device), batch, reach=reach)
        except Exception as error:  # compilers and drivers fail in ways of their own
            return f"could not be built ({type(error).__name__}: {error})"
        expected_state, expected_report = trial_steps(TorchBackend(problem, device), batch, reach=reach)
        agrees = np.allclose(state, expected_state, rtol=1e-3, atol=1e-3)
        if not (agrees and np.allclose(report, expected_report, rtol=5e-3, atol=1e-3)):
            return "disagrees with the PyTorch step"
    return None


def _is_interpreted(name: str) -> bool:
    """Triton's interpreter runs its kernels on CPU tensors, for testing."""
    return name == "triton" and os.environ.get("TRITON_INTERPRET") == "1"

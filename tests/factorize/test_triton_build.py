"""Compile the CUDA kernel from the back end's real launch, which takes no GPU."""

import subprocess
from math import inf
from types import SimpleNamespace

import pytest
import torch

from benchmarks.parity import mixed_batch
from lpcaenc.factorize.backends.selection import backend_class, trial_steps
from lpcaenc.factorize.problem import Problem

triton = pytest.importorskip("triton")


def build(monkeypatch, capability, n, rank, gamma, reach):
    from triton.backends.compiler import GPUTarget

    from lpcaenc.factorize.backends import triton as triton_backend

    # Triton keeps its compiled kernels by device, so each target poses as a device of its own.
    driver = SimpleNamespace(
        get_current_device=lambda: f"sm_{capability}",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    kernel, built = triton_backend.advance_graphs, []

    class CompileOnly:
        def __getitem__(self, grid):
            return lambda *arguments, **options: built.append(kernel.warmup(*arguments, grid=grid, **options))

    monkeypatch.setattr(triton_backend, "advance_graphs", CompileOnly())
    backend = backend_class("triton")(Problem(rank, gamma, 4.0, None, 3), torch.device("cpu"))
    trial_steps(backend, mixed_batch([n]), reach=reach)
    return built[0]


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize(
    ("n", "rank", "gamma", "reach"),
    [
        (17, 8, 0.0, inf),
        (17, 8, 0.4, inf),
        (444, 8, 0.0, 1.6),
        (444, 8, 0.1, inf),
        (118, 12, 0.0, inf),
        (118, 12, 2.0, inf),
        (118, 16, 0.0, 1.6),
        (33, 32, 0.4, inf),
    ],
)
def test_the_kernel_compiles(monkeypatch, tmp_path, capability, n, rank, gamma, reach):
    kernel = build(monkeypatch, capability, n, rank, gamma, reach)
    assert f".target sm_{capability}" in kernel.asm["ptx"]
    assert kernel.metadata.shared <= 48 * 1024
    if capability == 90:
        (tmp_path / "kernel.cubin").write_bytes(kernel.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", tmp_path / "kernel.cubin"]
        assert " STACK:0 " in subprocess.check_output(command, text=True), "registers spill"

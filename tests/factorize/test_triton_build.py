"""Compile the CUDA kernels from their real launches, which takes no GPU."""

import re
import subprocess
from types import SimpleNamespace

import pytest
import torch

from benchmarks.parity import mixed_batch
from lpcaenc.factorize.backends.selection import backend_class, trial_steps
from lpcaenc.factorize.problem import Problem

triton = pytest.importorskip("triton")


def pose_as_gpu(monkeypatch, capability):
    from triton.backends.compiler import GPUTarget

    # Triton keeps its compiled kernels by device, so each target poses as a device of its own.
    driver = SimpleNamespace(
        get_current_device=lambda: f"sm_{capability}",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)


def resources(kernel, folder):
    (folder / "kernel.cubin").write_bytes(kernel.asm["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", folder / "kernel.cubin"]
    return dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))


def build(monkeypatch, capability, rank, gamma, margin):
    from lpcaenc.factorize.backends import triton as triton_backend

    pose_as_gpu(monkeypatch, capability)
    built = {}

    def compile_only(self, kernel, grid, *arguments, **options):
        settings = triton_backend.launch_settings(self.problem.rank)
        built[kernel.__name__, options.get("EVALUATES"), options.get("UPDATES")] = kernel.warmup(
            *arguments, grid=grid, **options, **settings
        )

    monkeypatch.setattr(triton_backend.TritonBackend, "_launch", compile_only)
    backend = backend_class("triton")(Problem(rank, gamma, 4.0, margin), torch.device("cpu"))
    for size in (33, triton_backend.MOST_NODES_IN_ONE_PROGRAM + 1):
        trial_steps(backend, mixed_batch([size]), 1)
    return built


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize("rank", [8, 16, 32])
@pytest.mark.parametrize(("gamma", "margin"), [(0.0, 1.0), (0.0, None), (0.4, None)])
def test_every_variant_compiles_without_spills(monkeypatch, tmp_path, capability, rank, gamma, margin):
    built = build(monkeypatch, capability, rank, gamma, margin)
    assert len(built) == 4
    for name, kernel in built.items():
        assert f".target sm_{capability}" in kernel.asm["ptx"]
        usage = resources(kernel, tmp_path)
        assert usage["STACK"] == "0", f"{name} spills registers"
        assert kernel.metadata.shared <= 32 * 1024
        # A multiprocessor has 65,536 registers for 2,048 threads, so 128 for each allow a quarter of them to run.
        assert rank > 8 or int(usage["REG"]) <= 128, name


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize(("dtype", "width"), [(torch.float32, 64), (torch.bfloat16, 17), (torch.float32, 1)])
def test_the_masked_norm_compiles_without_spills(monkeypatch, tmp_path, capability, dtype, width):
    from lpcaenc.models.layers.masked_norm import masked_batch_norm

    pose_as_gpu(monkeypatch, capability)
    built = []

    def compile_only(kernel, grid):
        return lambda *arguments, **options: built.append(kernel.warmup(*arguments, grid=grid, **options))

    monkeypatch.setattr(triton.JITFunction, "__getitem__", compile_only)
    x = torch.zeros(100, width, dtype=dtype, requires_grad=True)
    masked_batch_norm(x, torch.nn.BatchNorm1d(width), torch.tensor(90)).sum().backward()
    assert [resources(kernel, tmp_path)["STACK"] for kernel in built] == ["0"] * 4

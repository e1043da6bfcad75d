"""Which device works, and at what precision."""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


def find_device(device: str | torch.device, backend: str = "auto") -> torch.device:
    if device == "auto":
        device = "cuda" if backend != "numba" and torch.cuda.is_available() else "cpu"
    kind, _, number = str(device).partition(":")
    if kind not in ("cpu", "cuda") or not (number.isdecimal() or str(device) == kind):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {device!r}")
    if kind == "cpu":
        return torch.device("cpu")
    if int(number or 0) >= torch.cuda.device_count():
        raise ValueError(f"device is {str(device)!r}, but PyTorch sees {torch.cuda.device_count()} CUDA devices")
    return torch.device("cuda", int(number) if number else torch.cuda.current_device())


def hardware(device: str | torch.device = "cpu") -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"


def device_memory(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).total_memory


def add_rows(out: torch.Tensor, rows: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Add ``values`` to these rows of ``out``, in a repeatable order. Each device has its own operation for that."""
    return out.index_add_(0, rows, values) if out.is_cpu else out.index_put_((rows,), values, accumulate=True)


def eigensolver_bytes(device: torch.device) -> int:
    """Return an allowance for the workspace that a batched ``eigh`` takes for each matrix, however small."""
    return 0 if device.type == "cpu" else 2**20


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Suspend the caller's autocast, TF32 or bfloat16 products, and default dtype and device."""
    matmul: Any = torch.backends.cuda.matmul if device.type == "cuda" else torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    with ExitStack() as restore:
        if (precision := matmul.fp32_precision) in ("tf32", "bf16"):
            restore.callback(setattr, matmul, "fp32_precision", precision)
            matmul.fp32_precision = "ieee"
        if (dtype := torch.get_default_dtype()) != torch.float32:
            restore.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":
            restore.enter_context(torch.device("cpu"))
        with torch.autocast(device.type, enabled=False):
            yield

"""Which device works, and at what precision."""

from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Suspend the caller's autocast and TF32 or bfloat16 products, under which a margin would mean little."""
    matmul: Any = torch.backends.cuda.matmul if device.type == "cuda" else torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    previous = matmul.fp32_precision
    is_reduced = previous in ("tf32", "bf16")
    try:
        if is_reduced:
            matmul.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        if is_reduced:
            matmul.fp32_precision = previous

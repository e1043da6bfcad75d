"""Moves arrays between the host and a device, several in one copy and through pinned memory."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

# Triton builds another variant of a kernel for each pointer that is not a multiple of this.
_ALIGNMENT = 16


def upload(device: torch.device, *arrays: np.ndarray) -> list[Tensor]:
    """Copy arrays to a device without waiting for it. A CPU shares them."""
    tensors = [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]
    if device.type == "cpu":
        return tensors
    staged = torch.empty(_starts(tensors)[-1], dtype=torch.uint8, pin_memory=True)
    for view, tensor in zip(_views(staged, tensors), tensors, strict=True):
        view.numpy()[...] = tensor.numpy()
    return _views(staged.to(device, non_blocking=True), tensors)


def download(*tensors: Tensor) -> list[np.ndarray]:
    """Copy tensors to the host, with one wait. From a GPU, the arrays lie in pinned memory."""
    if tensors[0].is_cpu:
        return [tensor.numpy() for tensor in tensors]
    packed = tensors[0].new_empty(_starts(tensors)[-1], dtype=torch.uint8)
    for view, tensor in zip(_views(packed, tensors), tensors, strict=True):
        view.copy_(tensor)
    staged = torch.empty(len(packed), dtype=torch.uint8, pin_memory=True).copy_(packed)
    return [view.numpy() for view in _views(staged, tensors)]


@cache
def side_streams(device: torch.device, count: int) -> list[torch.cuda.Stream]:
    """Return the same streams each time, since PyTorch reuses freed memory only within a stream."""
    return [torch.cuda.Stream(device) for _ in range(count)]


def _starts(tensors: Sequence[Tensor]) -> list[int]:
    return list(accumulate((-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT for tensor in tensors), initial=0))


def _views(buffer: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [
        buffer[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)
        for start, tensor in zip(_starts(tensors), tensors, strict=False)
    ]

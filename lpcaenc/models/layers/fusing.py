"""When a Numba loop may take the place of torch's operations in a layer, and how it gets the tensors."""

import numpy as np
import torch
from torch import Tensor

# The loops use one thread. With more threads than this, torch's several passes are expected to be quicker.
_MOST_THREADS = 4


def can_fuse(*tensors: Tensor) -> bool:
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu") or torch.get_num_threads() > _MOST_THREADS:
        return False
    return all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)


def arrays(*tensors: Tensor) -> list[np.ndarray]:
    """An array shares the memory of a contiguous tensor, so a loop can fill it."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]

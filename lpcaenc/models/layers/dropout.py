"""Dropout that is quick on a CPU."""

import numpy as np
import torch
from torch import Tensor, nn

from lpcaenc.core.checks import check_numbers

_LEVELS = 2**16


def random_keep(count: int, p: float) -> tuple[np.ndarray, float]:
    """Which of ``count`` entries survive dropout, and their scale. ``p`` is rounded down to a multiple of 2⁻¹⁶.

    Torch's CPU generator spends about 10 ns on each entry of a mask, more than attention spends on computing that
    entry. Here it only seeds a bulk generator, so ``torch.manual_seed`` still decides the masks.
    """
    dropped_levels = int(p * _LEVELS)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    levels = generator.random_raw(count // 4 + 1).view(np.uint16)[:count]
    return levels >= dropped_levels, _LEVELS / (_LEVELS - dropped_levels)


class Dropout(nn.Module):
    """``nn.Dropout`` with the masks of :func:`random_keep` on a CPU."""

    def __init__(self, p: float) -> None:
        super().__init__()
        check_numbers(0, 1, dropout=p)
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return x
        if not x.is_cpu or torch.compiler.is_compiling():
            return nn.functional.dropout(x, self.p)
        keep, scale = random_keep(x.numel(), self.p)
        return x * torch.from_numpy(keep * np.float32(scale)).view(x.shape).to(x.dtype)

    def extra_repr(self) -> str:
        return f"p={self.p}"

"""Attention on a CPU through the Numba kernel, held to the padded torch form by parity tests."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lpcaenc.core.simd.vectors import LANES
from lpcaenc.models.attention import kernel as attention_kernel
from lpcaenc.models.attention.pair_layout import PairLayout, starts
from lpcaenc.models.layers.dropout import random_keep

# With less work than this, starting a thread costs more than it saves.
VECTORS_PER_THREAD = 50_000


class FusedAttention(PairLayout):
    """Computes in float32, also under autocast."""

    key_stride = LANES

    def __init__(self, sizes: np.ndarray, heads: int) -> None:
        super().__init__(sizes, heads, torch.device("cpu"))
        tiles = -(-sizes // LANES)
        vectors = heads * tiles * sizes
        self.bias_length, self.tile_count = int(vectors.sum()) * LANES, int(tiles.sum())
        self._offsets = (np.append(starts(sizes), len(self.graph)), starts(vectors), starts(tiles))
        graph, (tile, lane) = self.graph[:, None], np.divmod(self.position[:, None], LANES)
        first_vector = starts(vectors)[graph] + (np.arange(heads) * tiles[graph] + tile) * sizes[graph]
        self._place(first_vector * LANES + lane)

    @torch.compiler.disable
    def attend(self, projections: Tensor, bias: Tensor | None, dropout: float = 0.0, clipped: bool = False) -> Tensor:
        keep, keep_scale = random_keep(self.bias_length, dropout) if dropout else (np.empty(0, dtype=bool), 1.0)
        rule = (clipped, lane_bits(keep), keep_scale)
        bias = projections.new_empty(0) if bias is None else bias
        return _Attend.apply(projections.float().contiguous(), bias.float(), self, rule)

    def launch(self, kernel: Callable[..., None], rule: tuple[Any, ...], *tensors: Tensor) -> None:
        launch_on_graphs(kernel, self.sizes, self.bias_length, (*self._offsets, *rule), tensors)


def launch_on_graphs(
    kernel: Callable[..., None], sizes: np.ndarray, entries: int, plan: tuple[Any, ...], tensors: Sequence[Tensor]
) -> None:
    """Run a kernel on all graphs, with as many threads as torch uses and its ``entries`` of work are worth."""
    arguments = (*plan, *(tensor.detach().numpy() for tensor in tensors))
    threads = min(torch.get_num_threads(), entries // (LANES * VECTORS_PER_THREAD))
    if threads <= 1:
        kernel(np.arange(len(sizes)), *arguments)
        return
    by_size = sizes.argsort()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda first: kernel(by_size[first::threads].copy(), *arguments), range(threads)))


def lane_bits(keep: np.ndarray) -> np.ndarray:
    """Pack a mask into an integer for each vector."""
    return np.packbits(keep, bitorder="little").view(f"u{LANES // 8}")


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projections: Tensor, bias: Tensor, layout: FusedAttention, rule: tuple[Any, ...]) -> Tensor:
        output = projections.new_empty(len(projections), projections.size(1) // 3)
        statistics = projections.new_empty(layout.tile_count, layout.heads, 2 * LANES)
        layout.launch(attention_kernel.attend, rule, projections, bias, output, statistics)
        ctx.layout, ctx.rule = layout, rule
        ctx.save_for_backward(projections, bias, output, statistics)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor, Tensor, None, None]:
        saved = ctx.saved_tensors
        d_projections, d_bias = torch.empty_like(saved[0]), torch.empty_like(saved[1])
        gradients = (d_output.contiguous(), d_projections, d_bias)
        ctx.layout.launch(attention_kernel.attend_backward, ctx.rule, *saved, *gradients)
        return d_projections, d_bias, None, None

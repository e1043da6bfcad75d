"""Fused Adam steps towards a margin: one graph at a time, within the processor's caches."""

import math
from typing import Any

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.vectors import (
    LANES,
    clear,
    if_bit,
    lanes_before,
    load,
    maximum,
    minimum,
    pointer_to,
    shift,
    sqrt,
    store,
)
from lpcaenc.factorize.backends.base import Steps

from .all_pairs import logistic_gradient, measure
from .layout import IS_CANCELLED, STEPS_TAKEN, Space, Work, panel_area, read_panels, work_on, write_panels
from .near_pairs import near_gradient

PANELS = 2


@njit(error_model="numpy")
def _adam_step(
    w: Work, means: Any, variances: Any, rate: float, beta1: float, beta2: float, epsilon: float, bound: float
) -> None:
    for block in range(w.blocks):
        real = lanes_before(w.n - block * LANES)
        for column in range(2 * w.span):
            offset = (block * w.width + column) * LANES
            gradient = if_bit(real, load(w.gradient, offset), 0.0)
            mean = beta1 * load(means, offset) + (1 - beta1) * gradient
            variance = beta2 * load(variances, offset) + (1 - beta2) * gradient * gradient
            moved = load(w.factors, offset) - rate * mean / (sqrt(variance) + epsilon)
            store(means, offset, mean)
            store(variances, offset, variance)
            store(w.factors, offset, maximum(minimum(moved, bound), -bound))


@kernel
def advance_graphs(
    rows: Any,
    state: tuple[np.ndarray, np.ndarray, np.ndarray],
    steps: Steps,
    diagonal: bool,
    space: Space,
    near_rows: np.ndarray,
    report: np.ndarray,
) -> None:
    """Advance the state of a batch, and fill ``report[5, graphs]``. Empty moments start at zero and are not kept."""
    size, rank = state[0].shape[1], state[0].shape[2] // 2
    parts, rates = 3 if len(state[1]) else 1, steps.rates
    means = pointer_to(space.scratch)
    variances = shift(means, panel_area(size, rank))

    for slot, graph in enumerate(rows[3]):
        w = work_on(rows, graph, space, PANELS, size, rank, diagonal)
        panels = (w.factors, means, variances)
        for part in range(3):
            if part < parts:
                read_panels(w, shift(pointer_to(state[part]), slot * size * 2 * rank), panels[part])
            else:
                clear(panels[part], w.blocks * LANES * w.width)

        taken = 0
        while taken < len(rates) and not w.control[IS_CANCELLED]:
            if steps.reach < math.inf:
                is_done = near_gradient(w, steps.reach, pointer_to(near_rows)) >= steps.stop_margin
            else:
                is_done = logistic_gradient(w, steps.stop_margin, False)[0]
            if is_done:
                break
            _adam_step(w, means, variances, rates[taken], steps.beta1, steps.beta2, steps.epsilon, steps.bound)
            w.control[STEPS_TAKEN] = taken = taken + 1

        report[0, slot] = taken
        report[1, slot], report[2, slot], report[3, slot] = measure(w)
        report[4, slot] = report[3, slot] >= steps.stop_margin
        for part in range(parts):
            write_panels(w, panels[part], shift(pointer_to(state[part]), slot * size * 2 * rank))

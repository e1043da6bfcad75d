"""The fused CPU step: one graph at a time, within the processor's caches."""

import math

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.vectors import (
    LANES,
    clear,
    if_bit,
    lane_sum,
    lanes_before,
    load,
    maximum,
    minimum,
    pointer_to,
    shift,
    splat,
    sqrt,
    store,
)

from .all_pairs import logistic_gradient, measure
from .layout import TILE, Work, add_to_gradient, mark_edges, padded_widths, read_panels, round_up, write_panels
from .near_pairs import near_gradient
from .similarity import Program, run_program


@njit(error_model="numpy")
def _adam_step(
    w: Work, rate: float, bias_rate: float, beta1: float, beta2: float, epsilon: float, decay: float, bound: float
) -> None:
    for block in range(w.blocks):
        real = lanes_before(w.n - block * LANES)
        for column in range(2 * w.span):
            offset = (block * w.width + column) * LANES
            factors = load(w.factors, offset)
            gradient = if_bit(real, load(w.gradient, offset) + decay * factors, 0.0)
            mean = beta1 * load(w.mean, offset) + (1 - beta1) * gradient
            variance = beta2 * load(w.variance, offset) + (1 - beta2) * gradient * gradient
            moved = factors - (rate if column and column != w.span else bias_rate) * mean / (sqrt(variance) + epsilon)
            store(w.mean, offset, mean)
            store(w.variance, offset, variance)
            store(w.factors, offset, maximum(minimum(moved, bound), -bound))


@njit(error_model="numpy")
def _penalty(w: Work, program: Program, weight_decay: float) -> float:
    similarity, doubled = run_program(w, program, True), splat(0.0)
    for offset in range(0, w.n * w.width, LANES):
        doubled += load(w.rows, offset) * load(similarity, offset)
    for offset in range(0, w.blocks * LANES * w.width, LANES):
        doubled += weight_decay * load(w.factors, offset) * load(w.factors, offset)
    return lane_sum(doubled) / 2


def scratch_size(size: int, rank: int) -> int:
    """Four sets of panels, the strip, a tile, and the similarity table, which has at most four rows per node."""
    return 9 * round_up(size, LANES) * padded_widths(rank)[1] + TILE


@kernel
def advance_graphs(
    node_ptr: np.ndarray,
    row_ptr: np.ndarray,
    targets: np.ndarray,
    indices: np.ndarray,
    ends: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    rates: np.ndarray,
    beta1: float,
    beta2: float,
    epsilon: float,
    stop_margin: float,
    reach: float,
    bias_share: float,
    weight_decay: float,
    bound: float,
    diagonal: bool,
    scratch: np.ndarray,
    edge_bits: np.ndarray,
    cursors: np.ndarray,
    near_rows: np.ndarray,
    report: np.ndarray,
) -> None:
    """Advance the state of the graphs ``indices``, and fill ``report[4, graphs]``.

    ``ends``, ``offsets`` and ``weights`` hold the similarity programs, and are empty without that term. Empty moments
    start at zero and are not kept. ``scratch`` is zeroed and holds :func:`scratch_size` numbers. ``edge_bits`` has a
    word per row and block; given ``cursors``, one per row, it needs only a word per row.
    """
    size, rank = factors.shape[1], factors.shape[2] // 2
    span, width = padded_widths(rank)
    area, base = round_up(size, LANES) * width, pointer_to(scratch)
    stored = (pointer_to(factors), pointer_to(mean), pointer_to(variance))
    parts, has_similarity = 3 if len(mean) else 1, ends.size > 0

    for slot, graph in enumerate(indices):
        n = node_ptr[graph + 1] - node_ptr[graph]
        w = Work(
            n, round_up(n, LANES) // LANES, rank, span, width, diagonal, len(cursors) > 0,
            shift(pointer_to(row_ptr), node_ptr[graph]), pointer_to(targets), pointer_to(cursors),
            pointer_to(edge_bits), base, shift(base, area), shift(base, 2 * area), shift(base, 3 * area),
            shift(base, 4 * area), shift(base, 5 * area), shift(base, 5 * area + TILE),
        )  # fmt: skip
        program = Program(pointer_to(ends[slot]), pointer_to(offsets[slot]), pointer_to(weights[slot]))
        if not w.is_tiled:
            mark_edges(w)
        for part in range(3):
            if part < parts:
                read_panels(w, shift(stored[part], slot * size * 2 * rank), shift(base, part * area))
            else:
                clear(shift(base, part * area), w.blocks * LANES * width)

        taken = 0
        while taken < len(rates):
            if reach < math.inf:
                is_done = near_gradient(w, reach, pointer_to(near_rows)) >= stop_margin
            else:
                is_done = logistic_gradient(w, stop_margin)
            if is_done:
                break
            if has_similarity:
                add_to_gradient(w, run_program(w, program, False), width, 2 * span)
            _adam_step(w, rates[taken], rates[taken] * bias_share, beta1, beta2, epsilon, weight_decay, bound)
            taken += 1

        objective, wrong, least_margin = measure(w)
        if has_similarity:
            objective += _penalty(w, program, weight_decay)
        report[0, slot], report[1, slot], report[2, slot], report[3, slot] = taken, objective, wrong, least_margin
        for part in range(parts):
            write_panels(w, shift(base, part * area), shift(stored[part], slot * size * 2 * rank))

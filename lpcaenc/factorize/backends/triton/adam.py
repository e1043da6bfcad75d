"""Fused Adam steps towards a margin, in the same two parts as :mod:`.descent`."""

import triton
import triton.language as tl

from .blocks import factor_cells, load_cells, logistic_block


@triton.jit(do_not_specialize=["size", "rank", "first", "end"])
def advance_graphs(
    num_nodes: tl.tensor,  # [graphs]
    signs: tl.tensor,  # [graphs, 2, size, size]
    factors: tl.tensor,  # [graphs, size, 2 · rank], as are the next three
    mean: tl.tensor,
    variance: tl.tensor,
    gradient: tl.tensor,
    least_margins: tl.tensor,  # [graphs, blocks]
    taken: tl.tensor,  # [graphs] int32: the steps so far. A graph that has fallen behind has reached the margin.
    rates: tl.tensor,
    beta1: tl.float32,
    beta2: tl.float32,
    epsilon: tl.float32,
    stop_margin: tl.float32,
    floor: tl.float32,
    bound: tl.float32,
    size: tl.int32,
    rank: tl.int32,
    first: tl.int32,
    end: tl.int32,
    EVALUATES: tl.constexpr,
    UPDATES: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    graph, step, blocks = tl.program_id(0).to(tl.int64), first, tl.cdiv(size, ROWS)
    n, start = tl.load(num_nodes + graph).to(tl.int32), graph * size * 2 * rank
    while (step < end) & (tl.load(taken + graph) == step):
        if EVALUATES:
            for block in range(tl.program_id(1), blocks, tl.num_programs(1)):
                found, _, _, margins = logistic_block(
                    factors + start, signs + graph * size * size * 2, block * ROWS + tl.arange(0, ROWS), n, size, rank,
                    floor, True, False, ROWS, WIDTH,
                )  # fmt: skip
                places, is_place = factor_cells(block * ROWS, n, rank, ROWS, WIDTH)
                tl.store(gradient + start + places, found, is_place)
                tl.store(least_margins + graph * blocks + block, tl.min(margins))
        tl.debug_barrier()
        if UPDATES:
            least = tl.load(least_margins + graph * blocks)
            for other in range(1, blocks):
                least = tl.minimum(least, tl.load(least_margins + graph * blocks + other))
            if least < stop_margin:
                for row in range(0, n, ROWS):
                    cells, is_cell = factor_cells(row, n, rank, ROWS, WIDTH)
                    g = load_cells(gradient + start, cells, is_cell)
                    m = beta1 * load_cells(mean + start, cells, is_cell) + (1 - beta1) * g
                    v = beta2 * load_cells(variance + start, cells, is_cell) + (1 - beta2) * g * g
                    x = load_cells(factors + start, cells, is_cell) - tl.load(rates + step) * m / (tl.sqrt(v) + epsilon)
                    tl.debug_barrier()  # Several threads may hold one cell, and all must read before one writes.
                    tl.store(mean + start + cells, m, is_cell)
                    tl.store(variance + start + cells, v, is_cell)
                    tl.store(factors + start + cells, tl.clamp(x, -bound, bound), is_cell)
                tl.store(taken + graph, step + 1)
        tl.debug_barrier()
        step += 1

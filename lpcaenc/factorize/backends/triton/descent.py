"""The fused form of :mod:`lpcaenc.factorize.backends.descent`.

A step has two parts. The evaluation is n² work, which the programs of a graph share by blocks of nodes. The update is
n work for one program.
"""

import triton
import triton.language as tl

from lpcaenc.factorize.backends import base, descent

from .blocks import COLUMNS, dot, factor_cells, load_cells, load_rows, logistic_block

LEAST_CURVATURE = tl.constexpr(base.LEAST_CURVATURE)
LEAST_RADIUS = tl.constexpr(base.LEAST_RADIUS)
LEAST_STIFFNESS = tl.constexpr(base.LEAST_STIFFNESS)
REFRESH_EVERY = tl.constexpr(base.REFRESH_EVERY)
STEPS, IS_DONE, SCALE, RADIUS, LENGTH, NODES, CURVATURE, TO_BEAT = map(tl.constexpr, range(descent.TO_BEAT + 1))


@triton.jit(do_not_specialize=["room", "least_window", "size", "rank", "first", "end"])
def descend_graphs(
    trial: tl.tensor,  # The state's tensors come first, in its order.
    factors: tl.tensor,
    gradient: tl.tensor,
    moves: tl.tensor,
    changes: tl.tensor,
    inverse_curvatures: tl.tensor,
    moments: tl.tensor,
    numbers: tl.tensor,
    objectives: tl.tensor,  # [graphs, room]
    found: tl.tensor,  # the gradient at the trial point, and then scratch for the direction
    values: tl.tensor,  # [graphs, blocks] float64: the objective at the trial point
    stiffness: tl.tensor,  # [graphs, size]
    signs: tl.tensor,  # [graphs, 2, size, size]
    laplacian: tl.tensor,  # [graphs, size, size], times 2γ
    room: tl.int32,
    window_share: tl.float32,
    least_window: tl.int32,
    tolerance: tl.float32,
    least_objective: tl.float32,
    hope: tl.float32,
    most_radius: tl.float32,
    shrink: tl.float32,
    bound: tl.float32,
    size: tl.int32,
    rank: tl.int32,
    first: tl.int32,
    end: tl.int32,
    HAS_SIMILARITY: tl.constexpr,
    EVALUATES: tl.constexpr,
    UPDATES: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    graph, step, blocks = tl.program_id(0).to(tl.int64), first, tl.cdiv(size, ROWS)
    # Addresses that were hoisted out of this loop would double the registers.
    while tl.condition((step < end) & (tl.load(numbers + graph * 8 + IS_DONE) == 0), disable_licm=True):
        if EVALUATES:
            for block in tl.range(tl.program_id(1), blocks, tl.num_programs(1), disable_licm=True):
                value = _evaluate(
                    graph, block, numbers, signs, laplacian, moments, trial, found, size, rank, HAS_SIMILARITY, ROWS,
                    WIDTH,
                )  # fmt: skip
                tl.store(values + graph * blocks + block, value)
        tl.debug_barrier()
        if UPDATES:
            _update(
                graph, trial, factors, gradient, moves, changes, inverse_curvatures, moments, numbers + graph * 8,
                objectives + graph * room, found, values, stiffness, size, rank, blocks, step,
                tl.maximum(least_window, (step * window_share).to(tl.int32)), tolerance, least_objective, hope,
                most_radius, shrink, bound, ROWS, WIDTH,
            )  # fmt: skip
        tl.debug_barrier()
        step += 1


@triton.jit
def _evaluate(
    graph: tl.tensor, block: tl.tensor, numbers: tl.tensor, signs: tl.tensor, laplacian: tl.tensor, moments: tl.tensor,
    trial: tl.tensor, gradient: tl.tensor, size: tl.tensor, rank: tl.tensor, HAS_SIMILARITY: tl.constexpr,
    ROWS: tl.constexpr, WIDTH: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Store a block's gradient at the trial point, and return its share of the objective."""
    n = tl.load(numbers + graph * 8 + NODES).to(tl.int32)
    i, own = block * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)
    trial, is_real = trial + graph * size * 2 * rank, own < 2 * rank
    total, loss, _, _ = logistic_block(
        trial, signs + graph * size * size * 2, i, n, size, rank, 0.0, True, True, ROWS, WIDTH
    )
    if HAS_SIMILARITY:
        # Λ ignores a common shift, and taking out a recent mean avoids cancellation.
        origin = tl.load(moments + graph * 2 * (rank + 1) + own + (own >= rank), is_real, other=0.0)[None, :]
        smoothed = tl.zeros([ROWS, WIDTH], tl.float32)
        for column in range(0, n, COLUMNS):
            j = column + tl.arange(0, COLUMNS)
            weights = load_rows(laplacian + graph * size * size, i, n, j, j < n, size)
            smoothed = dot(weights, load_rows(trial, j, n, own, is_real, 2 * rank) - origin, smoothed)
        loss += tl.sum(smoothed * (load_rows(trial, i, n, own, is_real, 2 * rank) - origin), 1) / 2
        total += smoothed
    cells = (graph * size + i[:, None]) * 2 * rank + own[None, :]
    tl.store(gradient + cells, total, (i < size)[:, None] & is_real[None, :])
    return tl.sum(loss.to(tl.float64))


@triton.jit
def _free(x: tl.tensor, g: tl.tensor, bound: tl.tensor) -> tl.tensor:
    return ((tl.abs(x) < bound) | (x * g >= 0)).to(tl.float32)


@triton.jit
def _by_half(values: tl.tensor, is_left: tl.tensor) -> tl.tensor:
    """Return in each cell its row's sum over the columns of its own factor."""
    left, right = tl.sum(tl.where(is_left, values, 0.0), 1), tl.sum(tl.where(is_left, 0.0, values), 1)
    return tl.where(is_left, left[:, None], right[:, None])


@triton.jit
def _update(
    graph: tl.tensor, trial: tl.tensor, factors: tl.tensor, gradient: tl.tensor, moves: tl.tensor, changes: tl.tensor,
    inverse_curvatures: tl.tensor, moments: tl.tensor, numbers: tl.tensor, objectives: tl.tensor, found: tl.tensor,
    values: tl.tensor, stiffness: tl.tensor, size: tl.tensor, rank: tl.tensor, blocks: tl.tensor, step: tl.tensor,
    window: tl.tensor, tolerance: tl.tensor, least_objective: tl.tensor, hope: tl.tensor, most_radius: tl.tensor,
    shrink: tl.tensor, bound: tl.tensor, ROWS: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    area, before = size * 2 * rank, tl.load(objectives + step - 1, step > 0, other=float("inf"))
    trial, factors, gradient, found = (
        trial + graph * area,
        factors + graph * area,
        gradient + graph * area,
        found + graph * area,
    )
    new, old = (2 * graph + step % 2) * area, (2 * graph + 1 - step % 2) * area
    n, curvature = tl.load(numbers + NODES).to(tl.int32), tl.load(numbers + CURVATURE).to(tl.float32)
    scale, radius, length = tl.load(numbers + SCALE), tl.load(numbers + RADIUS), tl.load(numbers + LENGTH)
    value = tl.zeros([], tl.float64)
    for block in range(blocks):
        value += tl.load(values + graph * blocks + block)
    is_better = value < before
    best = tl.where(is_better, value, before)

    own = tl.arange(0, WIDTH)[None, :]
    is_left, is_real = own < rank, own < 2 * rank
    bend, slope, product = 0.0, 0.0, 0.0
    sums, squares = tl.zeros([1, WIDTH], tl.float32), tl.zeros([1, WIDTH], tl.float32)
    for row in range(0, n, ROWS):
        cells, is_cell = factor_cells(row, n, rank, ROWS, WIDTH)
        x, g = load_cells(factors, cells, is_cell), load_cells(gradient, cells, is_cell)
        tried, pull = load_cells(trial, cells, is_cell), load_cells(found, cells, is_cell)
        move, change = tried - x, (pull - g) * _free(x, g, bound)
        bend, slope = bend + tl.sum(move * change), slope + tl.sum(move * g)
        x, g = tl.where(is_better, tried, x), tl.where(is_better, pull, g)
        product += tl.sum(move * g * _free(x, g, bound))
        sums, squares = sums + tl.sum(x, 0, keep_dims=True), squares + tl.sum(x * x, 0, keep_dims=True)
        tl.debug_barrier()  # A small tile may be held by several threads, and all must read before one writes.
        tl.store(moves + new + cells, move, is_cell)
        tl.store(changes + new + cells, change, is_cell)
        tl.store(factors + cells, x, is_cell)
        tl.store(gradient + cells, g, is_cell)
    moments += graph * 2 * (rank + 1)
    if step % REFRESH_EVERY == 0:
        variances = tl.maximum(_by_half(squares / n - (sums / n) * (sums / n), is_left) / rank, 0.0)
        tl.store(moments + own + (own >= rank), sums / n, is_real)
        tl.store(moments + own + rank + (own >= rank), variances, (own == 0) | (own == rank))
    is_convex = bend > LEAST_CURVATURE * tl.abs(slope)
    of_new, of_old = tl.where(is_convex, 1 / bend, 0.0), tl.load(inverse_curvatures + 2 * graph + 1 - step % 2)
    radius = tl.where(is_better, tl.minimum(2 * radius, most_radius), shrink * length)
    needed = tl.maximum(tolerance * tl.maximum(best, least_objective), hope * (best - tl.load(numbers + TO_BEAT)))
    gained = tl.load(objectives + step - window, step >= window, other=float("inf")) - best
    has_stalled = (gained < needed) & (is_better | (radius < LEAST_RADIUS))
    tl.debug_barrier()

    # The two-loop recursion for two pairs, in which each pass also takes the next one's product.
    first, product = of_new * product, 0.0
    for row in range(0, n, ROWS):
        cells, is_cell = factor_cells(row, n, rank, ROWS, WIDTH)
        x, g = load_cells(factors, cells, is_cell), load_cells(gradient, cells, is_cell)
        direction = g * _free(x, g, bound) - first * load_cells(changes + new, cells, is_cell)
        product += tl.sum(direction * load_cells(moves + old, cells, is_cell))
    second, product, spread = of_old * product, 0.0, 0.0
    mean = tl.load(moments + tl.where(is_left, own + rank + 1, own - rank), is_real, other=0.0)
    variance, square = tl.load(moments + tl.where(is_left, 2 * rank + 1, rank)), _by_half(mean * mean, is_left)
    for row in range(0, n, ROWS):
        cells, is_cell = factor_cells(row, n, rank, ROWS, WIDTH)
        x, g, i = (
            load_cells(factors, cells, is_cell),
            load_cells(gradient, cells, is_cell),
            row + tl.arange(0, ROWS)[:, None],
        )
        change, older = load_cells(changes + new, cells, is_cell), load_cells(changes + old, cells, is_cell)
        diagonal = curvature * variance + tl.load(stiffness + graph * size + i, i < n, other=0.0) + LEAST_STIFFNESS
        along_mean = mean * curvature / (diagonal + curvature * square)
        direction = (g - first * change - second * older) * _free(x, g, bound)
        direction = (direction - along_mean * _by_half(direction * mean, is_left)) / diagonal
        spread += tl.sum(change * (change - along_mean * _by_half(change * mean, is_left)) / diagonal)
        product += tl.sum(direction * older)
        tl.store(found + cells, direction, is_cell)
    scale = tl.where(is_convex & (spread > 0), bend / spread, tl.minimum(2 * scale, 1e12)).to(tl.float32)
    second, product = second - of_old * scale * product, 0.0
    tl.debug_barrier()
    for row in range(0, n, ROWS):
        cells, is_cell = factor_cells(row, n, rank, ROWS, WIDTH)
        direction = scale * load_cells(found, cells, is_cell) + second * load_cells(moves + old, cells, is_cell)
        product += tl.sum(direction * load_cells(changes + new, cells, is_cell))
    first, largest = first - of_new * product, 1e-30
    for is_last in tl.static_range(2):
        length = tl.minimum(largest, radius)
        for row in range(0, n, ROWS):
            cells, is_cell = factor_cells(row, n, rank, ROWS, WIDTH)
            x, g = load_cells(factors, cells, is_cell), load_cells(gradient, cells, is_cell)
            direction = scale * load_cells(found, cells, is_cell) + second * load_cells(moves + old, cells, is_cell)
            direction = (direction + first * load_cells(moves + new, cells, is_cell)) * _free(x, g, bound)
            if is_last:
                tl.store(
                    trial + cells, tl.clamp(x - (length / largest).to(tl.float32) * direction, -bound, bound), is_cell
                )
            else:
                largest = tl.maximum(largest, tl.max(tl.abs(direction)))

    tl.store(inverse_curvatures + 2 * graph + step % 2, of_new)
    tl.store(objectives + step, best)
    tl.store(numbers + STEPS, step)
    tl.store(numbers + IS_DONE, has_stalled.to(tl.float64))
    tl.store(numbers + SCALE, scale)
    tl.store(numbers + RADIUS, radius)
    tl.store(numbers + LENGTH, length)

"""The fused form of :mod:`lpcaenc.factorize.backends.descent`. The trial point is ``w.factors``."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.vectors import (
    LANES,
    absolute,
    clear,
    if_bit,
    if_positive,
    lane_min,
    lane_sum,
    lanes_before,
    load,
    maximum,
    minimum,
    pointer_to,
    shift,
    splat,
    store,
)
from lpcaenc.factorize.backends.base import (
    HISTORY,
    LEAST_CURVATURE,
    LEAST_RADIUS,
    LEAST_STIFFNESS,
    REFRESH_EVERY,
    SMALL_CHANGE,
    Descent,
)

from .all_pairs import logistic_gradient, measure
from .layout import (
    IS_CANCELLED,
    STEPS_TAKEN,
    Space,
    Work,
    add_to_gradient,
    panel_area,
    read_panels,
    vectors_at,
    work_on,
    write_panels,
)
from .similarity import Program, run_program

PANELS = 5 + 2 * HISTORY
_inlined = njit(error_model="numpy", forceinline=True)


class _State(NamedTuple):
    """Pointers to panels, of which the first ``used`` numbers count."""

    used: int
    area: int
    factors: Any
    gradient: Any
    free: Any  # 1, or 0 where an entry is pressed against a bound
    direction: Any
    means: Any  # of the columns; then each factor's squared mean, and each one's mean variance
    history: Any  # each move, followed by its change of the gradient


@_inlined
def _move(s: _State, slot: int) -> Any:
    return shift(s.history, 2 * slot * s.area)


@_inlined
def _change(s: _State, slot: int) -> Any:
    return shift(s.history, (2 * slot + 1) * s.area)


@_inlined
def _add_penalty(w: Work, program: Program, has_similarity: bool, decay: float) -> float:
    """Complete the gradient, and return the objective's terms beside the logistic one."""
    doubled = splat(0.0)
    if has_similarity:
        similarity = run_program(w, program)
        for offset in range(0, w.n * w.width, LANES):
            doubled += load(w.rows, offset) * load(similarity, offset)
        add_to_gradient(w, similarity, w.width, 2 * w.span)
    if decay:
        for offset in range(0, w.blocks * LANES * w.width, LANES):
            pull = decay * load(w.factors, offset)
            doubled += pull * load(w.factors, offset)
            store(w.gradient, offset, load(w.gradient, offset) + pull)
    last, real = vectors_at(w, w.gradient, w.blocks - 1, 0), lanes_before(w.n - (w.blocks - 1) * LANES)
    for offset in range(0, w.width * LANES, LANES):
        store(last, offset, if_bit(real, load(last, offset), 0.0))
    return lane_sum(doubled) / 2


@_inlined
def _change_by_gradients(w: Work, s: _State) -> float:
    doubled = splat(0.0)
    for at in range(0, s.used, LANES):
        doubled += (load(w.factors, at) - load(s.factors, at)) * (load(w.gradient, at) + load(s.gradient, at))
    return lane_sum(doubled) / 2


@_inlined
def _learn(w: Work, s: _State, slot: int, is_better: bool, bound: float) -> tuple[float, float]:
    """Keep the step's pair, and its point if that is better. Return the pair's curvature and slope."""
    move, change, bend, slope = _move(s, slot), _change(s, slot), splat(0.0), splat(0.0)
    for at in range(0, s.used, LANES):
        trial, gradient = load(w.factors, at), load(w.gradient, at)
        moved, changed = trial - load(s.factors, at), (gradient - load(s.gradient, at)) * load(s.free, at)
        bend, slope = bend + moved * changed, slope + moved * load(s.gradient, at)
        store(move, at, moved)
        store(change, at, changed)
        if is_better:
            store(s.factors, at, trial)
            store(s.gradient, at, gradient)
            store(s.free, at, if_positive(bound - absolute(trial), 1.0, if_positive(0.0 - trial * gradient, 0.0, 1.0)))
    return lane_sum(bend), lane_sum(slope)


@_inlined
def _fill_moments(w: Work, s: _State, half: int) -> None:
    square, squares = 0.0, splat(0.0)
    for column in range(half * w.span, half * w.span + w.rank):
        total, own_squares = splat(0.0), splat(0.0)
        for block in range(w.blocks):
            values = load(vectors_at(w, s.factors, block, column), 0)
            total, own_squares = total + values, own_squares + values * values
        squares += own_squares
        s.means[column] = mean = lane_sum(total) * (1 / w.n)
        square += mean * mean
    s.means[2 * w.span + half] = square
    s.means[2 * w.span + 2 + half] = max(lane_sum(squares) / w.n - square, 0.0) / w.rank


@_inlined
def _precondition(
    w: Work, s: _State, stiffness: Any, curvature: float, share: float, added: Any, change: Any
) -> tuple[float, float]:
    """Set the direction to P (direction + share · added), masked first.

    Return its product with ``added``, and change · P change.
    """
    product, spread = splat(0.0), splat(0.0)
    for half in range(2):
        means = shift(s.means, (1 - half) * w.span)
        square, variance = s.means[2 * w.span + 1 - half], s.means[2 * w.span + 3 - half]
        for block in range(w.blocks):
            diagonal = load(stiffness, block * LANES) + (curvature * variance + LEAST_STIFFNESS)
            inverse, along_mean = 1.0 / diagonal, curvature / (diagonal + curvature * square)
            first = (block * w.width + half * w.span) * LANES
            of_direction, of_change, squares, own = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
            for column in range(w.rank):
                at, mean = first + column * LANES, means[column]
                direction, changed = (
                    (load(s.direction, at) + share * load(added, at)) * load(s.free, at),
                    load(change, at),
                )
                store(s.direction, at, direction)
                of_direction, of_change = of_direction + mean * direction, of_change + mean * changed
                squares += changed * changed
            spread += inverse * (squares - along_mean * of_change * of_change)
            of_direction *= along_mean
            for column in range(w.rank):
                at = first + column * LANES
                direction = inverse * (load(s.direction, at) - means[column] * of_direction)
                store(s.direction, at, direction)
                own += direction * load(added, at)
            product += own
    return lane_sum(product), lane_sum(spread)


@_inlined
def _combine(s: _State, scale: float, share: float, added: Any, against: Any) -> float:
    """Set the direction to scale · direction + share · added, and return its product with ``against``."""
    even, odd = splat(0.0), splat(0.0)  # Two chains of sums, so that neither waits for its last multiply-add.
    for at in range(0, s.used, LANES):
        direction = scale * load(s.direction, at) + share * load(added, at)
        store(s.direction, at, direction)
        latest = even + direction * load(against, at)
        even, odd = odd, latest
    return lane_sum(even + odd)


@_inlined
def _free_gradient(s: _State, against: Any) -> float:
    """Set the direction to the gradient's free entries, and return its product with ``against``."""
    even, odd = splat(0.0), splat(0.0)
    for at in range(0, s.used, LANES):
        direction = load(s.gradient, at) * load(s.free, at)
        store(s.direction, at, direction)
        latest = even + direction * load(against, at)
        even, odd = odd, latest
    return lane_sum(even + odd)


@_inlined
def _try_next(w: Work, s: _State, share: float, added: Any, radius: float, bound: float) -> float:
    """Finish the direction, step against it, and return how far any entry was to move."""
    even, odd = splat(-1e-30), splat(-1e-30)
    for at in range(0, s.used, LANES):
        direction = (load(s.direction, at) + share * load(added, at)) * load(s.free, at)
        store(s.direction, at, direction)
        latest = minimum(0.0 - absolute(direction), even)
        even, odd = odd, latest
    largest = -lane_min(minimum(even, odd))
    length = min(largest, radius)
    rate = splat(length / largest)
    for at in range(0, s.used, LANES):
        moved = load(s.factors, at) - rate * load(s.direction, at)
        store(w.factors, at, maximum(minimum(moved, bound), -bound))
    return length


@_inlined
def _start(w: Work, s: _State, stored: Any, bound: float) -> None:
    read_panels(w, stored, w.factors)
    for slot in range(2 * HISTORY):
        clear(shift(s.history, slot * s.area), s.used)
    for at in range(0, s.used, LANES):
        factors = maximum(minimum(load(w.factors, at), bound), -bound)
        store(w.factors, at, factors)
        store(s.factors, at, factors)
        store(s.gradient, at, splat(0.0))
        store(s.free, at, splat(1.0))


@kernel
def descend_graphs(
    rows: Any,
    programs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    factors: np.ndarray,
    rule: Descent,
    curvatures: np.ndarray,
    to_beat: np.ndarray,
    decay: float,
    bound: float,
    diagonal: bool,
    space: Space,
    report: np.ndarray,
) -> None:
    """Move the factors of a batch until each graph stalls, and fill ``report[5, graphs]``."""
    ends, offsets, weights, stiffness = programs
    size, rank = factors.shape[1], factors.shape[2] // 2
    area, base = panel_area(size, rank), pointer_to(space.scratch)
    objectives, inverse_curvatures = np.empty(rule.max_steps + 1), np.empty(HISTORY)

    for slot, graph in enumerate(rows[3]):
        w = work_on(rows, graph, space, PANELS, size, rank, diagonal)
        s = _State(
            w.blocks * LANES * w.width, area, base, shift(base, area), shift(base, 2 * area), shift(base, 3 * area),
            shift(base, 4 * area), shift(base, 5 * area),
        )  # fmt: skip
        program = Program(pointer_to(ends[slot]), pointer_to(offsets[slot]), pointer_to(weights[slot]))
        stored, own_stiffness = shift(pointer_to(factors), slot * size * 2 * rank), pointer_to(stiffness[slot])
        _start(w, s, stored, bound)
        inverse_curvatures[:] = 0
        best, penalty, scale, radius, length, has_stalled = math.inf, 0.0, 0.5, rule.radius, 0.0, False

        for step in range(rule.max_steps + 1):
            loss = logistic_gradient(w, math.inf, True)[1]
            value = loss + _add_penalty(w, program, ends.size > 0, decay)
            if decay and step and abs(value - best) < SMALL_CHANGE * best:
                value = best + _change_by_gradients(w, s)
            penalty = value - loss if value < best else penalty
            is_better, newest = value < best, step % HISTORY
            bend, slope = _learn(w, s, newest, is_better, bound)
            is_convex = bend > LEAST_CURVATURE * abs(slope)
            inverse_curvatures[newest] = 1 / bend if is_convex else 0
            objectives[step] = best = value if is_better else best
            radius = min(2 * radius, rule.radius) if is_better else rule.shrink * length
            w.control[STEPS_TAKEN], window = step, max(rule.least_window, int(step * rule.window))
            if step >= window and (is_better or radius < LEAST_RADIUS):
                needed = max(rule.tolerance * max(best, rule.least_objective), rule.hope * (best - to_beat[slot]))
                has_stalled = objectives[step - window] - best < needed
            if has_stalled or w.control[IS_CANCELLED]:
                break

            if step % REFRESH_EVERY == 0:
                _fill_moments(w, s, 0)
                _fill_moments(w, s, 1)
            # The two-loop recursion for two pairs, in which each pass also takes the next one's product.
            older = 1 - newest
            first = inverse_curvatures[newest] * _free_gradient(s, _move(s, newest))
            second = inverse_curvatures[older] * _combine(s, 1.0, -first, _change(s, newest), _move(s, older))
            product, spread = _precondition(
                w, s, own_stiffness, curvatures[slot], -second, _change(s, older), _change(s, newest)
            )
            scale = bend / spread if is_convex and spread > 0 else min(2 * scale, 1e12)
            second -= inverse_curvatures[older] * scale * product
            first -= inverse_curvatures[newest] * _combine(s, scale, second, _move(s, older), _change(s, newest))
            length = _try_next(w, s, first, _move(s, newest), radius, bound)

        for at in range(0, s.used, LANES):
            store(w.factors, at, load(s.factors, at))
        loss, report[2, slot], report[3, slot] = measure(w)
        report[1, slot] = loss + penalty
        report[0, slot], report[4, slot] = w.control[STEPS_TAKEN], has_stalled
        write_panels(w, w.factors, stored)

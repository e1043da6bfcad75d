"""The fused flow on the CPU: one graph at a time, within the processor's caches.

The factors are held transposed, so that a node is a lane and its norms and step sizes need no shuffle. The features
are gathered in planes of words, each of which holds two float16 channels.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.vectors import (
    LANES,
    LOG2_E,
    absolute,
    clear,
    copysign,
    exp2_as_ratio,
    load,
    log,
    maximum,
    minimum,
    pointer_to,
    shift,
    splat,
    sqrt,
    store,
    two_halves,
)

from .definition import LARGEST, RING, SCALES
from .elimination import invert_laplacian
from .panels import column_squares, gram, height_of, multiply, place, transpose_into

_MATRICES = 10
_LOGIT_CAP = 60.0


class _Work(NamedTuple):
    n: int
    adjacency: Any
    left: Any  # Lᵀ, and likewise the next three
    right: Any
    left_velocity: Any
    right_velocity: Any
    logits: Any
    first: Any  # This and the next three are spare matrices.
    second: Any
    third: Any
    fourth: Any
    lanes: Any  # two spare vectors


def scratch_size(size: int, channels: int) -> int:
    return (_MATRICES + channels // 2) * (-(-size // LANES) * LANES) ** 2 + 2 * LANES


@njit(error_model="numpy")
def _step(w: _Work, number: int, bias: float, gamma: float, momentum: float) -> None:
    n, errors, transposed_errors, left_pulls, right_pulls = w.n, w.first, w.second, w.fourth, w.logits
    for column in range(0, n, LANES):
        for at in range(place(n, 0, column), place(n, n, column), LANES):
            top, bottom = exp2_as_ratio(maximum(minimum((load(w.logits, at) + bias) * LOG2_E, _LOGIT_CAP), -_LOGIT_CAP))
            store(errors, at, load(w.adjacency, at) - top / (top + bottom))
    transpose_into(n, transposed_errors, errors)
    # R is zero in the first step, and L stays diagonal through the second.
    transpose_into(n, w.third, w.right)
    multiply(n, left_pulls, w.third, transposed_errors, number <= 1)
    transpose_into(n, w.third, w.left)
    multiply(n, right_pulls, w.third, errors, number <= 2)
    for column in range(0, n, LANES):
        curvature = 0.25 * (column_squares(n, w.left, column) + column_squares(n, w.right, column)) + (2 * gamma + 0.5)
        for factor, velocity, pulls, side in (
            (w.left, w.left_velocity, left_pulls, transposed_errors),
            (w.right, w.right_velocity, right_pulls, errors),
        ):
            rate = 1.0 / (sqrt(column_squares(n, side, column)) + curvature)
            for at in range(place(n, 0, column), place(n, n, column), LANES):
                moved = momentum * load(velocity, at) + (load(pulls, at) - 2 * gamma * load(factor, at)) * rate
                store(velocity, at, moved)
                store(factor, at, load(factor, at) + moved)
    multiply(n, w.logits, w.left, w.right, number <= 1)


@njit(error_model="numpy", forceinline=True)
def _squash(values: Any, scale: float) -> Any:
    size = absolute(values) * (1 / scale)
    return copysign(minimum(log(size + sqrt(size * size + 1.0)), LARGEST), values)


@njit(error_model="numpy")
def _keep_two(w: _Work, one: Any, other: Any, channel: int, plane: Any, nodes: np.ndarray, first_column: int) -> None:
    """Squash two matrices into a plane, and their diagonals into two columns of the nodes."""
    n, scales = w.n, (SCALES[channel], SCALES[channel + 1])
    for column in range(0, n, LANES):
        for row in range(n):
            at = place(n, row, column)
            a, b = _squash(load(one, at), scales[0]), _squash(load(other, at), scales[1])
            store(plane, at, two_halves(a, b))
            if column <= row < column + LANES:
                store(w.lanes, 0, a)
                store(w.lanes, LANES, b)
                nodes[row, first_column + channel] = w.lanes[row - column]
                nodes[row, first_column + channel + 1] = w.lanes[LANES + row - column]


@njit(error_model="numpy")
def _snapshot(w: _Work, planes: Any, nodes: np.ndarray, first_column: int) -> None:
    n, area = w.n, height_of(w.n) ** 2
    gram(n, w.first, w.left)
    gram(n, w.second, w.right)
    for at in range(0, area, LANES):
        store(w.first, at, load(w.first, at) + load(w.second, at))
    transpose_into(n, w.third, w.logits)
    gram(n, w.second, w.third)
    multiply(n, w.fourth, w.third, w.first, False)
    for channel in range(0, 4, 2):
        one, other = (w.second, w.fourth) if channel else (w.logits, w.first)
        _keep_two(w, one, other, channel, shift(planes, channel // 2 * area), nodes, first_column)
    for column in range(0, n, LANES):
        total = splat(0.0)
        for row in range(n):
            total += load(w.third, place(n, row, column))
        store(w.lanes, 0, _squash(total, SCALES[4]))
        for lane in range(min(LANES, n - column)):
            nodes[column + lane, first_column + 4] = w.lanes[lane]


@njit(error_model="numpy")
def _keep_resistance(w: _Work, inverse: np.ndarray, plane: Any, nodes: np.ndarray) -> None:
    n, distances, own = w.n, w.first, np.empty(w.n)
    for node in range(n):
        own[node] = inverse[node, node]
    transpose_into(n, w.second, w.adjacency)
    for column in range(0, n, LANES):
        total, largest = splat(0.0), splat(0.0)
        for row in range(n):
            at = place(n, row, column)
            for lane in range(min(LANES, n - column)):
                other = np.uint64(column + lane)  # unsigned, or Numba would test for a negative index
                distances[at + lane] = own[row] + own[other] - 2 * inverse[row, other]
        for at in range(place(n, 0, column), place(n, n, column), LANES):
            distance = load(distances, at)
            ring = (1.0 - distance) * RING * maximum(load(w.adjacency, at), load(w.second, at))
            total, largest = total + ring, maximum(ring, largest)
            store(plane, at, two_halves(log(1.0 + distance), ring))
        store(w.lanes, 0, total / sqrt(1.0 + total * total * LARGEST**-2))
        store(w.lanes, LANES, largest)
        for lane in range(min(LANES, n - column)):
            nodes[column + lane, -2], nodes[column + lane, -1] = w.lanes[lane], w.lanes[LANES + lane]


@njit(error_model="numpy", forceinline=True)
def _copy_words(out: Any, planes: Any, area: int, words: int) -> Any:
    for word in range(words):
        out[word] = planes[word * area]
    return shift(out, words)


@kernel
def write_features(
    node_ptr: np.ndarray,
    row_ptr: np.ndarray,
    targets: np.ndarray,
    indices: np.ndarray,
    biases_and_gammas: np.ndarray,
    snapshots: np.ndarray,
    momentum: float,
    resistance: bool,
    all_pairs: bool,
    link_ptr: np.ndarray,
    nodes: np.ndarray,
    links: np.ndarray,
    scratch: np.ndarray,
    doubles: np.ndarray,
) -> None:
    """Fill the rows of ``nodes`` and ``links`` that belong to the graphs ``indices``.

    ``links`` is the float16 features viewed as float32. ``scratch`` holds :func:`scratch_size` finite numbers, and for
    the resistance ``doubles`` holds 2n².
    """
    base, words = pointer_to(scratch), links.shape[1]
    for slot, graph in enumerate(indices):
        own_nodes, rows = (
            nodes[node_ptr[graph] : node_ptr[graph + 1]],
            row_ptr[node_ptr[graph] : node_ptr[graph + 1] + 1],
        )
        n = len(own_nodes)
        area = height_of(n) ** 2
        planes = shift(base, _MATRICES * area)
        w = _Work(
            n, base, shift(base, area), shift(base, 2 * area), shift(base, 3 * area), shift(base, 4 * area),
            shift(base, 5 * area), shift(base, 6 * area), shift(base, 7 * area), shift(base, 8 * area),
            shift(base, 9 * area), shift(planes, words * area),
        )  # fmt: skip
        clear(base, (6 if len(snapshots) else 1) * area)
        for node in range(n):
            w.left[place(n, node, node)] = 1
            for other in targets[rows[node] : rows[node + 1]]:
                w.adjacency[place(n, node, other)] = 1

        steps = 0
        for number, last in enumerate(snapshots):
            while steps < last:
                steps += 1
                _step(w, steps, biases_and_gammas[0, slot], biases_and_gammas[1, slot], momentum)
            _snapshot(w, shift(planes, 2 * number * area), own_nodes, 5 * number)
        if resistance:
            inverse, weights = doubles[: n * n].reshape(n, n), doubles[n * n : 2 * n * n].reshape(n, n)
            invert_laplacian(rows, targets, inverse, weights)
            _keep_resistance(w, inverse, shift(planes, (words - 1) * area), own_nodes)

        out = shift(pointer_to(links), link_ptr[graph] * words)
        for node in range(n):
            for link in range(n if all_pairs else rows[node + 1] - rows[node]):
                other = link if all_pairs else targets[rows[node] + link]
                out = _copy_words(out, shift(planes, place(n, node, other)), area, words)

"""The similarity term's gradient 2γΛX, without the n × n matrix Λ.

Nodes with no common neighbour have d_ij = deg_i + deg_j, so their weight depends on their degree
classes alone. ΛX is therefore one short sparse program over a table of rows, which holds X and then:

1. the sum of X over each degree class;
2. for each class, those sums mixed by the class weights;
3. for each node, its class's mix, corrected for the nodes that it does share neighbours with.
"""

from typing import Any

import numpy as np
from numba import njit

from .simd import LANES, load, pointer_to, shift, splat, store


@njit(inline="always")
def _weight(distance: int) -> float:
    return 1.0 / ((distance + 1.0) * (distance + 1.0))


@njit(error_model="numpy")
def _sources_by_target(row_ptr: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(row_ptr) - 1
    # Counts sit two places up, so that filling moves each start into its final place.
    column_ptr = np.zeros(n + 2, np.int64)
    for edge in range(row_ptr[0], row_ptr[n]):
        column_ptr[targets[edge] + 2] += 1
    for node in range(n):
        column_ptr[node + 2] += column_ptr[node + 1]
    sources = np.empty(row_ptr[n] - row_ptr[0], np.int32)
    for node in range(n):
        for edge in range(row_ptr[node], row_ptr[node + 1]):
            sources[column_ptr[targets[edge] + 1]] = node
            column_ptr[targets[edge] + 1] += 1
    return column_ptr, sources


@njit(error_model="numpy")
def build_program(
    row_ptr: np.ndarray, targets: np.ndarray, gamma: float, is_scaled: bool, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return where each computed row's terms end, and each term's offset in the table and its weight.

    The last n computed rows are 2γΛX. ``is_scaled`` gives Λ the trace n. Rows of the table are ``width`` apart.
    """
    n = len(row_ptr) - 1
    column_ptr, sources = _sources_by_target(row_ptr, targets)
    class_of_degree, class_degree, class_size = np.zeros(n + 1, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    classes = corrections = 0
    for node in range(n):
        degree = row_ptr[node + 1] - row_ptr[node]
        if class_of_degree[degree] == 0:  # classes are stored from 1 here
            class_degree[classes] = degree
            classes += 1
            class_of_degree[degree] = classes
        class_size[class_of_degree[degree] - 1] += 1
        corrections += (column_ptr[node + 1] - column_ptr[node]) ** 2

    capacity = 3 * n + classes * classes + min(corrections, n * n)
    ends, offsets, weights = (
        np.empty(2 * classes + n, np.int64),
        np.empty(capacity, np.int32),
        np.empty(capacity, np.float32),
    )
    class_total = np.zeros(classes)
    term = 0
    for group in range(classes):
        for node in range(n):
            if row_ptr[node + 1] - row_ptr[node] == class_degree[group]:
                offsets[term], weights[term] = node * width, 1.0
                term += 1
        ends[group] = term
    for group in range(classes):
        for other in range(classes):
            weight = _weight(class_degree[group] + class_degree[other])
            class_total[group] += weight * class_size[other]
            offsets[term], weights[term] = (n + other) * width, weight
            term += 1
        ends[classes + group] = term

    shared, trace, first_of_nodes = np.zeros(n, np.int64), 0.0, term
    for node in range(n):
        degree, first = row_ptr[node + 1] - row_ptr[node], term
        for edge in range(row_ptr[node], row_ptr[node + 1]):
            for link in range(column_ptr[targets[edge]], column_ptr[targets[edge] + 1]):
                other = sources[link]
                offsets[term] = other  # kept only the first time that it is met
                term += shared[other] == 0 and other != node
                shared[other] += 1
        shared[node] = 0
        group = class_of_degree[degree] - 1
        total = class_total[group]
        for position in range(first, term):
            other = offsets[position]
            apart = degree + row_ptr[other + 1] - row_ptr[other]
            correction = _weight(apart - 2 * shared[other]) - _weight(apart)
            offsets[position], weights[position] = other * width, -2 * gamma * correction
            total += correction
            shared[other] = 0
        offsets[term], weights[term] = (n + classes + group) * width, -2 * gamma
        offsets[term + 1], weights[term + 1] = node * width, 2 * gamma * total
        term += 2
        ends[2 * classes + node] = term
        trace += total - _weight(2 * degree)  # the class mix takes the node's own weight off again
    if is_scaled and n > 1:
        weights[first_of_nodes:term] *= n / trace
    return ends, offsets, weights


@njit(error_model="numpy")
def run_program(program: tuple[np.ndarray, ...], factors: Any, table: Any, n: int, width: int) -> None:
    """Fill the table with X and then the computed rows. X loses its first row, a shift that only costs precision."""
    ends, offsets, weights = pointer_to(program[0]), pointer_to(program[1]), pointer_to(program[2])
    for column in range(0, width, LANES):
        origin = load(factors, column)
        for node in range(n):
            store(table, node * width + column, load(factors, node * width + column) - origin)
    # Fetching a term costs more than applying it, so it serves two vectors where a row has them.
    for column in range(0, width, 2 * LANES):
        start, has_second = 0, column + LANES < width
        for row in range(len(program[0])):
            first = second = splat(0.0)
            for term in range(start, ends[row]):
                source = shift(table, offsets[term] + column)
                first += weights[term] * load(source, 0)
                if has_second:
                    second += weights[term] * load(source, LANES)
            store(table, (n + row) * width + column, first)
            if has_second:
                store(table, (n + row) * width + column + LANES, second)
            start = ends[row]

"""The similarity term's gradient 2γΛX, without the n × n matrix Λ.

Nodes with no common neighbour have d_ij = deg_i + deg_j, so their weight depends on their degree
classes alone. ΛX is therefore one short sparse program over a table of rows, which holds X and then:

1. the sum of X over each degree class;
2. for each class, those sums mixed by the class weights;
3. for each node, its class's mix, corrected for the nodes that it does share neighbours with.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.products import add_multiple, zero_sums
from lpcaenc.core.simd.vectors import LANES, load, shift, store

from .layout import Work, fill_rows, padded_widths


class Program(NamedTuple):
    """Pointers to the terms of the computed rows. The last n rows are 2γΛX."""

    ends: Any  # the number of rows, and then where each row's terms end; they come in pairs
    offsets: Any  # of each term's row in the table
    weights: Any


@njit(error_model="numpy")
def _sources_by_target(row_ptr: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(row_ptr) - 1
    # Counts sit two places up, so that filling moves each start into its final place.
    column_ptr = np.zeros(n + 2, np.int64)
    for edge in range(row_ptr[0], row_ptr[n]):
        column_ptr[targets[edge] + 2] += 1
    for node in range(n):
        column_ptr[node + 2] += column_ptr[node + 1]
    sources = np.empty(row_ptr[n] - row_ptr[0], np.uint32)
    for node in range(n):
        for edge in range(row_ptr[node], row_ptr[node + 1]):
            sources[column_ptr[targets[edge] + 1]] = node
            column_ptr[targets[edge] + 1] += 1
    return column_ptr, sources


@njit(inline="always")
def _made_even(terms: int, offsets: np.ndarray, weights: np.ndarray) -> int:
    offsets[terms], weights[terms] = 0, 0.0
    return terms + terms % 2


@njit(error_model="numpy")
def _build(
    row_ptr: np.ndarray,
    targets: np.ndarray,
    gamma: float,
    is_scaled: bool,
    width: int,
    weight: np.ndarray,
    counted_ends: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    stiffness: np.ndarray,
) -> None:
    n = len(row_ptr) - 1
    column_ptr, sources = _sources_by_target(row_ptr, targets)
    class_of_degree, class_degree, class_size = np.zeros(n + 1, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    classes = 0
    for node in range(n):
        degree = row_ptr[node + 1] - row_ptr[node]
        if class_of_degree[degree] == 0:  # classes are stored from 1 here
            class_degree[classes] = degree
            classes += 1
            class_of_degree[degree] = classes
        class_size[class_of_degree[degree] - 1] += 1

    counted_ends[0], ends = 2 * classes + n, counted_ends[1:]
    class_total = np.zeros(classes)
    term = 0
    for group in range(classes):
        for node in range(n):
            if row_ptr[node + 1] - row_ptr[node] == class_degree[group]:
                offsets[term], weights[term] = node * width, 1.0
                term += 1
        ends[group] = term = _made_even(term, offsets, weights)
    for group in range(classes):
        for other in range(classes):
            between = weight[class_degree[group] + class_degree[other]]
            class_total[group] += between * class_size[other]
            offsets[term], weights[term] = (n + other) * width, between
            term += 1
        ends[classes + group] = term = _made_even(term, offsets, weights)

    shared, trace, first_of_nodes = np.zeros(n, np.int64), 0.0, term
    for node in range(n):
        degree, first = row_ptr[node + 1] - row_ptr[node], term
        shared[node] = 1  # so that it is never met for the first time
        for edge in range(row_ptr[node], row_ptr[node + 1]):
            for link in range(column_ptr[targets[edge]], column_ptr[targets[edge] + 1]):
                other = sources[np.uint64(link)]  # unsigned, or Numba would test for a negative index
                offsets[np.uint64(term)] = other  # kept only the first time that it is met
                term += shared[other] == 0
                shared[other] += 1
        shared[node] = 0
        group = class_of_degree[degree] - 1
        total = class_total[group]
        for position in range(first, term):
            other = offsets[position]
            apart = degree + row_ptr[other + 1] - row_ptr[other]
            correction = weight[apart - 2 * shared[other]] - weight[apart]
            offsets[position], weights[position] = other * width, -2 * gamma * correction
            total += correction
            shared[other] = 0
        offsets[term], weights[term] = (n + classes + group) * width, -2 * gamma
        offsets[term + 1], weights[term + 1] = node * width, 2 * gamma * total
        ends[2 * classes + node] = term = _made_even(term + 2, offsets, weights)
        own = total - weight[2 * degree]  # the class mix takes the node's own weight off again
        stiffness[node], trace = 2 * gamma * own, trace + own
    if is_scaled and n > 1:
        weights[first_of_nodes:term] *= n / trace
        stiffness[:n] *= n / trace


@njit(error_model="numpy")
def _most_terms(row_ptr: np.ndarray, targets: np.ndarray) -> int:
    n, edges = len(row_ptr) - 1, row_ptr[-1] - row_ptr[0]
    in_degrees, paths = np.zeros(n, np.int64), 0
    for edge in range(row_ptr[0], row_ptr[n]):
        paths += 2 * in_degrees[targets[edge]]
        in_degrees[targets[edge]] += 1
    # Distinct degrees sum to at most the number of edges. A row is written one term ahead.
    classes = min(n, int(np.sqrt(2 * edges)) + 2)
    return 4 * n + classes * (classes + 2) + min(paths, n * n) + 1


@kernel
def build_programs(
    node_ptr: np.ndarray,
    row_ptr: np.ndarray,
    targets: np.ndarray,
    indices: np.ndarray,
    rank: int,
    gamma: float,
    is_scaled: bool,
    stiffness: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arrays of :class:`Program`, with a row per graph, and put the diagonal of 2γΛ in ``stiffness``.

    ``is_scaled`` gives Λ the trace n.
    """
    size = terms = 0
    for graph in indices:
        size = max(size, node_ptr[graph + 1] - node_ptr[graph])
        terms = max(terms, _most_terms(row_ptr[node_ptr[graph] : node_ptr[graph + 1] + 1], targets))
    ends = np.empty((len(indices), 3 * size + 1), np.int32)
    offsets, weights = np.empty((len(indices), terms), np.int32), np.empty((len(indices), terms), np.float32)
    weight = 1 / np.arange(1, 2 * size + 2) ** 2  # by distance
    for slot, graph in enumerate(indices):
        rows = row_ptr[node_ptr[graph] : node_ptr[graph + 1] + 1]
        _build(
            rows,
            targets,
            gamma,
            is_scaled,
            padded_widths(rank)[1],
            weight,
            ends[slot],
            offsets[slot],
            weights[slot],
            stiffness[slot],
        )
    return ends, offsets, weights


@njit(error_model="numpy")
def _compute_rows(w: Work, program: Program, column: int, zeros: Any) -> None:
    ends, offsets, weights = program
    table, term = shift(w.rows, column), 0
    for row in range(ends[0]):
        # Two chains of sums, so that neither waits for its last multiply-add.
        even, odd, end = zeros, zeros, ends[1 + row]
        while term < end:
            even = add_multiple(even, shift(table, offsets[term]), weights[term])
            odd = add_multiple(odd, shift(table, offsets[term + 1]), weights[term + 1])
            term += 2
        for part in range(len(zeros)):
            store(table, (w.n + row) * w.width + part * LANES, even[part] + odd[part])


@njit(error_model="numpy")
def run_program(w: Work, program: Program) -> Any:
    """Fill the table, and return where 2γΛX starts.

    Λ ignores a common shift, which only costs precision. X loses its mean.
    """
    table, n, width = w.rows, w.n, w.width
    fill_rows(w, w.factors)
    for column in range(0, width, LANES):
        origin = load(table, column)
        for node in range(1, n):
            origin += load(table, node * width + column)
        origin = origin / n
        for offset in range(column, n * width, width):
            store(table, offset, load(table, offset) - origin)
    for column in range(0, width, 2 * LANES):
        # Fetching a term costs more than applying it, so it serves two vectors where a row has them.
        if column + LANES < width:
            _compute_rows(w, program, column, zero_sums(2))
        else:
            _compute_rows(w, program, column, zero_sums(1))
    return shift(table, program.ends[0] * width)

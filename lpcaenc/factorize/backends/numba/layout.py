"""How one graph lies in the kernel's scratch space.

The state is held in *panels*, one for each block of ``LANES`` nodes, with a vector for each column. L and R are each
padded to ``span`` columns, and both together to ``width``. The factors' padding is zero. Sizes and ranks are run-time
values, so one compilation serves them all.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from lpcaenc.core.simd.products import add_outer, transpose, zero_sums
from lpcaenc.core.simd.vectors import LANES, clear, copy_lanes, lanes_before, load, pointer_to, shift, store

TILE = LANES * LANES
#: The places in ``Work.control``.
STEPS_TAKEN, IS_CANCELLED = 0, 1


class Work(NamedTuple):
    """One graph's sizes, and pointers into the scratch space."""

    n: int
    blocks: int
    rank: int
    span: int
    width: int
    diagonal: bool  # whether it counts
    is_tiled: bool  # if so, edges holds one block at a time
    control: Any  # shared with a thread that watches the progress
    row_ptr: Any
    targets: Any
    cursors: Any  # [n]: where tiled, each row's first edge beyond that block
    edges: Any  # [blocks, n]: bit b of [J, i] is A[i, J · LANES + b]
    factors: Any  # [blocks, width, LANES], as is the next
    gradient: Any
    strip: Any  # [n, LANES]: the logits of one block of columns, then their pulls
    tile: Any  # [LANES, LANES]
    rows: Any  # [n, width], for values by node. The similarity table continues it.


class Space(NamedTuple):
    """The arrays behind :class:`Work`."""

    scratch: np.ndarray  # zeroed: a solver's own panels, and then :func:`shared_scratch` numbers
    edge_bits: np.ndarray  # a word for each row and block, or given cursors, for each row
    cursors: np.ndarray
    control: np.ndarray


def shared_scratch(size: int, rank: int) -> int:
    """Two sets of panels, the strip, a tile, and the similarity table, which has at most four rows per node."""
    return 7 * panel_area(size, rank) + TILE


@register_jitable(inline="always")
def round_up(value: int, quantum: int) -> int:
    return (value + quantum - 1) // quantum * quantum


@register_jitable(inline="always")
def padded_widths(rank: int) -> tuple[int, int]:
    """Return ``span`` and ``width``."""
    return round_up(rank, 4), round_up(2 * round_up(rank, 4), LANES)


@register_jitable(inline="always")
def panel_area(size: int, rank: int) -> int:
    return round_up(size, LANES) * padded_widths(rank)[1]


@njit(error_model="numpy")
def work_on(rows: Any, graph: int, space: Space, own_panels: int, size: int, rank: int, diagonal: bool) -> Work:
    """Lay out one graph of a batch, whose ``rows`` are those of :class:`GraphBatch`."""
    node_ptr, row_ptr, targets, _ = rows
    n, area, (span, width) = node_ptr[graph + 1] - node_ptr[graph], panel_area(size, rank), padded_widths(rank)
    base = shift(pointer_to(space.scratch), own_panels * area)
    w = Work(
        n, round_up(n, LANES) // LANES, rank, span, width, diagonal, len(space.cursors) > 0, pointer_to(space.control),
        shift(pointer_to(row_ptr), node_ptr[graph]), pointer_to(targets), pointer_to(space.cursors),
        pointer_to(space.edge_bits), base, shift(base, area), shift(base, 2 * area), shift(base, 3 * area),
        shift(base, 3 * area + TILE),
    )  # fmt: skip
    if not w.is_tiled:
        mark_edges(w)
    return w


@njit(error_model="numpy", forceinline=True)
def vectors_at(w: Work, panels: Any, block: int, column: int) -> Any:
    return shift(panels, (block * w.width + column) * LANES)


@njit(error_model="numpy", forceinline=True)
def left_of(w: Work, node: int) -> Any:
    """Return where a node's row of L starts. Its entries are ``LANES`` apart."""
    return shift(w.factors, (node & -LANES) * w.width + (node & (LANES - 1)))


@njit(error_model="numpy")
def copy_rows(n: int, columns: int, source: Any, source_stride: int, target: Any, target_stride: int) -> None:
    for column in range(0, columns, LANES):
        lanes = lanes_before(columns - column)
        for node in range(n):
            copy_lanes(
                lanes, shift(source, node * source_stride + column), shift(target, node * target_stride + column)
            )


@njit(error_model="numpy")
def read_panels(w: Work, stored: Any, panels: Any) -> None:
    """Fill panels from ``[n, 2 · rank]``."""
    clear(w.rows, w.blocks * LANES * w.width)
    for half in range(2):
        copy_rows(w.n, w.rank, shift(stored, half * w.rank), 2 * w.rank, shift(w.rows, half * w.span), w.width)
    for block in range(w.blocks):
        for column in range(0, w.width, LANES):
            transpose(
                shift(w.rows, block * LANES * w.width + column), w.width, vectors_at(w, panels, block, column), LANES
            )


@njit(error_model="numpy")
def fill_rows(w: Work, panels: Any) -> None:
    for block in range(w.blocks):
        for column in range(0, w.width, LANES):
            transpose(
                vectors_at(w, panels, block, column), LANES, shift(w.rows, block * LANES * w.width + column), w.width
            )


@njit(error_model="numpy")
def write_panels(w: Work, panels: Any, stored: Any) -> None:
    fill_rows(w, panels)
    for half in range(2):
        copy_rows(w.n, w.rank, shift(w.rows, half * w.span), w.width, shift(stored, half * w.rank), 2 * w.rank)


@njit(error_model="numpy")
def add_to_gradient(w: Work, rows: Any, stride: int, columns: int) -> None:
    """Add values by node to the gradient's first columns."""
    for block in range(w.blocks):
        for first in range(0, columns, LANES):
            transpose(shift(rows, block * LANES * stride + first), stride, w.tile, LANES)
            gradient = vectors_at(w, w.gradient, block, first)
            for offset in range(0, min(LANES, columns - first) * LANES, LANES):
                store(gradient, offset, load(gradient, offset) + load(w.tile, offset))


@njit(error_model="numpy")
def mark_edges(w: Work) -> None:
    for word in range(w.blocks * w.n):
        w.edges[word] = 0
    for node in range(w.n):
        for edge in range(w.row_ptr[node], w.row_ptr[node + 1]):
            w.edges[w.targets[edge] // LANES * w.n + node] |= 1 << (w.targets[edge] & (LANES - 1))


@njit(error_model="numpy")
def block_edges(w: Work, block: int) -> Any:
    """Return a word for each row, with its edges into a block of columns. Blocks must be asked for in order."""
    if not w.is_tiled:
        return shift(w.edges, block * w.n)
    for node in range(w.n):
        edge, bits = w.cursors[node] if block else w.row_ptr[node], 0
        while edge < w.row_ptr[node + 1] and w.targets[edge] < (block + 1) * LANES:
            bits |= 1 << (w.targets[edge] & (LANES - 1))
            edge += 1
        w.cursors[node], w.edges[node] = edge, bits
    return w.edges


@njit(error_model="numpy", forceinline=True)
def eight_logits(w: Work, row: int, right: Any) -> Any:
    """Return the products of eight rows of L, some of which may be padding, with a panel of R."""
    left, logits = left_of(w, row), zero_sums(8)
    for first in range(0, w.span * LANES, 4 * LANES):
        for offset in range(4):
            logits = add_outer(logits, shift(left, first + offset * LANES), load(right, first + offset * LANES))
    return logits

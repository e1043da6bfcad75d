"""How one graph lies in the kernel's scratch space.

The state is held in *panels*, one for each block of ``LANES`` nodes, with a vector for each column. L and R are each
padded to ``span`` columns, and both together to ``width``. The factors' padding is zero. Sizes and ranks are run-time
values, so one compilation serves them all.
"""

from typing import Any, NamedTuple

from numba import njit
from numba.extending import register_jitable

from lpcaenc.core.simd.products import add_outer, transpose, zero_sums
from lpcaenc.core.simd.vectors import LANES, clear, copy_lanes, lanes_before, load, shift, store

TILE = LANES * LANES


class Work(NamedTuple):
    """One graph's sizes, and pointers into the scratch space."""

    n: int
    blocks: int
    rank: int
    span: int
    width: int
    diagonal: bool  # whether it counts
    is_tiled: bool  # if so, edges holds one block at a time
    row_ptr: Any
    targets: Any
    cursors: Any  # [n]: where tiled, each row's first edge beyond that block
    edges: Any  # [blocks, n]: bit b of [J, i] is A[i, J · LANES + b]
    factors: Any  # [blocks, width, LANES], as are the next three
    mean: Any
    variance: Any
    gradient: Any
    strip: Any  # [n, LANES]: the logits of one block of columns, then their pulls
    tile: Any  # [LANES, LANES]
    rows: Any  # [n, width], for values by node. The similarity table continues it.


@register_jitable(inline="always")
def round_up(value: int, quantum: int) -> int:
    return (value + quantum - 1) // quantum * quantum


@register_jitable(inline="always")
def padded_widths(rank: int) -> tuple[int, int]:
    """Return ``span`` and ``width``."""
    return round_up(rank, 4), round_up(2 * round_up(rank, 4), LANES)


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

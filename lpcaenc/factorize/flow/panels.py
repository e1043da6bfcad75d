"""Square matrices for the fused flow, held as panels of ``LANES`` columns.

Entry (i, j) of a matrix of n rows lies at ``(j // LANES · height + i) · LANES + j % LANES``, where the height is n
rounded up. Every sum runs over the n real rows alone, so the padding may hold anything.
"""

from typing import Any

from numba import njit

from lpcaenc.core.simd.products import product, transpose
from lpcaenc.core.simd.vectors import LANES, load, shift, splat, store

_HALF = LANES // 2


@njit(error_model="numpy", forceinline=True)
def height_of(n: int) -> int:
    return (n + LANES - 1) & -LANES


@njit(error_model="numpy", forceinline=True)
def place(n: int, row: int, column: int) -> int:
    return (column & -LANES) * height_of(n) + row * LANES + (column & (LANES - 1))


@njit(error_model="numpy")
def transpose_into(n: int, out: Any, matrix: Any) -> None:
    for column in range(0, n, LANES):
        for row in range(0, n, LANES):
            transpose(shift(matrix, place(n, row, column)), LANES, shift(out, place(n, column, row)), LANES)


@njit(error_model="numpy", forceinline=True)
def _fill_tile(n: int, out: Any, first: Any, second: Any, row: int, column: int) -> None:
    tile, scalars, vectors = (
        shift(out, place(n, row, column)),
        shift(first, place(n, 0, row)),
        shift(second, place(n, 0, column)),
    )
    if n - row > _HALF:
        product(LANES, False, tile, scalars, LANES, vectors, n)
    else:
        product(_HALF, False, tile, scalars, LANES, vectors, n)


@njit(error_model="numpy")
def multiply(n: int, out: Any, first: Any, second: Any, is_diagonal: bool) -> None:
    """Set ``out`` to firstᵀ · second. ``is_diagonal`` is a promise about ``first``."""
    for column in range(0, n, LANES):
        if is_diagonal:
            for row in range(n):
                at = place(n, row, column)
                store(out, at, first[place(n, row, row)] * load(second, at))
        else:
            for row in range(0, n, LANES):
                _fill_tile(n, out, first, second, row, column)


@njit(error_model="numpy")
def gram(n: int, out: Any, matrix: Any) -> None:
    """Set ``out`` to matrixᵀ · matrix, computing half of it."""
    for column in range(0, n, LANES):
        for row in range(column, n, LANES):
            _fill_tile(n, out, matrix, matrix, row, column)
            if row > column:
                transpose(shift(out, place(n, row, column)), LANES, shift(out, place(n, column, row)), LANES)


@njit(error_model="numpy", forceinline=True)
def column_squares(n: int, matrix: Any, column: int) -> Any:
    """Return the squared norms of the ``LANES`` columns from this one."""
    total = splat(0.0)
    for at in range(place(n, 0, column), place(n, n, column), LANES):
        total += load(matrix, at) * load(matrix, at)
    return total

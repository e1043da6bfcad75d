"""The files of TU and OGB folders: rows of numbers without a header."""

from pathlib import Path

import numpy as np

from .cells import to_numbers
from .table import Table
from .text import read_text


def open_table(path: Path) -> Table:
    table = Table.of(path, read_text(path)).plain().without_comments()
    table.check_widths()
    return table


def read_numbers(path: Path, whole: bool, rows: int | None = None, width: int | None = None) -> np.ndarray:
    """Return ``[rows, columns]``, as int64 if all are written as integers. Only other values may be NaN."""
    table = open_table(path)
    check_rows(path, len(table), rows)
    if not len(table):
        return np.empty((0, width or 0), dtype=np.int64)
    if width not in (None, len(table.names)):
        raise table.error(0, f"expected {width} numbers in each row; got {table.rows[0][:80]!r}")
    cells = table.parse()
    if all(dtype.kind == "i" for dtype in cells.dtypes):
        return cells.to_numpy()
    values = np.stack([to_numbers(cells[column]) for column in cells], axis=1)
    is_fine = (np.abs(values) < 2**53) & (values == values.round()) if whole else np.abs(values) < 1e38
    if not whole and not is_fine.all():
        is_fine |= table.cells.map(str.lower).isin(["nan", ""]).to_numpy()
    for row in np.flatnonzero(~is_fine.all(1))[:1]:
        raise table.error(row, f"expected {'whole' if whole else 'finite'} numbers; got {table.rows[row][:80]!r}")
    return values.astype(np.int64) if whole else values


def check_rows(path: Path, count: int, expected: int | None) -> None:
    if expected not in (None, count):
        raise ValueError(f"{path} has {count:,} rows, but the folder's other files call for {expected:,}")


def numbered(name: str, columns: np.ndarray) -> dict[str, np.ndarray]:
    """Name the columns of a matrix."""
    if columns.shape[1] == 1:
        return {name: columns[:, 0]}
    return {f"{name} {number}": column for number, column in enumerate(columns.T, start=1)}

"""Adjacency matrices in Matrix Market form."""

import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from .options import MOST_NODES, ReadOptions
from .part import Part, checked_weights
from .table import Table
from .text import read_text


def read_matrix_market(path: Path, options: ReadOptions) -> Iterator[Part]:
    table = Table.of(path, read_text(path)).plain(" ")
    banner, table = table.rows[:1], table.where(~table.marked)
    body = "\n".join(table.rows)
    # SciPy reads as much of a number as it can, and would take 0,5 for 0.
    if odd := re.search(r"[^\d\n .eE+\-nafiNAFI]", body, re.ASCII):
        raise table.error(body.count("\n", 0, odd.start()), f"{odd[0]!r} is not part of a number")
    content = "\n".join([*banner, body, ""]).encode()
    try:
        rows, columns, entries, layout, field, _ = scipy.io.mminfo(io.BytesIO(content))
        if max(rows, columns) > MOST_NODES or entries > 2 * len(content):
            raise ValueError(f"it claims {rows:,} × {columns:,} with {entries:,} entries")
        if rows != columns or not rows:
            raise ValueError(f"it must be square and not empty; got {rows:,} × {columns:,}")
        matrix = scipy.io.mmread(io.BytesIO(content), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path} is not an adjacency matrix in Matrix Market form: {error}") from None

    def place(entry: int) -> str:
        # SciPy keeps the order of the file, and puts the mirrored entries of a symmetric matrix last.
        return f"{path}, line {table.lines[entry + 1]}" if layout == "coordinate" and entry < entries else str(path)

    part = from_matrix(matrix, place, has_weights=field != "pattern" and options.weight is not False)
    part.node_names = [[str(number + 1) for number in range(rows)]]
    yield part


def from_matrix(matrix: Any, place: Callable[[int], str], has_weights: bool) -> Part:
    matrix = scipy.sparse.coo_array(matrix)
    is_edge = matrix.data != 0
    weights = checked_weights(matrix.data, place)[is_edge] if has_weights else None
    return Part(np.array(matrix.shape[:1]), np.stack(matrix.coords).astype(np.int64)[:, is_edge], weights=weights)

"""Numbering the distinct cells of a table, without a Python object for each cell."""

import numpy as np
import pandas as pd

_WORD_BYTES = 8


def number_cells(cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the number of each cell, and the distinct ones in order of appearance, without surrounding spaces.

    Args:
        cells: Text objects, or UTF-8 bytes of a fixed width.
    """
    if cells.dtype.kind == "S":
        codes = _number_bytes(cells)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        distinct = list(map(bytes.decode, cells[firsts].tolist()))
    else:
        codes, found = pd.factorize(cells)
        distinct = found.tolist()
    if (stripped := list(map(str.strip, distinct))) == distinct:
        return codes, distinct
    merged, names = pd.factorize(np.array(stripped, dtype=object))
    return merged[codes], names.tolist()


def _number_bytes(cells: np.ndarray) -> np.ndarray:
    """Tell the cells apart by one machine word at a time, which pandas hashes far more quickly than text."""
    words = -(-max(np.strings.str_len(cells).max(initial=0), 1) // _WORD_BYTES)
    first, *others = cells.astype(f"S{words * _WORD_BYTES}").view(np.uint64).reshape(-1, words).T
    codes = pd.factorize(first)[0]
    for word in others:
        word_codes, distinct = pd.factorize(word)
        codes = pd.factorize(codes * len(distinct) + word_codes)[0]
    return codes

"""Runs of different lengths in one flat array."""

from itertools import pairwise

import numpy as np


def offsets(counts: np.ndarray) -> np.ndarray:
    """Return where each of consecutive runs of these lengths starts, followed by their total."""
    pointer = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=pointer[1:])
    return pointer


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Concatenate ``arange(start, start + count)`` over both arrays."""
    pointer = offsets(counts)
    return np.arange(pointer[-1]) + np.repeat(starts - pointer[:-1], counts)


def consecutive_ranges(loads: np.ndarray) -> list[tuple[int, int]]:
    """Cut items into ranges with a load of about 1 each. There is always at least one range."""
    before = np.cumsum(loads) - loads
    return list(pairwise([0, *(np.flatnonzero(np.diff(np.floor(before))) + 1).tolist(), len(loads)]))

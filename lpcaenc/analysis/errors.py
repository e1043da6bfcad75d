"""A result's statistics against the size of the graphs."""

import pandas as pd

from lpcaenc.results import EncodingResult


def by_size(result: EncodingResult) -> pd.DataFrame:
    """Return a row for each number of nodes, with the number of ``graphs``.

    A factorisation adds ``mean_error``, ``std_error`` and ``exact_fraction``, and :func:`find_rank` adds
    ``mean_rank`` and ``max_rank``.
    """
    stats = result.stats.assign(exact=result.stats["error"] == 0)
    columns = {"graphs": ("error", "size")}
    if stats["error"].notna().any():
        columns |= {"mean_error": ("error", "mean"), "std_error": ("error", "std"), "exact_fraction": ("exact", "mean")}
    if "rank" in stats:
        columns |= {"mean_rank": ("rank", "mean"), "max_rank": ("rank", "max")}
    return stats.groupby("num_nodes").agg(**columns).reset_index()

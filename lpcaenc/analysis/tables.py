"""The cells of tables, and files of them that a spreadsheet opens safely."""

from pathlib import Path

import pandas as pd

from lpcaenc.core.files import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def mean_and_deviation(scores: pd.Series, digits: int = 4) -> str:
    return f"{scores.mean():.{digits}f}" + (f" ± {scores.std():.{digits}f}" if len(scores) > 1 else "")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table atomically. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].astype(object).map(_as_text)
    with replacing(path) as file:
        safe.rename(columns=_as_text).to_csv(file, index=False)


def _as_text(value: object) -> object:
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS) and pd.isna(pd.to_numeric(value, errors="coerce")):
        return f"'{value}"
    return value

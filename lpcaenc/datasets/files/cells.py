"""Numbers and column names as people write them in a table."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

_NUMBER = re.compile(r"[-−+]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
# The exponent is as numpy.savetxt and spreadsheets write it. Without its sign, it could be a name such as 1E10.
_WHOLE = re.compile(r"[+-]?(\d{1,99}(\.0*)?|\d(\.\d{0,99})?[eE]\+\d\d)", re.ASCII)
#: What pandas and R call a row index that they have saved and read again.
INDEX_NAME = re.compile(r"(?i)|index|unnamed: \d+|\.\.\.1")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def whole_number(cell: str) -> int | None:
    """Return the exact value of a whole number, however large, or ``None`` for any other cell."""
    if not _WHOLE.fullmatch(cell):
        return None
    value = Decimal(cell)
    return int(value) if value == int(value) else None


def to_numbers(cells: pd.Series) -> np.ndarray:
    """Return the values of a column as float64, with NaN for each cell that is not plainly a number."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(np.float64)
    text = cells.astype(str).str.replace("−", "-")
    # 1,234 alone may have a decimal comma or a thousands separator. 1,5 settles it for the column.
    may_be_thousands = text[text.str.contains(",")].str.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+").all()
    if not may_be_thousands and not text.str.contains(".", regex=False).any():
        text = text.str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").to_numpy(np.float64)


def columns_named(names: Sequence[str], wanted: object) -> list[int]:
    """Return the positions of a name. Letter case counts only where it tells columns apart."""
    name = str(wanted).strip()
    exact = [position for position, other in enumerate(names) if other == name]
    return exact or [position for position, other in enumerate(names) if other.lower() == name.lower()]


def find_column(names: Sequence[str], wanted: object) -> int:
    if len(found := columns_named(names, wanted)) != 1:
        raise ValueError(f"there is no single column {wanted!r}; the columns are {listed(filter(None, names))}")
    return found[0]


def listed(items: Iterable[object], most: int = 30) -> str:
    shown = list(map(repr, items))
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
